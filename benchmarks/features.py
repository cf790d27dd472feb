"""Time the public kernels and every feature group, in CPU milliseconds without compilation.

    python benchmarks/features.py PEER

The peer is called as `PEER mh1000 INSTANCE_FILE 0`, and prints its CPU seconds for that sample.
"""

import sys
from functools import partial

import numpy as np
from timing import least_seconds, mqap_sample, public, published_params, run_peer, show

import qapbench
from qapbench.features import GROUPS, sample_group

PERMUTATIONS = 2000


def milliseconds(instance):
    identities = np.tile(np.arange(instance.n), (PERMUTATIONS, 1))
    permutations = np.random.default_rng(0).permuted(identities, axis=1)
    works = {
        f"cost of {PERMUTATIONS}": partial(qapbench.cost, instance, permutations),
        "swap_deltas": partial(qapbench.swap_deltas, instance, permutations[0]),
    }
    for name, sizes in published_params()["tracks"][instance.track]["feature_groups"].items():
        works[name] = partial(sample_group, instance, GROUPS[instance.track][name].resized(sizes), 0)
    times = {name: 1e3 * least_seconds(work, repeats=1) for name, work in works.items()}
    return {"n": instance.n, "m": instance.m} | times


def beside_peer(name, peer):
    instance = public(name)
    row = milliseconds(instance)
    return {
        "instance": name,
        **row,
        "mh1000 ratio": 1e3 * run_peer(peer, "mh1000", instance, 0) / row["mh1000"],
    }


if __name__ == "__main__":
    show([beside_peer(name, sys.argv[1]) for name in ("had12", "kra30b", "tai60b", "wil100")], ".1f")
    table = [milliseconds(instance) for _, instance in mqap_sample(8)]
    show([*table, {name: np.mean([row[name] for row in table]) for name in table[0]} | {"n": "mean"}], ".1f")
