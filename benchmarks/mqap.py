"""Time NSGA-II, IBEA and MOEA/D at the paper's protocol, beside a peer.

    python benchmarks/mqap.py PEER

Ours is the CPU time of a whole `qapbench measure` of 20 runs, with an empty compilation cache: start-up,
compilation and hypervolumes included. The peer is called as `PEER SOLVER INSTANCE_FILE EVALUATIONS`, and
prints its CPU seconds per evaluation.
"""

import os
import sys
from statistics import geometric_mean

import yaml
from timing import command, mqap_design, mqap_sample, project, published_params, run_peer, show

from qapbench import corpus
from qapbench.params import read_params

INSTANCES = 8
TRACK = published_params()["tracks"]["mqap"]


def seconds_per_evaluation(parameters, solver):
    with project("mqap", {"generated": {"one": 1}}, solvers=[solver], feature_groups={}) as root:
        ranges = {name: {"choices": [value]} for name, value in parameters.items() if name != "seed"}
        family = mqap_design(1) | {"ranges": ranges, "fixed": {}}
        (root / "generators/one.yaml").write_text(yaml.safe_dump(family))
        os.environ["QAPBENCH_CACHE"] = str(root / "cache")
        cpu = command("measure", "--workers", 1, cwd=root).cpu
        (entry,) = corpus.entries(root, read_params(root), "mqap")
        return entry.load(), cpu / (TRACK["runs"] * TRACK["budget"])


def rows(peer):
    for parameters, _ in mqap_sample(INSTANCES):
        row = {name: parameters[name] for name in ("n", "m", "kind", "correlation")}
        for solver in TRACK["solvers"]:
            instance, ours = seconds_per_evaluation(parameters, solver)
            theirs = run_peer(peer, solver, instance, TRACK["budget"])
            row |= {f"{solver} µs": 1e6 * ours, f"{solver} ratio": theirs / ours}
        print(row, file=sys.stderr)
        yield row


if __name__ == "__main__":
    table = list(rows(sys.argv[1]))
    show(table)
    ratios = [value for row in table for name, value in row.items() if name.endswith("ratio")]
    print(f"geometric mean {geometric_mean(ratios):.1f}, least {min(ratios):.1f}")
