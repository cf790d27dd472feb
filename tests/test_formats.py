import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from qapbench.errors import UserError
from qapbench.formats import read_instance, read_solutions, write_instance, write_solutions
from qapbench.instance import Instance

A, B, C = "0 1 2\n3 4 5\n6 7 8\n", "9 8 7\n6 5 4\n3 2 1\n", "1 0 0\n0 2 0\n0 0 3\n"
MATRIX_A, MATRIX_B, MATRIX_C = (np.array(text.split(), int).reshape(3, 3) for text in (A, B, C))
QAP = Instance(flows=MATRIX_A, distances=MATRIX_B)
MQAP = Instance(distances=MATRIX_A, flows=[MATRIX_B, MATRIX_C])


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "mine.dat").write_bytes(text.encode(encoding))
        return tmp_path / "mine.dat"

    return save


@pytest.mark.parametrize(
    "text",
    [
        f"3\n\n{A}\n{B}",
        f"  3 476\n{A}{B}",
        f"3 2\n{A}{B}",
        f"3 -500 578\n{A}{B}",
        f"3\n{A}\n{B}\n81536\n",
        f"\ufeff\n3\n{A}\n{B}".replace("\n", "\r\n"),
        f"3\n{A}{B}".replace("\n", " "),
        f"3\n{A}{B}".replace(" ", "\n"),
        f"3,,\n{A},,\n{B}".replace(" ", ","),
        f"3\n{A}{B}".replace(" ", "; "),
        f"3\n{A}{B}".replace(" ", ".0e0\t"),
        f"3.0\n{A}{B}".replace("\n", "\r"),
        f"3 476 476 0\n{A}{B}",
        f"3 {A}{B}",
        f"3\n{A}{B}476 480\n",
        f"Plant 7, March 2024\n2024 layout study\n3\n{A}{B}Source: our 2 halls\n\x1a",
        f"# 4 by 4\n% 1 2 3\n3 // the size\n# flows\n{A}#2\n{B}# 9 9 9",
    ],
)
def test_qaplib_holds_the_flows_first(saved, text):
    instance = read_instance(saved(text))
    assert instance == QAP
    assert instance.name == "mine"


@pytest.mark.parametrize(
    "header",
    [
        "facilities: 3 objectives: 2 max_distances: 100 max flows: 100 correlation: 0.000000 seed 68203720",
        "facilities = 3 objectives = 2 max flows = 94 seed = 35 correlation 1 = 0.000 M = 0 K = 1 m = 100",
        "facilities = 3 objectives = 2",
        "3 2",
        "# a copy\nKC3-2fl\nFacilities=3, Objectives=2",
        '"facilities","=","3.0","objectives","=","2"',
    ],
)
def test_knowles_corne_holds_the_distances_first(saved, header):
    assert read_instance(saved(f"{header}\n{A}\n{B}\n{C}")) == MQAP


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "empty"),
        (f"{A}{B}", "n must be between"),
        (f"3.5\n{A}{B}", "must give the size"),
        ("my data\n", "no line gives the size n"),
        ("3\n", "end at line 1, short of row 1 of matrix 1"),
        (f"3\n{A}Flows\n{B}", "line 5: 'Flows' is not a finite number; start a comment with #"),
        (f"3 476\n{A}{B[:-2]}", "line 7 has 2 numbers, not 3: .* need 18 entries, not 17"),
        (f"3\n{A}{B[:6]}", "end at line 5, short of row 2 of matrix 2"),
        (f"3\n0 {A}{B}", "line 2 has 4 numbers, not 3: .* need 18 entries, not 19"),
        (f"3\n476\n{A}{B}", "line 2 has 1 numbers, not 3"),
        (f"3\n476\n{A}{B}".replace(" ", "\n"), "line 20 goes past the last matrix"),
        (f"3\n{A}{A[-6:]}{B}", "line 8 goes past the last matrix"),
        (f"3\n{A}{B}".replace("3 4 5", "3 4").replace("6 5 4", "6 5 5 4"), "line 3 has 2 numbers, not 3"),
        (f"3\n{A}{B}{C}", "line 8 goes past the last matrix: .* need 18 entries, not 27"),
        (f"3\n{A}{B}".replace("4 5", "4% 5"), "line 3: '4%'"),
        (f"3\n{A}{B}".replace("4 5", "#DIV/0! 5"), "line 3: '#DIV/0!'"),
        ("PK\x03\x04", "--flows and --distances"),
        ("facilities = 3 objectives = 17", "line 1 .* between 1 and 16"),
        (f"facilities = 3 objectives = 3\n{A}{B}{C}", "need 36 entries, not 27"),
        (f"3\n{A}{B}".replace("4 5", "4,5 5"), "line 3 has a comma inside a number"),
        (f"3\n{A}{B}".replace("4 5", "nan 5"), "line 3: 'nan'"),
        (f"3\n{A}{B}".replace("4 5", f"{10**30} 5"), "past the limit"),
        (f"100000\n{A}{B}", "n must be between"),
    ],
)
def test_a_bad_instance_file_is_named_with_the_cause(saved, text, message):
    with pytest.raises(UserError, match=rf"mine\.dat: .*{message}"):
        read_instance(saved(text))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_title_may_be_in_another_encoding(saved, encoding):
    assert read_instance(saved(f"Hall \u00e9t\u00e9\n3\n{A}{B}", encoding)) == QAP


def test_decimal_and_negative_entries_keep_their_values(saved):
    instance = read_instance(saved("2\n0 -1.25\n1e3 12.0\n0 .5\n-3 2.5e-1"))
    assert instance.flows.tolist() == [[[0, -1.25], [1000, 12]]]
    assert instance.distances.tolist() == [[0, 0.5], [-3, 0.25]]


@pytest.mark.parametrize("header", ["1000000000", "1e9 5", "facilities = 1000000000 objectives = 2"])
def test_a_size_past_the_limit_is_refused_before_the_next_line_is_read(saved, header):
    with pytest.raises(UserError, match=r"line 1 .* between 2 and 2048, not 1000000000"):
        read_instance(saved(f"{header}\n0 nan 1\n{A}"))


@given(
    st.tuples(st.integers(2, 4), st.integers(2, 5)).flatmap(
        lambda size: (
            arrays(np.int64, (size[0], size[1], size[1]), elements=st.integers(-(10**6), 10**6))
            | arrays(float, (size[0], size[1], size[1]), elements=st.floats(-1e6, 1e6))
        )
    )
)
def test_instances_round_trip_exactly(tmp_path_factory, matrices):
    instance, path = Instance(distances=matrices[0], flows=matrices[1:]), tmp_path_factory.mktemp("i") / "x"
    write_instance(instance, path)
    assert read_instance(path) == instance


@pytest.mark.parametrize(
    ("text", "cost"),
    [
        ("3 50\n2 3 1\n", 50),
        ("3 50\n1 2 0\n", 50),
        ("3  50\r\n2,3,\r\n1\r\n\r\n", 50),
        ("50\n1 2\n0", 50),
        ("3 50 2 3 1", 50),
        ("50 2 3 1", 50),
        ("2 3 1 50", 50),
        ("3 50.25\n2 3 1", 50.25),
        ("3\n2 3 1", None),
        ("[1, 2, 0]", None),
        ("2\n3\n1\n", None),
        ("Best so far\n3 50 # by hand\n2 3 1\nfound in March", 50),
    ],
)
def test_one_solution(saved, text, cost):
    permutations, costs, first = read_solutions(saved(text), QAP)
    assert first == ("0" not in text.replace("50", ""))
    assert permutations.tolist() == [[1, 2, 0]]
    assert costs is None if cost is None else costs.tolist() == [[cost]]


def test_a_front(saved):
    permutations, costs, _ = read_solutions(saved("2 3 1 50 60 \n1 2 3 1 2 \n"), MQAP)
    assert (permutations.tolist(), costs.tolist()) == ([[1, 2, 0], [0, 1, 2]], [[50, 60], [1, 2]])
    assert read_solutions(saved("2 3 1\n1 2 3\n"), MQAP).stated_costs is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 50\n", "states the cost 50 but holds no permutation"),
        ("3 50\n2 2 1", "line 2 .* it lacks 3"),
        ("l 3 2 50\n1 2 3 60", "line 1: 'l' is not"),
        ("3 1\n2 3", "not a header and a permutation"),
        ("4 50\n2 3 1", "starts with 4"),
        ("4 50\n2 3 1 4", "not a header and a permutation"),
        ("3 1 2 3", "could start or end line 1"),
        ("2 3 1 50\n1 2 3", "line 2 has 3 numbers, not 4"),
        ("2 3 1 50\n1 2 0 60", "line 2 is not a permutation of 1 to 3"),
        ("2 3 1 50 60\n1 2 3 70 80", "line 1 has 5 numbers, not 4"),
    ],
)
def test_a_bad_solution_file_is_named_with_the_cause(saved, text, message):
    with pytest.raises(UserError, match=rf"mine\.dat: .*{message}"):
        read_solutions(saved(text), QAP)


@pytest.mark.parametrize("scale", [1, 10**15 + 1, 0.1])
@pytest.mark.parametrize(("k", "m"), [(1, 1), (2, 1), (1, 2), (2, 2), (5, 3)])
def test_solutions_round_trip_even_where_costs_look_like_positions(tmp_path, k, m, scale):
    random = np.random.default_rng(0)
    for n in [2, 3, 4] * 4:
        instance = Instance(distances=np.ones((n, n)), flows=np.ones((m, n, n)))
        permutations, costs = random.random((k, n)).argsort(), random.integers(n + 1, size=(k, m)) * scale
        write_solutions(tmp_path / "x", permutations, costs)
        read = read_solutions(tmp_path / "x", instance)
        assert (read.permutations.tolist(), read.stated_costs.tolist()) == (
            permutations.tolist(),
            costs.tolist(),
        )


def plain_costs(instance, permutation):
    return (instance.flows * instance.distances[np.ix_(permutation, permutation)]).sum((1, 2)).tolist()


def test_published_solutions_cost_what_they_state_but_for_the_known_faults(shared):
    instances = {path.stem: path for path in (shared / "mirror").rglob("*.dat")}
    files = [*(shared / "solutions").glob("*.sln"), *(shared / "mirror").rglob("*.PO")]
    inverse, wrong, count = set(), set(), 0
    for path in files:
        instance = read_instance(instances[path.stem])
        for permutation, stated in zip(*read_solutions(path, instance)[:2], strict=True):
            count += 1
            if plain_costs(instance, permutation) != stated.tolist():
                is_inverse = plain_costs(instance, permutation.argsort()) == stated.tolist()
                (inverse if is_inverse else wrong).add(path.stem)
    assert count == 140 + 374
    assert inverse == {"esc128", "kra30a", "kra30b", "ste36c", "tai60a", "tai80a", "tho30", "tho150"}
    assert wrong == {"kra32"}


def test_other_layouts_in_circulation(shared):
    odd = {path.stem: read_instance(path) for path in (shared / "odd-files").iterdir()}
    with (shared / "reference/qap/catalog.csv").open() as file:
        clean = {
            row["name"]: f"{row['source_repo']}/{row['commit']}/{row['path']}" for row in csv.DictReader(file)
        }
    for name in ("nug12", "dre28"):
        assert odd[name] == read_instance(shared / "mirror" / clean[name])
    assert odd["esc8b"].flows[0, 0].tolist() == [0, 1, 1, 0, 1, 1, 0, 0]
    assert odd["Inst20"].flows[0, 0, :3].tolist() == [0, 94, 5]
