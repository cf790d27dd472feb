"""Tables that are not a plain square matrix: lists, totals, remarks, sources and sinks, and DataFrames."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from qapbench import Instance, UserError
from qapbench.formats import Site, read_site, text_of, write_result

NAMES = ["Cut", "Weld", "Coat", "Box"]
ACCENTED_NAMES = ["Fräse", "Büro", "Größe", "µ°", "€", "m²", "é", "Ä", "½"]
FLOWS = np.array([[0, 6, 0, 2], [1, 0, 5, 0], [0, 3, 0, 4], [0, 0, 7, 0]])
DISTANCES = np.array([[0, 2, 5, 11], [2, 0, 3, 9], [5, 3, 0, 6], [11, 9, 6, 0]])
EXPECTED = Instance(flows=FLOWS, distances=DISTANCES)
FLOW_FRAME = pd.DataFrame(FLOWS, NAMES, NAMES)
DISTANCE_FRAME = pd.DataFrame(DISTANCES, list("PQRS"), list("PQRS"))
FLOW_CSV, DISTANCE_CSV = FLOW_FRAME.to_csv(), DISTANCE_FRAME.to_csv()
PAIRS = "Cut,Weld,4\nWeld,Cut,1\nWeld,Coat,5\nCoat,Weld,3\nCoat,Box,4\nCut,Box,2\nBox,Coat,7\nCut,Weld,2\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_texts(flows=FLOW_CSV, distances=DISTANCE_CSV):
    Path("f.csv").write_text(flows)
    Path("d.csv").write_text(distances)
    return read_site(flows="f.csv", distances="d.csv")


def add_totals(name, corner=np.nan):
    frame = FLOW_FRAME.assign(**{name: FLOWS.sum(axis=1)})
    frame.loc[name] = [*FLOWS.sum(axis=0), corner]
    return frame


@pytest.mark.parametrize(
    "text",
    [
        "from,to,pallets\n" + PAIRS,
        "Pallets per shift\n\nSender;Receiver;Count\n" + PAIRS.replace(",", ";"),
        PAIRS,
        *(
            header + "".join(",".join(line.split(",")[::-1]) + "\n" for line in PAIRS.split())
            for header in ("Pallets,ToDept,FromDept\n", "pallets,dept_to,dept_from\n")
        ),
        pd.read_csv(io.StringIO(PAIRS), names=["from", "to", "pallets"]).to_csv(),
        pd.read_csv(io.StringIO(PAIRS), names=["from", "to", "pallets"])
        .assign(note="ok")
        .iloc[:, ::-1]
        .to_csv(index=False),
        "Pallets per shift,2026,,,\n" + FLOW_CSV,
        "Plant,North\nYear,2026\n" + FLOW_CSV,
        FLOW_FRAME.assign(Remarks=["loud", "", "wet", ""]).to_csv(),
        FLOW_FRAME.assign(Remarks="").to_csv(),
        FLOW_CSV.replace("Cut,0,6,0,2", "Cut,0,6,0,2,estimated"),
    ],
)
def test_read_site_finds_the_flows(text):
    site = read_texts(text)
    assert (site.instance, site.facilities) == (EXPECTED, NAMES)


def test_read_site_reads_a_matrix_whose_names_resemble_a_list_header():
    site = read_texts("from/to" + FLOW_CSV.replace("Cut", "Target").replace("Box", "Source"))
    assert (site.instance, site.facilities) == (EXPECTED, ["Target", "Weld", "Coat", "Source"])


@pytest.mark.parametrize(
    "text",
    [
        ",Source,Cut,Target\nSource,,5,\nCut,,,\nTarget,,3,\n",
        "from/to,In,Cut,Target\nIn,,5,\nCut,,,\nTarget,,3,\n",
        "Source,Destination,Mill\n0,5,0\n0,0,0\n0,3,0\n",
    ],
)
def test_read_site_does_not_read_matrix_as_list(text):
    assert read_texts(text).instance.flows[0, :3, :3].tolist() == [[0, 5, 0], [0, 0, 0], [0, 3, 0]]


def test_read_site_reads_three_numbered_pairs_as_a_list():
    site = read_texts("From,To,Pallets\n4,2,60\n2,3,35\n1,4,15\n")
    assert site.facilities == list("1234")
    assert site.instance.flows[0].tolist() == [[0, 0, 0, 15], [0, 0, 35, 0], [0, 0, 0, 0], [0, 60, 0, 0]]


def test_read_site_reads_a_list_with_more_rows_than_a_matrix_may_have():
    flows = np.random.default_rng(0).integers(9, size=(50, 50))
    rows = "".join(f"{i},{j},{flow}\n" for (i, j), flow in np.ndenumerate(flows))
    line = pd.DataFrame(abs(np.arange(50)[:, None] - np.arange(50))).to_csv(header=False, index=False)
    assert np.array_equal(read_texts("origin,destination,amount\n" + rows, line).instance.flows[0], flows)


@pytest.mark.parametrize(
    "text",
    [
        ",Q,R,S\nP,2,5,11\nQ,,3,9\nR,,,6\n",
        ",P,Q,R\nQ,2\nR,5,3\nS,11,9,6\n",
        ",Bay 2,Bay 3,Bay 4\nBay 1,2,5,11\nBay 2,,3,9\nBay 3,,,6\n",
        "from,to,metres\nP,Q,2\nP,R,5\nP,S,11\nQ,R,3\nQ,S,9\nR,S,6\nP,Q,2\n",
    ],
)
def test_read_site_mirrors_distances_without_a_diagonal(text):
    assert read_texts(distances=text).instance == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "to,Cut,Weld,Out\nIn,8,0,0\nCut,x,6,2\nWeld,0,0,4\n",
        "from/to,Cut,Weld,Out\nIn,8,,\nCut,,6,2\nWeld,,,4\n",
        "to,Weld,Out,Cut\nIn,0,0,8\nCut,6,2,0\nWeld,0,4,0\n",
    ],
)
def test_read_site_joins_sources_and_sinks(text):
    site = read_texts(text)
    assert site.facilities == ["In", "Cut", "Weld", "Out"]
    assert "f.csv: ['In'] have only a row, and ['Out'] only a column" in site.notes
    assert site.instance.flows[0].tolist() == [[0, 8, 0, 0], [0, 0, 6, 2], [0, 0, 0, 4], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((add_totals(name).to_csv(), "hold totals") for name in ("Total pallets", "Summe", "Yhteensa")),
        (add_totals("All", corner=0).to_csv(), "hold totals"),
        (add_totals("All").iloc[::-1, ::-1].to_csv(), "cell B2 hold totals"),
        (add_totals("x").to_csv(header=False, index=False).replace(",\n", ",0\n"), "hold totals"),
        (",Cut,Weld,Out,Summe\nIn,8,0,0,8\nCut,0,6,2,8\nWeld,0,0,4,4\n", "the column 'Summe' holds totals"),
        (",Alle,Cut,Weld,Out\nCut,8,0,6,2\nIn,8,8,0,0\nWeld,4,0,0,4\n", "the column 'Alle' holds totals"),
        (",Cut,Weld,Average\nCut,0,6,3\nWeld,2,0,1\nAverage,1,3,2\n", "hold totals"),
        ("from,to,pallets\nCut,Weld,4\nCut,Box,3\nCut,Total,7\n", "cell B4 holds 'Total'"),
        ("from,to,pallets\nCut,Weld,4\nCut,Box,3\nAll,All,7\n", "from 'All' to itself holds the total"),
        ("Cut,Weld,n/a\nWeld,Box,3\nBox,Cut,1\n", "cell C1 holds 'n/a'"),
        ("Sender,Receiver,2026\nCut,Weld,4\n", "row 1 could be a header or a pair"),
        ("0,101,205,120\n101,0,6,0\n205,1,0,5\n120,0,3,0\n", "could be names or entries"),
        ("0,1,2,3\n1,0,6,0\n2,1,0,5\n3,0,3,0\n", "could be names or entries"),
        ("3,10,20,30\n10,0,6,0\n20,1,0,5\n30,0,3,0\n", "could be names or entries"),
        ("a,b,pallets\n1,2,60\n2,3,35\n3,4,15\n", "could be a matrix or a from-to list"),
        ("from,to,pallets,risk\nCut,Weld,4,1\n", "one column of amounts"),
        ("from,to,pallets\nCut,Weld,4\nTotal,,4\n", "cell B3 is empty"),
        ("from,to,pallets\nCut,Weld,4\nweld,Box,4\n", "differ only in case"),
        (FLOW_CSV.replace("\nWeld", "\nJoin"), "'Join' is in the rows but not in the columns"),
        (FLOW_CSV.replace("Weld", " "), "if the name is a space, rename it"),
    ],
)
def test_read_site_rejects_ambiguous_flows(text, message):
    with pytest.raises(UserError, match=message):
        read_texts(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "0,1,2,3,4\n" + DISTANCE_FRAME.set_axis(range(1, 5)).to_csv(header=False),
            "could be names or entries",
        ),
        (
            "from,to,metres\nP,Q,2\nP,Q,3\nR,S,1\n",
            "cell C2 gives a distance that a later row gives differently",
        ),
        ("from,to,metres\nP,Q,2\nR,S,1\n", "the entry from 'P' to 'R' is empty"),
    ],
)
def test_read_site_rejects_ambiguous_distances(text, message):
    with pytest.raises(UserError, match=message):
        read_texts(distances=text)


@pytest.mark.parametrize("distances", [abs(np.arange(5)[:, None] - np.arange(5)), 1 - np.eye(3, dtype=int)])
def test_read_site_accepts_distances_that_resemble_names_or_totals(distances):
    text = pd.DataFrame(distances).to_csv(header=False, index=False)
    assert np.array_equal(read_texts("0,1\n2,0", text).instance.distances, distances)


@given(st.lists(st.sampled_from(ACCENTED_NAMES), min_size=1, max_size=4))
def test_text_of_decodes_unicode_and_windows_1252(tmp_path_factory, names):
    path, text = tmp_path_factory.mktemp("text") / "t.csv", ";" + ";".join(names) + "\r\n1;2\r\n"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"):
        path.write_bytes(text.encode(encoding))
        assert text_of(path) == text.replace("\r", "")


@pytest.mark.parametrize(
    "flows",
    [
        FLOW_FRAME.sort_index(axis=1),
        FLOW_FRAME.convert_dtypes(),
        FLOW_FRAME.reset_index(drop=True),
        pd.DataFrame(FLOWS, columns=list("1234")),
        pd.DataFrame(FLOWS, index=range(1, 5)),
        pd.read_csv(
            io.StringIO(pd.DataFrame(FLOWS, [7, 3, 5, 1], [7, 3, 5, 1]).iloc[:, ::-1].to_csv()), index_col=0
        ),
        sparse.csr_array(FLOWS),
        [sparse.coo_matrix(FLOWS)],
    ],
)
def test_instance_converts_frames_and_sparse_matrices(flows):
    assert Instance(flows=flows, distances=DISTANCE_FRAME.iloc[:, ::-1]) == EXPECTED


def test_instance_aligns_several_flow_frames():
    instance = Instance(
        flows=[FLOW_FRAME, FLOW_FRAME.iloc[::-1].sort_index(axis=1), pd.DataFrame(FLOWS)], distances=DISTANCES
    )
    assert instance == Instance(flows=[FLOWS] * 3, distances=DISTANCES)


def test_instance_appends_a_facility_per_spare_location():
    instance = Instance(flows=FLOW_FRAME.iloc[:3, :3], distances=DISTANCES)
    assert instance == Instance(flows=np.pad(FLOWS[:3, :3], (0, 1)), distances=DISTANCES)


@pytest.mark.parametrize(
    ("flows", "message"),
    [
        (FLOW_FRAME.rename(columns={"Box": "Bin"}), "'Box' is in the index but not in the columns"),
        ([FLOW_FRAME, DISTANCE_FRAME], r"'Cut' is in flows\[0\] but not in flows\[1\]"),
        (FLOW_FRAME.reset_index(), "make it the index"),
        (FLOW_FRAME.set_axis(["Cut"] * 4), "'Cut' is repeated in the index"),
        (add_totals("All", corner=FLOWS.sum()), "'All' hold totals"),
        (FLOW_FRAME.convert_dtypes().replace(6, pd.NA), "NaN"),
        (sparse.coo_array((10**6, 10**6)), "n must be between"),
    ],
)
def test_instance_rejects_inconsistent_frames(flows, message):
    with pytest.raises(UserError, match=message):
        Instance(flows=flows, distances=np.ones((5, 5)))


def test_write_result_rejects_a_front_past_the_xlsx_row_limit():
    site = Site.numbered(Instance(flows=np.ones((2, 128, 128)), distances=np.ones((128, 128))))
    with pytest.raises(UserError, match=r"1,048,577 rows, and an xlsx sheet holds 1,048,576; .* front\.csv"):
        write_result(Path("front.xlsx"), site, np.tile(np.arange(128), (8192, 1)), np.ones((8192, 2)), {})
    assert not list(Path().iterdir())


def run_command(*arguments):
    return subprocess.run([sys.executable, "-m", "qapbench", *arguments], capture_output=True, text=True)


def test_command_names_a_missing_file():
    assert run_command("solve", "hall.dat").stderr == "error: hall.dat: it does not exist\n"


def test_solve_says_that_a_solution_file_holds_row_positions():
    read_texts()
    finished = run_command(
        "solve", "--flows", "f.csv", "--distances", "d.csv", "--budget", "50", "--out", "x.sln"
    )
    assert "x.sln holds row positions" in finished.stderr
