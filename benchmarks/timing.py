"""What the benchmarks share."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import yaml
from tabulate import tabulate

import qapbench
from qapbench import corpus
from qapbench.generators import make, read_design, uniform

ROOT = Path(__file__).resolve().parents[1]


class Usage(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # of the largest process


def least_seconds(work, repeats=3):
    """The least CPU time of a few calls, after one that compiles."""
    work()
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeats))


def command(*arguments, cwd=ROOT):
    """Run `qapbench` in a new process, and say what it and its children used."""
    started = time.perf_counter()
    line = [sys.executable, "-m", "qapbench", *map(str, arguments)]
    with subprocess.Popen(line, cwd=cwd, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{line} failed")
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def published_params():
    """params.yaml as plain data."""
    return yaml.safe_load((ROOT / "params.yaml").read_text())


@contextmanager
def project(track, selection, offered=(), **settings):
    """A scratch project with one track of params.yaml, other instances and some settings replaced."""
    published = published_params()
    params = {
        "instances": {track: selection},
        "tracks": {track: published["tracks"][track] | {"splits": {}} | settings},
        "scenarios": {
            name: scenario | {"feature_groups": list(offered)}
            for name, scenario in published["scenarios"].items()
            if scenario["track"] == track
        },
    }
    with tempfile.TemporaryDirectory() as name:
        for folder in ("instances", "generators"):
            shutil.copytree(ROOT / folder, Path(name, folder))
        Path(name, "params.yaml").write_text(yaml.safe_dump(params))
        yield Path(name)


def mqap_design(rows):
    """A Latin hypercube of its own over the benchmark's ranges, as a family's plain data."""
    family = yaml.safe_load((ROOT / "generators/knowles-corne.yaml").read_text())
    return family | {"seed": 4, "slices": 1, "slice_size": rows}


def mqap_sample(rows):
    """The parameters and the instance of each row of `mqap_design`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sample.yaml")
        path.write_text(yaml.safe_dump(mqap_design(rows)))
        return [(row.parameters, make(row.generator, row.parameters)) for row in read_design(path)]


def public(name):
    """A public instance, downloaded if need be."""
    return corpus.select(corpus.catalogue(ROOT), [name])[0].load()


def random_qap(n):
    """A dense symmetric instance, like Taillard's a series."""
    return uniform(n=n, seed=1)


def run_peer(peer, name, instance, budget):
    """The number that another program prints for this instance."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "instance.dat")
        qapbench.write_instance(instance, path)
        return float(subprocess.check_output([Path(peer).absolute(), name, path, str(budget)]))


def show(rows, floatfmt=".3g"):
    """Print a Markdown table."""
    print(tabulate(rows, headers="keys", floatfmt=floatfmt, tablefmt="github"), end="\n\n", flush=True)
