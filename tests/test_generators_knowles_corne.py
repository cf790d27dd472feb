import math
from pathlib import Path

import numpy as np
import pytest

from qapbench.corpus import catalogue
from qapbench.errors import UserError
from qapbench.formats import read_header, read_instance
from qapbench.generators import header_parameters, knowles_corne
from qapbench.generators._park_miller import Stream, seed_after

SUITE = [entry for entry in catalogue(Path(__file__).parents[1]) if entry.set == "knowles-corne"]
# Hashes of files that the original program wrote with its default seed.
LARGER = [
    (30, 2, -0.5, "uni", "f1ceb0c7f2c1f3da54140860a4ace63888be90ddff830cc5f8d92a5ca923bfaa"),
    (50, 3, -0.4, "rl", "8d084e7e0df7b730d4eb9895813381130bb2087898ed0c8418fb009cd86455f1"),
    (65, 4, 0.3, "uni", "6704e6512ace80727341c919fe840ac15ad9c784a2a71756826aaa6c952e9f14"),
    (100, 5, -0.2, "uni", "1c76cc4ec864414ef8d0456871cb59b689261cdf7928df3f6ee42ef8b1b81847"),
]


def test_the_published_suite_is_regenerated():
    assert len(SUITE) == 23
    assert [knowles_corne(**entry.parameters).hash for entry in SUITE] == [entry.hash for entry in SUITE]


@pytest.mark.parametrize(("n", "m", "correlation", "kind", "expected"), LARGER)
def test_larger_instances_of_the_original_program_are_regenerated(n, m, correlation, kind, expected):
    assert knowles_corne(n=n, m=m, correlation=correlation, kind=kind).hash == expected


def test_every_published_header_gives_its_matrices(shared):
    files = [*(shared / "mirror").rglob("KC*.dat"), *(shared / "reference/mqap/jmetal/instances").iterdir()]
    found = {path.stem: header_parameters(read_header(path), read_instance(path)) for path in files}
    assert len(found) == 27
    for path in files:
        assert knowles_corne(**found[path.stem]) == read_instance(path)
    assert all(found[entry.name] == entry.parameters for entry in SUITE)


def test_a_header_settles_everything_but_the_rule():
    header = (
        "facilities = 9 objectives = 3 max_distances = 1 max flows = 1 overlap =  0.70 seed = 5 "
        "correlation 1 = 0.700 correlation2 = -0.500 A = -2 B = 4 M = 30 K = 3 m = 7"
    )
    expected = {"n": 9, "m": 3, "kind": "rl", "overlap": 0.7, "seed": 5, "correlation": [0.7, -0.5]}
    expected |= {"min_exponent": -2, "max_exponent": 4, "spread": 30, "cluster_size": 3, "cluster_radius": 7}
    instance = knowles_corne(**expected, rule="linear")
    assert header_parameters(header, instance) == expected | {"rule": "linear"}
    with pytest.raises(UserError, match="do not give its matrices"):
        header_parameters(header.replace("seed = 5", "seed = 6"), instance)
    with pytest.raises(UserError, match="lacks seed"):
        header_parameters("facilities = 9 objectives = 3", instance)


def plain_stream(seed):
    state = seed ^ 123459876
    while True:
        state = state * 16807 % (2**31 - 1)
        yield state * (1 / (2**31 - 1))


@pytest.mark.parametrize(("sigma", "count"), [(0.9, 20_000), (0.05, 5000), (0.005, 1000), (0.00001, 5)])
def test_the_stream_equals_a_plain_one_across_blocks(sigma, count):
    fast, plain = Stream(7), plain_stream(7)
    for _ in range(count):
        value = next(plain)
        while True:
            candidate = next(plain)
            if next(plain) <= math.exp(-((candidate - value) ** 2) / (2 * sigma**2)):
                break
        assert fast.near(fast.draw(), sigma) == candidate
    assert fast.take(70_000).tolist() == [next(plain) for _ in range(70_000)]


def test_a_later_seed_continues_the_stream():
    assert Stream(seed_after(7, 40_000)).draw() == Stream(7).take(40_001)[-1]


def test_full_correlation_copies_or_mirrors_the_first_flow():
    flows = knowles_corne(n=np.int64(8), m=3, correlation=np.array([1, -1])).flows
    assert (flows[1] == flows[0]).all()
    assert (flows[2] + flows[0] == 101 * (1 - np.eye(8))).all()


def test_no_overlap_keeps_flows_apart():
    flows = knowles_corne(n=20, kind="rl", overlap=0).flows
    assert ((flows > 0).sum(axis=0) == 1 - np.eye(20)).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"seed": 123459876}, "every draw"),
        ({"seed": 123459876 ^ (2**31 - 1)}, "every draw"),
        ({"seed": 2**31}, "seed"),
        ({"n": 10**6}, "n: .*2048"),
        ({"correlation": 1.5}, "correlation"),
        ({"correlation": math.nan}, "correlation"),
        ({"correlation": 1 - 1e-12}, "more draws"),
        ({"m": 4, "correlation": [0.1, 0.2]}, "one correlation or 3"),
        ({"kind": "real"}, "'uni' or 'rl'"),
        ({"kind": "rl", "min_exponent": 5}, "must be below"),
        ({"flows": 3}, "the parameters are n, m, correlation"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(UserError, match=message):
        knowles_corne(**{"n": 10} | parameters)
