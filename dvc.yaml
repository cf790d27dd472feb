# Outputs are kept in git and updated in place: DVC neither caches them nor deletes them before a stage.
# Each stage depends on the whole package, and recomputes only the records and results whose keys have changed.
stages:
  generate:
    cmd: qapbench generate
    deps: [generators, instances, solvers, qapbench]
    params: [instances, tracks, scenarios, studies]  # as the first stage, it checks them all
    outs:
      - build/generated: &kept {cache: false, persist: true}

  pull:
    cmd: qapbench pull
    deps: [instances, solvers, build/generated, qapbench]
    params: [instances, tracks, scenarios]

  measure:
    cmd: qapbench measure
    deps: [instances, solvers, build/generated, qapbench]
    params: [instances, tracks, scenarios]
    outs:
      - measurements: *kept

  publish:
    cmd: qapbench publish
    deps: [measurements, instances, solvers, build/generated, qapbench]
    params: [official, instances, tracks, scenarios]
    outs:
      - dataset: *kept

  score:
    cmd: qapbench score
    deps: [dataset/manifest.json, leaderboard/submissions, qapbench]
    params: [scenarios]
    outs:
      - leaderboard/results: *kept
      - leaderboard/tasks: *kept
      - leaderboard/README.md: *kept
      - leaderboard/index.html: *kept
      - leaderboard/scores.csv: *kept
    metrics:
      - leaderboard/metrics.json: *kept

  study:
    cmd: qapbench study
    deps: [dataset/manifest.json, qapbench]
    params: [studies]
    outs:
      - studies: *kept
      - docs/reproduction.md: *kept

plots:
  - leaderboard/scores.csv: {template: .dvc/plots/scores.json, x: gap_closed, y: selector, title: Gap closed}
