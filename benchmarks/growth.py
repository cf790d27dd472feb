"""Time and memory of planning, publishing and scoring at 1,000 and at 10,000 instances.

    python benchmarks/growth.py

The commands are the real ones, on tiny instances whose records are made up, at the paper's 3 x 20 runs.
"""

import subprocess
import sys
from itertools import groupby
from pathlib import Path

import numpy as np
import yaml
from timing import ROOT, command, mqap_design, project, show

from qapbench.features import sample_group
from qapbench.measure import plan
from qapbench.measure.store import Store
from qapbench.params import read_params

STEPS = {
    "plan": ["measure"],
    "publish": ["publish"],
    "score": ["submit", ROOT / "my_selector.py", "--scenario", "mqap"],
}


def made_up(record, random):
    if record.kind == "runs":
        return {"hypervolume": np.sort(random.random(len(record.checkpoints)))}
    values, cost = sample_group(record.entry.load(), record.group, 0)
    return {"names": list(values), "values": list(values.values()), "cost": cost}


def fill(root):
    records, random = plan.everything(root, read_params(root)), np.random.default_rng(0)
    for (kind, _), shard in groupby(sorted(records, key=lambda r: r.kind), lambda r: (r.kind, r.entry.slice)):
        Store(root).add(kind, [record.row(made_up(record, random)) for record in shard])


def usage(count):
    with project(
        "mqap", {"generated": {"tiny": count}}, offered=["static"], feature_groups={"static": {}}
    ) as root:
        family = mqap_design(100) | {"slices": 100}
        family["ranges"] |= {"n": {"integers": [5, 9]}, "kind": {"choices": ["uni"]}}
        (root / "generators/tiny.yaml").write_text(yaml.safe_dump(family))
        subprocess.run([sys.executable, __file__, root], check=True)  # a child's peak memory counts ours
        return {step: command(*arguments, cwd=root) for step, arguments in STEPS.items()}


def compared(step, small, large):
    row = {"step": step}
    for name, unit in (("wall", "s"), ("megabytes", "MB")):
        one, ten = getattr(small, name), getattr(large, name)
        row |= {f"{unit} at 1,000": one, f"{unit} at 10,000": ten, f"{unit} ratio": ten / one}
    return row


if __name__ == "__main__" and sys.argv[1:]:
    fill(Path(sys.argv[1]))
elif __name__ == "__main__":
    small, large = usage(1000), usage(10_000)
    show([compared(step, small[step], large[step]) for step in STEPS], ".1f")
