# The published dataset. docs/pipeline.md explains the keys.

official: true  # set it to false in a copy that you change and publish

instances:
  mqap:
    generated: {knowles-corne: 400}
  qap:
    generated: {uniform: 80, real-like: 80, grid: 80, drezner: 80}
    public: [qaplib, drezner, taillard-e]
    without: [esc16f, tai175e*, tai256c, tai343e*]

tracks:
  mqap:
    solvers: [nsga2, ibea, moead]
    runs: 20
    budget: 1000000  # evaluations
    feature_groups: {static: {}, structure: {}, low_cost: {}, low_cost_aws: {}, expensive: {}}
    splits:
      suite: {public: [knowles-corne]}
  qap:
    solvers: [rots, bls, mmas, bma]
    runs: 30
    budget: 1000  # moves
    per_facility: true
    feature_groups: {static: {}, structure: {}, autocorrelation: {}, mh50: {}, mh1000: {}, mh5000: {}, ils_bi: {ils_moves: 500000}}
    splits:
      large: {public: [tai256c, tai343e*], runs: 10, budget: 200}

scenarios:
  mqap:
    track: mqap
    budget: 1000000
    validation: random-folds
    feature_groups: [static, structure, low_cost]
    charge_features: true
  mqap-100k:
    track: mqap
    budget: 100000
    validation: random-folds
    feature_groups: [static, structure, low_cost]
    charge_features: true
  mqap-extrapolate:
    track: mqap
    budget: 1000000
    validation: extrapolate
    largest_training_n: 70
    feature_groups: [static, structure, low_cost]
    charge_features: true
  qap:
    track: qap
    budget: 1000
    validation: group-folds
    feature_groups: [static, structure, autocorrelation, mh50]
    charge_features: true
  qap-classic:
    track: qap
    budget: 1000
    validation: random-folds
    feature_groups: [static, structure, autocorrelation, mh50, mh1000, mh5000, ils_bi]
    charge_features: false

studies: {trees: 100, repetitions: 50, search_trees: 20, max_folds: 20}
