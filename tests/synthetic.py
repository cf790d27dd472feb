"""Made-up measurements in the shape that `qapbench.measure.collect` returns, with a known best solver."""

import hashlib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import yaml

from qapbench.dataset.publish import publish
from qapbench.instance import Instance

CHECKPOINTS = np.array([10, 500, 900, 950, 999, 1000])
SOLVERS = {"mqap": ["nsga2", "ibea", "moead"], "qap": ["rots", "bls", "mmas", "bma"]}
_MEASURES = ["inf", "sup", "inc", "lnd", "lsupp", "hv", "hvd", "nhv"]
_WALK = ["f_cor_rws", "length_aws", *(f"{name}_{how}_rws" for name in _MEASURES for how in ("avg", "r1"))]
_ADAPTIVE = [f"{name}_avg_aws" for name in _MEASURES]
_MATRIX = ["fd", "dd", "fsp", "dsp", "fas", "das"]
_SAMPLE = ["aep", "base_dm", "opt_dm", "opt_fit_coef", "avg_descent", "fdc", "avg_dst"]
_STRUCTURE = ["structure_spread", "structure_linear"]
FEATURES = {
    "mqap": {
        "static": ["n", "m", *_MATRIX, "flow_correlation"],
        "structure": _STRUCTURE,
        "low_cost": _WALK,
        "low_cost_aws": _ADAPTIVE,
        "expensive": [f"expensive_{name}" for name in _WALK + _ADAPTIVE],
    },
    "qap": {
        "static": ["n", *_MATRIX],
        "structure": _STRUCTURE,
        "autocorrelation": ["acc", "acl"],
        "ils_bi": ["n_opt", "ils_dst", "ils_fdc", "bi_dst", "bi_fdc"],
    }
    | {group: [f"{group}_{name}" for name in _SAMPLE] for group in ("mh5000", "mh1000", "mh50")},
}
GROUPS = ["bur", "grid", "lipa"]


def winner(track, n):
    """The best solver is a function of n."""
    return SOLVERS[track][(n // 20) % len(SOLVERS[track])]


def _entry(track, index):
    """Every fourth instance is public, and cannot be loaded."""
    rng, public = np.random.default_rng([index, len(track)]), index % 4 == 3
    n, m = int(rng.choice([30, 50, 70, 90])), 1 if track == "qap" else int(rng.integers(2, 6))
    size = 2 + index % 3  # the stored matrices are smaller than n, to keep the tests quick
    instance = Instance(
        distances=rng.integers(9, size=(size, size)), flows=rng.integers(9, size=(m, size, size))
    )
    known = track == "qap" and public
    return SimpleNamespace(
        name=f"{track}{index:04}",
        hash=hashlib.sha256(f"{track} {index}".encode()).hexdigest(),
        set="qaplib" if public else "generated",
        family="family",
        group=GROUPS[index % 3] if track == "qap" else "knowles-corne",
        n=n,
        m=m,
        parameters={"kind": ["uni", "rl"][index % 2], "correlation": rng.uniform(-1, 1)} if m > 1 else {},
        row=None if public else index,
        slice=None if public else index // 100,
        best_known=100_000 if known else None,
        optimal=True if known else None,
        best_known_source="a catalogue" if known else None,
        is_public=public,
        load=None if public else lambda: instance,
    )


def _runs(track, entry, index, seeds, checkpoints, noise):
    """The winner's hvrd is near 0 and the others' near 0.1. Instance 0 is degenerate; on 1 all tie."""
    top = 10.0 ** (10 * entry.m) if track == "mqap" else 100_000.0
    for place, solver in enumerate(SOLVERS[track]):
        for seed in range(seeds):
            luck = np.random.default_rng([index, place, seed]).uniform(0, noise)
            shortfall = 0 if index == 1 else luck + 0.1 * (solver != winner(track, entry.n))
            hypervolume = np.round(top * (1 - shortfall) * checkpoints / 1000) * (index != 0)
            yield {
                "hash": entry.hash,
                "solver": solver,
                "seed": seed,
                "budget": 1000,
                "backend": "cpu",
                "checkpoints": checkpoints,
                "hypervolume": hypervolume,
                "cost": 2 * top - hypervolume if track == "qap" else None,
                "permutation": np.arange(entry.n) if track == "qap" else None,
                "front": [[1.0] * entry.m, [2.0] * entry.m] if track == "mqap" and seed < 2 else None,
            }


def _features(track, entry, index):
    """Volumes reach 1e50, `das` is never defined, and some correlations are not. Groups cost 40 to 80."""
    rng = np.random.default_rng(index)
    for group, names in FEATURES[track].items():
        values = {name: rng.random() * (10.0 ** (10 * entry.m) if "hv_avg" in name else 1) for name in names}
        values |= {name: None for name in names if index % 5 == 0 and ("_r1_" in name or "fdc" in name)}
        values |= {name: getattr(entry, name, None) for name in names if name in ("n", "m", "das")}
        cost = 0.0 if group in ("static", "structure") else 40.0 if entry.n <= 70 else 80.0
        yield {"hash": entry.hash, "group": group, "values": values, "cost": cost}


def measured(track, instances=24, runs=6, checkpoints=CHECKPOINTS, noise=0.01):
    entries = [_entry(track, index) for index in range(instances)]
    about = {"revision": 1, "parameters": {"size": 5}, "description": "Made | up"}
    return SimpleNamespace(
        entries=entries,
        runs=pd.DataFrame(
            row for i, entry in enumerate(entries) for row in _runs(track, entry, i, runs, checkpoints, noise)
        ),
        features=pd.DataFrame(row for i, entry in enumerate(entries) for row in _features(track, entry, i)),
        solvers=dict.fromkeys(SOLVERS[track], about),
        groups=dict.fromkeys(FEATURES[track], about),
        checkpoints=checkpoints.tolist(),
        per_facility=False,
        splits={},
        budget_runs=pd.DataFrame(),
        stored_budgets=checkpoints.tolist()[-1:],
        budget_dependent_solvers=[],
        main_scenario=None,
    )


def scenario(track, validation, groups, budget=1000, charge=True):
    return dict(
        track=track, budget=budget, validation=validation, feature_groups=groups, charge_features=charge
    )


SCENARIOS = {
    "mqap": scenario("mqap", "random-folds", ["static", "structure", "low_cost"]),
    "mqap-100k": scenario("mqap", "random-folds", ["static", "structure", "low_cost"], budget=500),
    "mqap-extrapolate": scenario("mqap", "extrapolate", ["static", "structure", "low_cost"]),
    "qap": scenario("qap", "group-folds", ["static", "structure", "autocorrelation", "mh50"]),
    "qap-classic": scenario("qap", "random-folds", list(FEATURES["qap"]), charge=False),
}


def checkout(
    root, scenarios=tuple(SCENARIOS), instances=24, runs=6, checkpoints=CHECKPOINTS, noise=0.01, **sections
):
    """Fill `root` with a params.yaml and a published dataset."""
    tracks = {
        track: dict(
            solvers=solvers, runs=runs, budget=1000, feature_groups={name: {} for name in FEATURES[track]}
        )
        for track, solvers in SOLVERS.items()
    }
    chosen = {name: SCENARIOS[name] for name in scenarios}
    params = {"instances": {track: {} for track in tracks}, "tracks": tracks, "scenarios": chosen, **sections}
    (root / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
    made_up = {track: measured(track, instances, runs, checkpoints, noise) for track in tracks}
    return publish(root, made_up, official=sections.get("official", False))
