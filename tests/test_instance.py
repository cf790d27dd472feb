import itertools
import pickle

import numpy as np
import pytest

from qapbench.errors import UserError
from qapbench.instance import Instance

DISTANCES = np.array([[1, 2, 3], [4, 0, 5], [6, 7, 2]])
FLOWS = np.array([[3, 0, 1], [8, 1, 2], [0, 5, 0]])


def test_hash_covers_values_and_not_dtype_layout_or_name():
    instance = Instance(distances=DISTANCES, flows=FLOWS)
    other = Instance(distances=np.asfortranarray(DISTANCES, np.float32), flows=[FLOWS.tolist()], name="other")
    assert instance.hash == other.hash == pickle.loads(pickle.dumps(instance)).hash
    changed = [
        (FLOWS, DISTANCES),
        (DISTANCES, FLOWS.T),
        (DISTANCES, [FLOWS, FLOWS]),
        (DISTANCES, FLOWS + 0.5),
    ]
    assert len({instance, *(Instance(distances=d, flows=f) for d, f in changed)}) == 5


def test_matrices_are_read_only_copies():
    flows = FLOWS.copy()
    instance = Instance(distances=DISTANCES, flows=flows)
    flows[0, 0] = 99
    assert instance.flows[0, 0, 0] == 3
    with pytest.raises(ValueError, match="read-only"):
        instance.flows[0, 0, 0] = 1


def test_no_cost_exceeds_the_reference_point():
    instance = Instance(distances=DISTANCES, flows=[FLOWS, FLOWS.T - 4])
    costs = [(instance.flows * DISTANCES[np.ix_(p, p)]).sum((1, 2)) for p in itertools.permutations(range(3))]
    assert (costs <= instance.reference_point).all()
    assert instance.reference_point[0] == (8 * 7 + 5 * 6 + 2 * 5 + 1 * 4) + (3 * 2 + 1 * 1)


@pytest.mark.parametrize(
    ("distances", "flows", "message"),
    [
        (DISTANCES[:2], FLOWS, "square"),
        (DISTANCES[:2, :2], FLOWS, "do not fit"),
        (DISTANCES, FLOWS[:2], "do not fit"),
        ([[0, 1], [1]], FLOWS, "rectangular"),
        ([[1]], [[1]], "n must be between"),
        (DISTANCES, [FLOWS] * 17, "objectives"),
        (DISTANCES, FLOWS * np.nan, "NaN"),
        (DISTANCES, FLOWS.astype(str), "real numbers"),
        (DISTANCES * 10**9, FLOWS * 10**9, "past the limit"),
        (DISTANCES * 1e300, FLOWS * 1e300 + 0.5, "past the limit"),
        (np.broadcast_to(1.0, (10**6, 10**6)), np.broadcast_to(1.0, (10**6, 10**6)), "n must be between"),
        (DISTANCES, np.ma.masked_equal(FLOWS, 8), "masked"),
    ],
)
def test_bad_matrices_are_refused(distances, flows, message):
    with pytest.raises(UserError, match=message):
        Instance(distances=distances, flows=flows)
