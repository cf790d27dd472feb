"""`qapbench solve` with spreadsheets, a time limit and Ctrl-C."""

import itertools
import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import oracles
import pandas as pd
import pytest
from typer.testing import CliRunner

import qapbench
from qapbench.cli import app
from qapbench.solvers.registry import Choice
from qapbench.solvers.search import search

ANNEALING = Path(__file__).parents[1] / "solvers/annealing.py"
FLOWS, DISTANCES = "mes donn\u00e9es/it's $flows.csv", "mes donn\u00e9es/hall.npy"
TABLES = ["--flows", FLOWS, "--distances", DISTANCES]
NAMES = ["=1+1", "007", "1e3", "Saw"]
RANDOM = np.random.default_rng(0)
TRIPS, LENGTHS = RANDOM.integers(-9, 40, (2, 4, 4)) / 4, RANDOM.integers(1, 50, (6, 6))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("qapbench.compilation_cache.enable_compilation_cache", lambda: None)  # it is global
    Path(FLOWS).parent.mkdir()
    pd.DataFrame(TRIPS[0], NAMES, NAMES).to_csv(FLOWS, sep=";", decimal=",")
    pd.DataFrame(TRIPS[1], NAMES, NAMES).iloc[::-1].to_csv("people.csv")
    np.save(DISTANCES, LENGTHS)


def solve(*arguments):
    return CliRunner().invoke(app, ["solve", *arguments], catch_exceptions=False).stdout


def costs_of(places):
    return (TRIPS * LENGTHS[np.ix_(places, places)]).sum(axis=(1, 2))


def test_a_layout_with_spare_locations_is_optimal_and_written_by_name():
    printed = solve(*TABLES, "--budget", "2000", "--out", "new/layout.xlsx")
    best = min(itertools.permutations(range(6), 4), key=lambda places: costs_of(places)[0])
    rows = [(name, str(place + 1)) for name, place in zip(NAMES, best, strict=True)]
    assert list(openpyxl.load_workbook("new/layout.xlsx")["layout"].values)[1:] == rows
    assert [tuple(line.split()) for line in printed.splitlines()[2:6]] == rows
    assert f"cost: {costs_of(best)[0]:g}\n" in printed
    assert "--solver mmas" in printed


def test_several_flows_give_a_front_as_a_table_and_a_plot():
    printed = solve(*TABLES, "--flows", "people.csv", "--budget", "5000", "--runs", "2", "--out", "front.csv")
    table = pd.read_csv("front.csv")
    assert list(table) == ["solution", "cost it's $flows", "cost people", "facility", "location"]
    front = table.iloc[::4, 1:3].to_numpy()
    assert front.tolist() == [
        costs_of(rows["location"] - 1).tolist() for _, rows in table.groupby("solution")
    ]
    assert len(front[oracles.non_dominated(front)]) == len(front) > 1
    assert Path("front.front.png").read_bytes().startswith(b"\x89PNG")
    assert solve(*shlex.split(printed.rpartition("replay: qapbench solve")[2])) == printed


@pytest.mark.parametrize("stopped", ["time limit", "interrupt"])
def test_a_stopped_search_writes_its_best_and_the_command_that_replays_it(stopped):
    limit = "2" if stopped == "time limit" else "600"
    options = ["--solver", "bls", "--time-limit", limit, "--workers", "2", "--out", "best.sln", "--json"]
    command = [sys.executable, "-m", "qapbench", "solve", *TABLES, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert "Ctrl-C" in process.stderr.readline()
        if stopped == "interrupt":
            process.send_signal(signal.SIGINT)
        result = json.loads(process.stdout.read())
    assert (process.returncode, result["stopped"], len(result["each_run"])) == (0, stopped, 2)
    assert result["solutions"][0]["costs"] == [min(run["cost"] for run in result["each_run"])]
    replayed = json.loads(solve(*shlex.split(result["replay"])[2:], "--out", "again.sln", "--json"))
    assert replayed["solutions"] == result["solutions"]
    assert Path("again.sln").read_text() == Path("best.sln").read_text()


def test_a_limit_that_has_passed_still_leaves_a_moment_to_search():
    done = CliRunner().invoke(app, ["solve", *TABLES, "--time-limit", "0.001", "--json"])
    assert json.loads(done.stdout)["budget"] > 1
    assert "a longer --time-limit may find much better" in done.stderr


@pytest.mark.parametrize("solver", ["bls", "moead", "bma", str(ANNEALING)])
def test_a_search_that_is_cut_short_can_be_repeated(solver):
    instance, choice = oracles.random_instance(1, 7, scale=10**5), Choice.of(solver)
    clock = itertools.count()
    cut = search(instance, choice, budget=10**6, runs=2, seed=3, seconds_left=lambda: 100 * (next(clock) < 5))
    assert not cut.finished and (cut.stop_at is None) == (solver in ("bls", "moead"))
    if cut.stop_at:
        again = search(instance, choice, budget=cut.budget, stop_at=cut.stop_at, runs=2, seed=3).runs
    else:
        again = qapbench.solve(instance, solver, budget=cut.budget, runs=2, seed=3)
    assert [run.permutations.tolist() for run in again] == [run.permutations.tolist() for run in cut.runs]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either an instance file, or both"),
        (TABLES[:2], "either an instance file, or both"),
        (["my.dat", *TABLES], "either an instance file, or both"),
        ([*TABLES, "--out", f"./{FLOWS}"], "one of the inputs"),
        ([*TABLES, "--out", "mes donn\u00e9es"], "is a folder"),
        ([*TABLES, "--out", "people.csv/x.csv"], "not a writable folder"),
        ([*TABLES, "--out", "x.txt"], "must end in one of .xlsx, .csv, .sln"),
        ([*TABLES, "--flows", "people.csv", "--out", "x.sln"], "a front must end in"),
        ([*TABLES, "--plot", "x.png"], "several objectives"),
        ([*TABLES, "--time-limit", "nan"], "positive number of seconds"),
        ([*TABLES, "--time-limit", "5", "--solver", str(ANNEALING)], "give --budget as well"),
        ([*TABLES, "--runs", "1000000"], "runs must be a whole number from 1 to 10,000"),
    ],
)
def test_a_mistake_is_refused_before_the_search(arguments, message):
    with pytest.raises(qapbench.UserError, match=message):
        solve(*arguments)


def test_a_workbook_is_not_overwritten_when_one_of_its_sheets_is_an_input():
    pd.DataFrame(TRIPS[0]).to_excel("plant.xlsx", sheet_name="Flows")
    with pytest.raises(qapbench.UserError, match="one of the inputs"):
        solve("--flows", "plant.xlsx:Flows", "--distances", DISTANCES, "--out", "plant.xlsx")
