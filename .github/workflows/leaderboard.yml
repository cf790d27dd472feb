# Scores every stored submission again, confined. See docs/entering.md.
# It runs strangers' code: keep the trigger `pull_request`, and give it no secret, cache or runner of our own.
name: leaderboard

on:
  pull_request:
    paths: ["leaderboard/**"]

permissions:
  contents: read

concurrency:
  group: leaderboard-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  verify:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2 # the merge commit, whose first parent is the base
          persist-credentials: false

      # An entry changes nothing outside leaderboard/, or changes a submission and not the package.
      # Any other pull request is a code change, which may update results and pages.
      - name: An entry from a fork changes only leaderboard/submissions
        if: github.event.pull_request.head.repo.full_name != github.repository
        run: |
          has_changes() { ! git diff --quiet HEAD^1 HEAD -- "$@"; }
          if has_changes qapbench/ || { has_changes . ':!leaderboard/' && ! has_changes leaderboard/submissions/; }; then
            echo "::warning::This is a code change, not only an entry. Its code runs unconfined: review all of it."
          elif ! git diff --exit-code --name-only --no-renames HEAD^1 HEAD -- . ':!leaderboard/submissions/'; then
            echo "::error::Leave the files listed above out. Results and pages are written after the merge."
            exit 1
          fi

      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - run: make install

      # It also rejects any file under leaderboard/submissions that DVC, git, pytest or Python would act on.
      - run: .venv/bin/qapbench leaderboard verify
