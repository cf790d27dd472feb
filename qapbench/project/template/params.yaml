# Small enough to build in minutes, and so too small to conclude anything from.
# Raise a number and run `dvc repro`: only what is new is measured.

official: false  # this dataset is yours, and not qapbench's release

instances:
  mqap:
    generated: {knowles-corne: 20}  # file in generators/: how many of its rows
  qap:
    generated: {uniform: 10, grid: 10}
    # public: [nug2*, dre30]  # names in instances/*.csv, which are downloaded
    # own: [instances/mine]  # your files or folders

tracks:
  mqap:
    solvers: [nsga2, ibea, moead]
    runs: 5
    budget: 20000  # evaluations
    feature_groups: {static: {}, structure: {}, low_cost: {steps: 20}}
  qap:
    solvers: [rots, bls, mmas, bma]  # add solvers/annealing.py, or your own
    runs: 5
    budget: 50  # moves
    per_facility: true
    feature_groups: {static: {}, structure: {}, autocorrelation: {}, mh50: {}}

scenarios:
  mqap:
    track: mqap
    budget: 20000
    validation: random-folds
    feature_groups: [static, structure, low_cost]
    charge_features: true
  qap:
    track: qap
    budget: 50
    validation: random-folds
    feature_groups: [static, structure, autocorrelation]
    charge_features: true

studies: {trees: 20, repetitions: 3, search_trees: 5, max_folds: 5}
