"""Flows and distances as spreadsheets hold them, and layouts written back."""

import csv
import datetime
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from qapbench import Instance, UserError
from qapbench.formats import Site, read_site, write_result
from qapbench.formats.plot import front_figure

NAMES = ["Saw", "Drill", "Paint"]
FLOWS = np.array([[0, 5, 2], [1, 0, 0], [7, 3, 0]])
DISTANCES = np.array([[0, 4, 9], [4, 0, 6], [9, 6, 0]])
NAMED = ",Saw,Drill,Paint\nSaw,0,5,2\nDrill,1,0,0\nPaint,7,3,0\n"
BARE = "0,5,2\n1,0,0\n7,3,0\n"
ODD_NAMES = ["=1+1", "007", "1e3"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def site(*flows, distances="0,4,9\n4,0,6\n9,6,0"):
    paths = [Path(f"f{i}.csv") for i in range(len(flows))]
    for path, text in zip([*paths, Path("d.csv")], [*flows, distances], strict=True):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_site(flows=paths, distances="d.csv")


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("plant.xlsx")
    np.save("d.npy", DISTANCES)
    return book


def edit_workbook(pattern, replacement):
    with zipfile.ZipFile("plant.xlsx") as source, zipfile.ZipFile("saved.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(pattern, replacement, source.read(name).decode()))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (BARE, list("123")),
        (BARE.replace(",", "  "), list("123")),
        ("# flows, per day\n" + BARE, list("123")),
        (",5,2\n1,,0\n7,3,\n", list("123")),
        ("x,5,2\n1,x,\n7,3,x\n", list("123")),
        ("0,1,2\n" + BARE, list("012")),
        ("Saw,Drill,Paint\n" + BARE, NAMES),
        (NAMED.partition("\n")[2], NAMES),
        (NAMED, NAMES),
        (NAMED.replace("Saw", "SAW", 1), NAMES),
        ("# of trips,Paint,Saw,Drill\nSaw,2,0,5\nDrill,0,1,0\nPaint,0,7,3\n", NAMES),
        (NAMED.encode("utf-16"), NAMES),
        ("\ufefffrom/to" + NAMED.replace("\n", ",\r\n\r\n"), NAMES),
        ("sep=;\n" + NAMED.replace(",", " ; "), NAMES),
        (NAMED.replace(",", "\t").replace("0", "-"), NAMES),
        (NAMED.replace("0", ""), NAMES),
        (NAMED[1:].replace(",", " "), NAMES),
        ("Trips per day,,,\n,,,\n" + NAMED + "Source: our count,,,\n", NAMES),
        ("".join(f",,{line}\n" for line in NAMED.splitlines()), NAMES),
        (",Paint,Saw,Drill\nSaw,2,0,5\nDrill,0,1,0\nPaint,0,7,3\n", NAMES),
        (",Saw,Drill,Paint\n0,0,5,2\n1,1,0,0\n2,7,3,0\n", NAMES),
        (",30,10,20\n10,2,0,5\n20,0,1,0\n30,0,7,3\n", ["10", "20", "30"]),
        ("id,10,20,30\n10,,5,2\n20,1,,\n30,7,3,\n", ["10", "20", "30"]),
        (",=1+1,007,1e3\n=1+1,0,5,2\n007,1,0,0\n1e3,7,3,0\n", ODD_NAMES),
        (",'=1+1,'007,1e3\n=1+1,0,5,2\n007,1,0,0\n1e3,7,3,0\n", ODD_NAMES),
        (NAMED.replace("Saw", "Sci\u00e9", 1).replace("Saw", "Scie\u0301"), ["Sci\u00e9", *NAMES[1:]]),
        (NAMED.replace("Saw", '"Saw;\n big, old"'), ["Saw; big, old", *NAMES[1:]]),
    ],
)
def test_a_table_as_people_save_it(text, names):
    read = site(text)
    assert (read.instance, read.facilities) == (Instance(flows=FLOWS, distances=DISTANCES), names)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0;1,5\n-2;0", [1.5, -2]),
        ("0;1.234,5\n2.000;0", [1234.5, 2000]),
        ("0;0,125\n1,234;0", [0.125, 1.234]),
        ("0;1\u202f234\n1e3;0", [1234, 1000]),
        ('0,"1,234.5"\n2,0', [1234.5, 2]),
        ("0,1.234\n2,0", [1.234, 2]),
    ],
)
def test_decimal_marks(text, values):
    flows = site(text).instance.flows[0]
    assert [flows[0, 1], flows[1, 0]] == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("just words\n", "holds no table"),
        (b"\x81\xdc\x9d" + NAMED.encode(), "is not text in UTF-8"),
        (NAMED.replace("7", "n/a"), "cell B4 holds 'n/a'"),
        (NAMED.replace("7", "=B3*7"), "cell B4 holds '=B3"),
        ("NaN,4,9\n4,0,6\n9,6,0", "cell A1 holds 'NaN'"),
        ("0;1,5\n25\0;0", "cell A2 holds '25"),
        (BARE.replace("5", "S"), "cell B1 holds 'S'"),
        (BARE.replace("3", "inf"), "cell B3 holds 'inf'"),
        ("0;1,234\n2;0", "cell B1 holds '1,234', which could have decimals or thousands"),
        ("0;1.234\n2;0", "could have decimals or thousands"),
        ("0;1,5\n2.5;0", "cell B1 holds '1,5' but cell A2 holds '2.5'"),
        (",1,2,3\n1,,5,2\n2,1,,0\n3,7,3,\n", "could be names or entries; in cell A1"),
        (",5,2\n,,3\n,,\n", "cell B2 is empty, so the matrix could start at another cell"),
        (
            NAMED.replace("\nDrill", "\nDril"),
            "'Dril' is in the rows but not in the columns; did you mean 'Drill'",
        ),
        (NAMED.replace("Paint", "Saw"), "cell D1 repeats the column name 'Saw'"),
        (NAMED.replace("\nDrill", "\n"), "cell A3 is empty, but must name its row"),
        (NAMED.replace("1,0,0", "1,0"), "row 3 has 2 entries, but others have 3"),
        (BARE.replace("1,0,0", "1,0,0,5"), "row 2 has 4 entries, but others have 3"),
        (NAMED.rpartition("Paint,7")[0], "'Paint' is in the columns but not in the rows"),
        ("0,5,2\n1,0,0\n", "2 rows and 3 columns"),
        (",a,b,All\na,0,5,5\nb,1,0,1\nAll,1,5,6", "cell D4 hold totals"),
        (",a,b,Total\na,0,5,5\nb,1,0,1\nTotal,1,5,", "hold totals"),
        ("0,1,1,1\n" * 4, "4 facilities, but d.csv has only 3 locations"),
        pytest.param("0,1\n" * 3000, "past the limit of 2048", id="long"),
    ],
)
def test_a_bad_or_ambiguous_table_is_named_with_the_cause(text, message):
    with pytest.raises(UserError, match=rf"f0\.csv.*{message}"):
        site(text)


@pytest.mark.parametrize(
    "text",
    [
        ",a,b,c\na,,4,9\nb,,,6\nc,,,",
        ",a,b,c\na\nb,4\nc,9,6",
        "0\n4,0\n9,6,0",
        "0,4,9\n,0,6\n,,0",
        ",c,a,b\na,9,,4\nb,6,,\nc,,,",
    ],
)
def test_one_triangle_of_distances_is_mirrored(text):
    assert site(BARE, distances=text).instance.distances.tolist() == DISTANCES.tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,4,9\n4,0,\n9,6,0", "cell C2 is empty"),
        ("0,4,9\n,0,\n,,0", "cell C2 is empty"),
        ("0,4,9\n0,0,6\n0,0,0", "one triangle holds only zeros"),
    ],
)
def test_a_missing_distance_is_never_zero(text, message):
    with pytest.raises(UserError, match=rf"d\.csv: {message}"):
        site(BARE, distances=text)


def test_one_triangle_of_flows_counts_once_unless_the_direction_matters():
    read = site("0,5,2\n,0,3\n,,0")
    assert read.instance.flows.tolist() == [[[0, 5, 2], [0, 0, 3], [0, 0, 0]]]
    assert "counted once" in read.notes[0]
    with pytest.raises(UserError, match="distances differ by direction"):
        site("0,5,2\n,0,3\n,,0", distances="0,4,9\n5,0,6\n9,6,0")


def test_files_are_matched_by_name():
    shuffled = ",Paint,Saw,Drill\nPaint,0,7,3\nSaw,2,0,5\nDrill,0,1,0\n"
    read = site(NAMED, shuffled, distances=",Paint,Drill,Saw\nPaint,0,6,9\nDrill,6,0,4\nSaw,9,4,0")
    assert read.instance == Instance(flows=[FLOWS, FLOWS], distances=DISTANCES)
    assert (read.locations, read.objectives) == (NAMES, ["cost f0", "cost f1"])
    for flows, message in [
        ((NAMED, BARE), "only one of f0.csv and f1.csv names"),
        ((NAMED, NAMED.replace("Saw", "Saws")), "'Saw' is in f0.csv but not in f1.csv"),
        ((BARE, "0,1\n1,0"), "3 facilities, but f1.csv has 2"),
        ((BARE,) * 17, "between 1 and 16"),
    ]:
        with pytest.raises(UserError, match=message):
            site(*flows)


def test_spare_locations_get_no_flow_and_no_row():
    read = site(",a,b\na,0,5\nb,1,0")
    assert read.instance.flows.tolist() == [[[0, 5, 0], [1, 0, 0], [0, 0, 0]]]
    assert read.layout(np.array([2, 0, 1])) == {"a": "3", "b": "1"}


def test_sheets_are_chosen_by_name_and_never_guessed():
    with pd.ExcelWriter("plant.xlsx") as writer:
        pd.DataFrame(FLOWS, ["007", 7, 1.5], ["007", 7, 1.5]).to_excel(writer, sheet_name="Flows", startrow=2)
        pd.DataFrame(DISTANCES).to_excel(writer, sheet_name="Hall 1", header=False, index=False)
    read = read_site(flows="plant.xlsx:flows", distances="plant.xlsx:Hall 1")
    assert (read.instance, read.facilities) == (
        Instance(flows=FLOWS, distances=DISTANCES),
        ["007", "7", "1.5"],
    )
    for source, message in [("plant.xlsx", "as in 'plant.xlsx:Flows'"), ("plant.xlsx:Flow", "mean 'Flows'")]:
        with pytest.raises(UserError, match=message):
            read_site(flows=source, distances="plant.xlsx:Hall 1")


def test_a_number_is_a_name_as_its_cell_shows_it():
    book = workbook(Notes=[["Counted in May"]], Flows=[["id", "007", "b"], [7, 0, 1.234], ["b", 1, 0]])
    book["Flows"]["A2"].number_format = "000"
    book.save("plant.xlsx")
    read = read_site(flows="plant.xlsx", distances="d.npy")
    assert (read.facilities, read.instance.flows[0, 0, 1]) == (["007", "b"], 1.234)
    assert "4, 9, ... on the edge are read as names" in site(",4,9\n4,0,6\n9,6,0").notes[0]


@pytest.mark.parametrize("stored", ["<v>6</v>", "<v>0</v>", "<v></v>"])
def test_a_formula_gives_its_stored_result_if_it_was_calculated(stored):
    workbook(Flows=[[0, "=2*3"], [1, 0]])
    edit_workbook(r"<v ?/>|<v></v>", stored)
    if "6" in stored:
        assert read_site(flows="saved.xlsx", distances="d.npy").instance.flows[0, 0, 1] == 6
    else:
        with pytest.raises(UserError, match="cell B1 holds a formula"):
            read_site(flows="saved.xlsx", distances="d.npy")


@pytest.mark.parametrize("value", ["#DIV/0!", datetime.date(2024, 1, 2), True])
def test_a_cell_of_another_type_is_named(value):
    workbook(Flows=[[0, 1, 1], [1, 0, value], [1, 1, 0]])
    with pytest.raises(UserError, match=r"plant\.xlsx: cell C2 holds"):
        read_site(flows="plant.xlsx", distances="d.npy")


def test_a_damaged_row_number_does_not_hang():
    workbook(Flows=[[0, 1], [1, 0]])
    edit_workbook('<row r="2"', '<row r="99999999999"')
    with pytest.raises(UserError, match="more rows than xlsx allows"):
        read_site(flows="saved.xlsx", distances="d.npy")


def test_npy_files():
    np.save("d.npy", DISTANCES.astype(np.float32))
    np.save("f.npy", np.stack([FLOWS, FLOWS.T]))
    assert read_site(flows="f.npy", distances="d.npy").instance == Instance(
        flows=[FLOWS, FLOWS.T], distances=DISTANCES
    )
    for array, message in [
        (FLOWS.astype(object), "not a readable .npy file"),
        (FLOWS[:2], "square"),
        (np.where(FLOWS == 3, np.nan, FLOWS), r"entry \[2, 1\] is nan"),
    ]:
        np.save("f.npy", array)
        with pytest.raises(UserError, match=message):
            read_site(flows="f.npy", distances="d.npy")


@pytest.mark.parametrize("name", ["f.xlsx", "f.npy", "f.xls"])
def test_a_file_that_is_not_what_its_suffix_says(name):
    Path(name).write_text(BARE)
    with pytest.raises(UserError, match=name):
        read_site(flows=name, distances=name)


def test_names_are_written_as_text():
    named = Site(Instance(flows=FLOWS, distances=DISTANCES), ODD_NAMES, ["12", "@h\u00e4ll", "1-2"], ["cost"])
    for path in (Path("out.xlsx"), Path("out.csv")):
        write_result(path, named, np.array([[1, 2, 0]]), np.array([[80]]), {"seed": 3})
    book = openpyxl.load_workbook("out.xlsx")
    assert list(book["layout"].values) == [
        ("facility", "location"),
        ("=1+1", "@h\u00e4ll"),
        ("007", "1-2"),
        ("1e3", "12"),
    ]
    assert {cell.data_type for row in book["layout"] for cell in row} == {"s"}
    assert (book["costs"]["B2"].value, book["run"]["B1"].value) == (80, 3)
    assert list(csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines()))[1:] == [
        ["'=1+1", "'@h\u00e4ll"],
        ["'007", "'1-2"],
        ["'1e3", "12"],
    ]


@pytest.mark.parametrize(("m", "panels"), [(2, 1), (3, 3), (5, 1)])
def test_the_plot_shows_every_solution(m, panels):
    costs = np.arange(4 * m).reshape(4, m)
    figure = front_figure(costs, [f"$\\broken{{{k}$" for k in range(m)])
    figure.draw_without_rendering()
    assert len(figure.axes) == panels
    if m <= 3:
        assert figure.axes[-1].collections[0].get_offsets().tolist() == costs[:, -2:].tolist()
    else:
        assert len(figure.axes[0].lines) == 4
