# Release 1.0 wrote measurements/, dataset/ and leaderboard/ from these files. Never regenerate or edit them.
instances:
  qap: {generated: {small: 2}, own: [instances/mine]}
tracks:
  qap:
    solvers: [rots, bma, solvers/sampling.py, solvers/importing.py]
    runs: 2
    budget: 20
    per_facility: true
    feature_groups: {static: {}}
scenarios:
  qap: {track: qap, budget: 20, validation: random-folds, feature_groups: [static], charge_features: true}
