"""Commands for the leaderboard and the studies."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from tabulate import tabulate

from qapbench.cli.output import AsJson, Workers, print_json, print_table
from qapbench.errors import UserError

if TYPE_CHECKING:
    from qapbench.scoring.submissions import Store

app, leaderboard_app = typer.Typer(), typer.Typer()
app.add_typer(leaderboard_app, name="leaderboard")

Scenarios = Annotated[
    list[str] | None, typer.Option("--scenario", metavar="NAME", help="Only this scenario; can be repeated.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Score it, but leave the board as it is.")]
Replace = Annotated[
    bool, typer.Option("--replace", help="Replace an entry of this name that came from another file.")
]
Seconds = Annotated[int, typer.Option("--time-limit", min=1, max=10**6, help="Seconds for one fold.")]
Megabytes = Annotated[int, typer.Option("--memory-limit", min=512, max=2**30, help="MB for one fold.")]
SECONDS, MEGABYTES = 300, 8192


@app.command()
def submit(
    selector: Annotated[Path, typer.Argument(help="A Python file that defines `selector` or `Selector`.")],
    scenarios: Scenarios = None,
    dry_run: DryRun = False,
    replace: Replace = False,
    seconds: Seconds = SECONDS,
    megabytes: Megabytes = MEGABYTES,
    as_json: AsJson = False,
) -> None:
    """Score a selector on every scenario that it fits, and put it on the leaderboard."""
    from qapbench.scoring import isolation

    isolation.start()  # its imports then overlap with ours
    from qapbench.scoring import entry

    store = _store()
    submission = entry.read_selector(store, selector, scenarios or [])
    limits = isolation.Limits(seconds, megabytes)
    rows = entry.submit(store, submission, limits, dry_run=dry_run, allow_replace=replace)
    _print_scores(store, rows, as_json)


@leaderboard_app.callback(invoke_without_command=True)
def leaderboard(
    context: typer.Context,
    scenarios: Scenarios = None,
    families: Annotated[bool, typer.Option("--families", help="Also print hvrd per family.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the ranking of each scenario."""
    if context.invoked_subcommand is None:
        _print_ranking(_store(), scenarios or [], as_json, families=families)
    elif scenarios or families or as_json:
        raise UserError(f"put the options after `{context.invoked_subcommand}`")


@leaderboard_app.command()
def verify(
    names: Annotated[list[str] | None, typer.Argument(help="Submissions. The default is all.")] = None,
    seconds: Seconds = SECONDS,
    megabytes: Megabytes = MEGABYTES,
    as_json: AsJson = False,
) -> None:
    """Score the stored submissions again, confined. Fails if one breaks or differs from its stored result."""
    from qapbench.scoring import isolation, verification

    rows = verification.verify(_store(), names or [], isolation.Limits(seconds, megabytes))
    if as_json:
        print_json(rows)
    else:
        print_table([{key: value for key, value in row.items() if key != "reason"} for row in rows])
    _fail_on(
        [
            row["reason"] or f"{row['selector']} on {row['scenario']} differs from its stored result"
            for row in rows
            if row["status"] in verification.FAULTS
        ]
    )


@leaderboard_app.command()
def template(scenarios: Scenarios = None, as_json: AsJson = False) -> None:
    """Print the test instances and their folds, as a CSV file to fill in for `qapbench score`."""
    from qapbench.scoring import predictions

    store = _store()
    store.check_scenarios(scenarios or [])
    names = [name for name in store.scenarios if name in (scenarios or store.scenarios)]
    if not (rows := [row for name in names for row in predictions.template(name, store.task(name))]):
        raise UserError("the dataset is too small to give both training and test instances")
    if as_json:
        print_json(rows)
    else:
        print(predictions.as_csv([rows[0], *(row.values() for row in rows)]), end="")


@app.command()
def score(
    file: Annotated[Path | None, typer.Argument(help="See `qapbench leaderboard template`.")] = None,
    scenarios: Scenarios = None,
    dry_run: DryRun = False,
    replace: Replace = False,
    seconds: Seconds = SECONDS,
    megabytes: Megabytes = MEGABYTES,
    as_json: AsJson = False,
) -> None:
    """Score a CSV file of predictions, as unverified. With no file, bring the leaderboard up to date."""
    from qapbench.scoring import entry, isolation

    store, limits = _store(), isolation.Limits(seconds, megabytes)
    if file:
        submission = entry.read_predictions(store, file, scenarios or [])
        rows = entry.submit(store, submission, limits, dry_run=dry_run, allow_replace=replace)
        _print_scores(store, rows, as_json)
    elif scenarios or dry_run or replace:
        raise UserError("--scenario, --dry-run and --replace go with a file of predictions")
    else:
        failures = entry.score_all(store, limits)
        _print_ranking(store, [], as_json, families=False)
        _fail_on(failures)


@app.command()
def holdout(
    folder: Annotated[
        Path | None,
        typer.Argument(help="Keeps the secret and the measurements. The default is in your data folder."),
    ] = None,
    instances: Annotated[int, typer.Option(min=1, help="How many per generated family.")] = 20,
    scenarios: Scenarios = None,
    workers: Workers = None,
    seconds: Seconds = SECONDS,
    megabytes: Megabytes = MEGABYTES,
    as_json: AsJson = False,
) -> None:
    """Build a private test set from a secret seed, and score the board's entries on it. Safe to interrupt."""
    import platformdirs

    from qapbench.measure import Pool
    from qapbench.scoring import board, isolation
    from qapbench.scoring.holdout import holdout

    folder, limits = (
        folder or platformdirs.user_data_path("qapbench") / "holdout",
        isolation.Limits(seconds, megabytes),
    )
    rows = holdout(Path(), folder, instances, scenarios or [], Pool(workers), limits)
    if as_json:
        print_json(rows)
    else:
        _print_cells(
            [
                {"scenario": row["scenario"], "instances": row["instances"]}
                | board.standing(row)
                | {key: cell for key, cell in board.cells(row).items() if key in ("hvrd", "gap closed", "p")}
                | {"public gap closed": "n/a" if (gap := row["public_gap_closed"]) is None else f"{gap:.2f}"}
                for row in rows
            ]
        )


@app.command(rich_help_panel="Pipeline stages")
def study(
    name: Annotated[str | None, typer.Argument(help="liefooghe or dantas. The default is both.")] = None,
    as_json: AsJson = False,
) -> None:
    """Redo the papers' analyses on the dataset, as pages with tables and figures under studies/."""
    from qapbench.studies.stage import run_studies

    results = run_studies(Path(), name)
    if as_json:
        print_json(results)
    else:
        counts = ("tables", "not_run")
        print_table([row | {key: len(row[key]) for key in counts} for row in results])


def _store() -> "Store":
    from qapbench.scoring.submissions import Store

    return Store.here()


def _fail_on(failures: list[str]) -> None:
    if failures:
        raise UserError("\n  ".join(["not every submission stands:", *failures]))


def _print_scores(store: "Store", rows: list[dict[str, Any]], as_json: bool) -> None:
    from qapbench.scoring import board

    if as_json:
        print_json(rows)
        return
    tracks = {
        name: store.manifest.tracks[store.scenarios[name].track] for name in (r["scenario"] for r in rows)
    }
    _print_cells(
        [
            {key: row[key] for key in ("scenario", "instances", "runs")}
            | {"budget": tracks[row["scenario"]].amount(row["budget"])}
            | board.cells(row)
            for row in rows
        ]
    )


def _print_ranking(store: "Store", scenarios: list[str], as_json: bool, *, families: bool) -> None:
    from qapbench.scoring import board

    store.check_scenarios(scenarios)
    rows = [row for row in board.ranking(store) if not scenarios or row["scenario"] in scenarios]
    if as_json:
        print_json(rows)
        return
    for section in board.sections(store, rows, describe=False):
        print(textwrap.fill(f"{section['name']}: {section['summary']}", 110), end="\n\n")
        for table in ("table", "families")[: 1 + families]:
            _print_cells(section[table])
            print()


def _print_cells(rows: list[dict]) -> None:
    """Print cells that are already formatted, and must not be parsed back into numbers."""
    print(tabulate(rows, headers="keys", disable_numparse=True))
