"""`qapbench solve`."""

import atexit
import gc
import math
import os
import shlex
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from tabulate import tabulate

from qapbench.cli.given import Distances, Flows, InstancePath, read_problem
from qapbench.cli.output import AsJson, Workers, print_json
from qapbench.errors import UserError
from qapbench.limits import MAX_HYPERVOLUME_OBJECTIVES

if TYPE_CHECKING:
    from qapbench.formats import Site
    from qapbench.instance import Instance
    from qapbench.solvers import Run
    from qapbench.solvers.search import Found

app = typer.Typer()

DEFAULT_BUDGET = 100_000
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_LEAST_SECONDS = 0.1  # of search
_SECONDS_TO_FINISH, _SECONDS_TO_PLOT = 0.5, 0.7  # kept back from a time limit
_SECONDS_PER_CELL = {".xlsx": 3e-5}  # of a front's layout table, where it exceeds the default
_DEFAULT_SECONDS_PER_CELL = 1e-6
_MAX_HYPERVOLUME_STEPS = 200**4  # k solutions with m objectives take up to k^(m - 2)


def chosen_solver(given: str | None, instance: "Instance", budget: float | None) -> str:
    """The name or file of the solver to run, from the value of --solver."""
    if given == "auto":
        from qapbench.cli.recommend import explained
        from qapbench.recommender import recommend

        advice = recommend(instance, budget=budget)
        print(explained(advice, instance), file=sys.stderr)
        if budget is None:
            print("That is the longest run measured; yours may get further in its time", file=sys.stderr)
        return advice.solver
    return given or ("moead" if instance.m > 1 else "mmas" if instance.has_spare_locations else "bls")


@app.command()
def solve(
    path: InstancePath = None,
    flows: Flows = None,
    distances: Distances = None,
    solver: Annotated[
        str | None,
        typer.Option(
            help="rots, bls, mmas, bma; nsga2, ibea, moead; your own .py file; or auto, as `recommend` says. "
            "The default is bls, mmas with spare locations, and moead for several flows."
        ),
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(help="Seconds for the whole command, with a run on every core.")
    ] = None,
    budget: Annotated[
        float | None,
        typer.Option(help="Moves of a QAP solver, or evaluations. Without a time limit, the default is 1e5."),
    ] = None,
    stop_at: Annotated[
        float | None, typer.Option(help="Stop runs scheduled for --budget after this much, as in a replay.")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(help="Independent runs, with consecutive seeds. Without a time limit, 1.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The first run's seed.")] = 0,
    out: Annotated[
        Path | None, typer.Option(help="Write the best of all runs: .xlsx, .csv, .sln or, for a front, .PO.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the front: .png, .svg or .pdf. By default, beside --out.")
    ] = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Find a good layout, or the trade-offs between several flows. Ctrl-C returns the best so far."""
    # Until here the process has only computed. Its creation time would be its shell's after an `exec`.
    start = time.monotonic() - time.process_time()
    from qapbench.formats import write_result

    if time_limit is not None and not 0 < time_limit < math.inf:
        raise UserError(f"--time-limit must be a positive number of seconds, not {time_limit}")
    site, arguments, inputs = read_problem(path, flows, distances)
    if out and not plot and site.instance.m > 1:
        plot = out.parent / f"{out.stem}.front.png"
    budget = DEFAULT_BUDGET if budget is None and not time_limit else budget
    solver = chosen_solver(solver, site.instance, budget)
    _check_outputs(out, plot, site.instance.m, [*inputs, Path(solver)])
    deadline = start + (time_limit or math.inf) - _SECONDS_TO_FINISH - _SECONDS_TO_PLOT * bool(plot)

    with _interrupts() as interrupts:
        from qapbench.compilation_cache import enable_compilation_cache
        from qapbench.solvers import best_of
        from qapbench.solvers.registry import Choice
        from qapbench.solvers.search import search

        if plot:
            from qapbench.formats.plot import plot_front
        enable_compilation_cache()
        atexit.register(gc.freeze)  # collecting JAX's objects would take most of the exit's time
        if time_limit:
            left = max(deadline - time.monotonic(), _LEAST_SECONDS)
            print(f"Searching for about {left:.1f} s; Ctrl-C returns the best so far", file=sys.stderr)
        # The search first asks once it has compiled, and gets a moment from then, whatever the limit.
        end = cache(lambda: max(deadline, time.monotonic() + _LEAST_SECONDS))
        found = search(
            site.instance,
            Choice.of(solver),
            budget=budget,
            stop_at=stop_at,
            runs=1 if runs is None and not time_limit else runs,
            seed=seed,
            workers=workers,
            seconds_left=lambda: 0 if interrupts else end() - time.monotonic(),
            estimate_output_seconds=partial(_estimate_output_seconds, site.instance, out),
        )
        permutations, costs = best_of(found.runs)
        stopped = "budget" if found.finished else "interrupt" if interrupts else "time limit"
        about = _about(found, solver, arguments) | {"stopped": stopped}
        solutions = [
            {"costs": cost, "permutation": permutation.tolist(), "layout": site.layout(permutation)}
            for cost, permutation in zip(costs.tolist(), permutations, strict=True)
        ]
        try:  # files first, since whoever reads the output may have gone; and a failed write loses nothing
            if out:
                write_result(out, site, permutations, costs, about)
            if plot:
                plot_front(plot, costs, site.objectives)
        finally:
            if as_json:
                each = [_summary(run, site.instance) for run in found.runs]
                print_json(about | {"objectives": site.objectives, "solutions": solutions, "each_run": each})
            else:
                _print(site, solutions, found.runs, about, by_name=path is None)
        for written in filter(None, [out, plot]):
            print(f"Wrote {written}", file=sys.stderr)
        if out and not path and out.suffix.lower() in (".sln", ".po"):
            print(
                f"{out} holds row positions in the tables, from 1, and not names; .csv and .xlsx hold names",
                file=sys.stderr,
            )
        if time_limit and (taken := time.monotonic() - start) > time_limit:
            print(
                f"Over the limit at {taken:.1f} s: starting, compiling and a step cannot be cut short. "
                "The search was brief, so a longer --time-limit may find much better",
                file=sys.stderr,
            )


def _estimate_output_seconds(instance: "Instance", out: Path | None, solution_count: int) -> float:
    """Estimate the time of printing and writing a front, whose table has a row per solution and facility."""
    cell_count = solution_count * instance.n * (instance.m + 3)
    return cell_count * _SECONDS_PER_CELL.get(out.suffix.lower() if out else "", _DEFAULT_SECONDS_PER_CELL)


def _check_outputs(out: Path | None, plot: Path | None, m: int, inputs: list[Path]) -> None:
    """Refuse before the search what could not be written after it."""
    from qapbench.formats import check_result_path

    for target in filter(None, [out, plot]):
        if target.is_dir() or (target.exists() and any(p.exists() and p.samefile(target) for p in inputs)):
            raise UserError(f"{target} is a folder or one of the inputs; name another file to write")
        folder = next(parent for parent in target.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise UserError(f"cannot write {target}: {folder} is not a writable folder")
    if out:
        check_result_path(out, m)
    if plot and (m == 1 or plot.suffix.lower() not in _PLOT_SUFFIXES):
        raise UserError(
            f"--plot needs several objectives, and one of the suffixes {', '.join(_PLOT_SUFFIXES)}"
        )


@contextmanager
def _interrupts() -> Iterator[list[float]]:
    """Yield the times of Ctrl-C. One that comes well after the first quits; `timeout` sends two at once."""
    times: list[float] = []

    def note(*_: Any) -> None:
        times.append(time.monotonic())
        if times[-1] - times[0] > 2:
            os._exit(130)

    previous = signal.signal(signal.SIGINT, note)
    try:
        yield times
    finally:
        signal.signal(signal.SIGINT, previous)


def _about(found: "Found", solver: str, arguments: list[str]) -> dict[str, Any]:
    """What repeats the result: the best run of a QAP, or all the runs that make a front."""
    runs = found.runs
    if runs[0].costs.shape[1] == 1:
        runs = [min(runs, key=lambda run: run.costs.item())]
    settings = {"solver": solver, "seed": runs[0].seed, "runs": len(runs), "budget": found.budget}
    settings |= {"stop_at": found.stop_at} if found.stop_at else {}
    options = [word for key, value in settings.items() for word in (f"--{key.replace('_', '-')}", str(value))]
    return settings | {"replay": shlex.join(["qapbench", "solve", *arguments, *options])}


def _summary(run: "Run", instance: "Instance") -> dict[str, Any]:
    if instance.m == 1:
        return {"seed": run.seed, "cost": run.costs.item()}
    is_tractable = len(run.costs) ** (instance.m - 2) <= _MAX_HYPERVOLUME_STEPS
    has_volume = is_tractable and instance.m <= MAX_HYPERVOLUME_OBJECTIVES
    volume = instance.hypervolume(run.costs) if has_volume else None
    return {"seed": run.seed, "solutions": len(run.costs), "hypervolume": volume}


def _print(
    site: "Site", solutions: list[dict], runs: list["Run"], about: dict[str, Any], *, by_name: bool
) -> None:
    def table(rows: Any, headers: Any, **options: Any) -> None:
        print(tabulate(rows, headers, floatfmt=".15g", missingval="null", **options), end="\n\n")

    if len(runs) > 1:
        table([_summary(run, site.instance) for run in runs], "keys")
    if site.instance.m > 1:
        table([[i, *one["costs"]] for i, one in enumerate(solutions, 1)], ["solution", *site.objectives])
    else:
        (best,) = solutions
        if by_name:
            table(best["layout"].items(), ["facility", "location"], disable_numparse=True)
        else:
            print("permutation (0-based):", *best["permutation"])
        cost = best["costs"][0]
        print("cost:", cost if isinstance(cost, int) else f"{cost:.15g}")
    print("replay:", about["replay"])
