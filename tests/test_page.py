"""The leaderboard's page: its figures' geometry, and the page itself in a real browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
import synthetic
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from qapbench.dataset.publish import publish
from qapbench.scoring import page_figures as figures
from qapbench.scoring.board import ranking
from qapbench.scoring.entry import score_all
from qapbench.scoring.isolation import Limits
from qapbench.scoring.page import write_board
from qapbench.scoring.submissions import Store

MARKUP = "</title></svg><script>document.title='run'</script><img src=x.png>\" onfocus='x' &amp; {{7*7}}"
SELECTOR = f"""'''{MARKUP.replace("'", "`")}'''

class Selector:
    def fit(self, features, performance):
        self.solvers = list(performance)

    def predict(self, features):
        return [self.solvers[int(n) // 20 % len(self.solvers)] for n in features["n"]]
"""
LONG_NAME = "by_size" * 12
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A board on which an instance, a family, a solver and a description are made of markup."""
    folder = tmp_path_factory.mktemp("page")
    synthetic.checkout(folder, scenarios=["mqap-extrapolate", "qap"], instances=2)
    measured = {track: synthetic.measured(track) for track in ("mqap", "qap")}
    qap = measured["qap"]
    qap.entries[2].name = qap.entries[2].family = MARKUP
    qap.runs["solver"] = qap.runs["solver"].replace("bma", "<b>bma")
    qap.solvers["<b>bma"] = qap.solvers.pop("bma")
    publish(folder, measured)
    (folder / "leaderboard/submissions").mkdir(parents=True)
    (folder / f"leaderboard/submissions/{LONG_NAME}.py").write_text(SELECTOR)
    assert not score_all(Store(folder), Limits(300, 8192))
    return folder


@pytest.fixture(scope="module")
def rows(root):
    return [row for row in ranking(Store(root)) if row["scenario"] == "qap"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def visit(browser, root):
    """Opens the page. Whatever a test then does, it must ask for no other file and log no error."""
    address, events = (root / "leaderboard/index.html").as_uri(), []

    def visit(**options):
        page = browser.new_page(offline=True, **options)
        page.on("request", lambda request: request.url == address or events.append(request.url))
        for kind in ("console", "pageerror"):
            page.on(kind, lambda event: events.append(str(event)))
        page.goto(address)
        return page

    yield visit
    for context in browser.contexts:
        context.close()
    assert not events


def order(page, table="ranking"):
    return page.locator(f"#qap .{table} tbody bdi").all_text_contents()


def test_the_table_shows_ranks_ties_and_intervals_even_without_scripts(visit, rows):
    page = visit(java_script_enabled=False)
    assert order(page) == order(page, "families") == [row["selector"] for row in rows]
    for row, line in zip(rows, page.locator("#qap .ranking tbody tr").all(), strict=True):
        hvrd = "{:.3g} [{:.3g}, {:.3g}]".format(row["hvrd"], *row["hvrd_interval"])
        expected = [str(row["rank"] or ""), str(row["tie_group"] or ""), hvrd]
        assert line.locator("td").all_text_contents()[:3] == expected
        assert (line.get_attribute("class") == "lead") == (row["tie_group"] == 1)


def test_the_keyboard_sorts_by_value_best_first_and_leaves_empty_cells_last(visit, rows):
    page, table = visit(), "#qap .ranking"
    known = [row for row in rows if row["recommendation_accuracy"] is not None]
    page.locator(f"{table} button", has_text="hvrd").focus()
    page.keyboard.press("Tab")
    for key, direction in [("Enter", "descending"), ("Space", "ascending")]:
        page.keyboard.press(key)
        ordered = sorted(known, key=lambda row: row["recommendation_accuracy"], reverse=key == "Enter")
        assert order(page) == [*(row["selector"] for row in ordered), "ceiling"]
        assert page.locator(f"{table} [aria-sort]").all_text_contents() == ["accuracy"]
        assert page.locator(f"{table} [aria-sort]").get_attribute("aria-sort") == direction
    for heading, key in [
        ("gap closed", lambda row: -row["gap_closed"]),
        ("rank", lambda row: row["rank"] or 99),
    ]:
        page.locator(f"{table} button", has_text=heading).click()
        assert order(page) == [row["selector"] for row in sorted(rows, key=key)]
    page.locator(f"{table} button", has_text="selector").click()
    assert order(page) == sorted(order(page))
    page.locator("#qap summary").click()
    page.locator("#qap .families button").nth(1).click()
    by_family = sorted(rows, key=lambda row: row["families"][0]["hvrd"])
    assert order(page, "families") == [row["selector"] for row in by_family]


def test_names_and_descriptions_stay_text(visit, root):
    page = visit()
    assert page.title() == "qapbench leaderboard"
    assert page.locator("img, b, [onfocus]").count() == 0
    assert page.locator("script").count() == 1
    assert MARKUP.replace("'", "`") in page.locator("#qap .name small").all_text_contents()
    assert f"{MARKUP} (1)" in page.locator("#qap .families thead th").all_text_contents()
    assert any(hint.startswith(MARKUP) for hint in page.locator("#qap use title").all_text_contents())
    assert "<b>bma" in page.locator("#qap .legend li").all_text_contents()
    text = (root / "leaderboard/README.md").read_text()
    assert text.count("<script") == text.count(r"\<script") > 0


def test_the_map_marks_every_instance_like_its_best_solver_in_the_legend(visit):
    figure = visit().locator("#qap figure", has_text="instance space")
    looks = """marks => marks.map(mark => [
        (mark.closest("li") ?? mark).textContent, getComputedStyle(mark).fill + mark.href.baseVal])"""
    legend = {text.split()[0]: look for text, look in figure.locator("li use").evaluate_all(looks)}
    marks = dict(figure.locator("[role=img] use").evaluate_all(looks))
    assert (len(marks), len(set(legend.values()))) == (24, 5)
    for entry in synthetic.measured("qap").entries[3:]:
        winner = synthetic.winner("qap", entry.n).replace("bma", "<b>bma")
        assert marks[f"{entry.name}: {winner}"] == legend[winner]
    assert marks["qap0001: rots, bls, mmas, <b>bma"] == legend["tie"]


@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_and_the_score_fit_the_screen(visit, width):
    page = visit(viewport={"width": width, "height": 800})
    page.locator("#qap summary").click()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    for part in page.locator("[role=img], .ranking [aria-sort]").all():
        box = part.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= width


def test_the_same_results_give_the_same_bytes(root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "copy", ignore=shutil.ignore_patterns("index.html", "README.md"))
    write_board(Store(copy))
    for name in ("leaderboard/index.html", "leaderboard/README.md"):
        assert (copy / name).read_bytes() == (root / name).read_bytes()


amounts = st.just(0) | st.floats(1e-12, 1e9)


@given(st.lists(st.tuples(amounts, amounts), min_size=1, max_size=40))
def test_marks_keep_their_order_inside_the_frame_and_labels_stay_apart(points):
    rows = [{"selector": "s", "kind": "fixed", "mean_feature_cost": x, "hvrd": y} for x, y in points]
    figure = figures.score_against_cost(rows, "moves")
    values, pixels = np.array(points), np.array([mark[:2] for mark in figure.marks])
    assert ((pixels > [figures.LEFT, figures.TOP]) & (pixels < [figure.right, figures.BOTTOM])).all()
    for column, (axis, sign) in enumerate([(figure.x, 1), (figure.y, -1)]):
        assert (sign * np.diff(pixels[values[:, column].argsort(), column]) >= 0).all()
        assert 1 <= len(axis.ticks) <= 6
    heights = [height for height, _ in figure.labels]
    assert figures.TOP <= heights[0] <= heights[-1] <= figures.BOTTOM
    assert (np.diff(heights) > 12).all()


def test_a_curve_passes_through_the_ticks_of_its_values():
    figure = figures.anytime(pd.DataFrame({"a": [0.1, 0.001, 0]}, index=[10, 1000, 10**5]), "moves")
    across, up = ({text: pixel for pixel, text in axis.ticks} for axis in (figure.x, figure.y))
    expected = [[across[x], up[y]] for x, y in [("10", "0.1"), ("1k", "0.001"), ("100k", "0")]]
    assert figure.lines == [(0, expected)]
    assert across["1k"] == (across["10"] + across["100k"]) / 2


def test_the_map_follows_ranks_and_survives_features_that_say_nothing():
    performance = pd.DataFrame({"a": [0, 1, 1], "b": [1, 0, 1]})
    features = pd.DataFrame({"big": [1, 1e50, 5], "falls": [3, 1, 2], "same": 1, "never": np.nan})
    figure = figures.instance_map("xyz", features, performance)
    marks = {mark.title: mark for mark in figure.marks}
    assert marks["z: a, b"].x == (marks["x: a"].x + marks["y: b"].x) / 2 > marks["x: a"].x
    assert (figure.x.title, figure.y.title) == ("PC1, 100%: +big -falls", "no further variation")
    assert len({mark[:2] for mark in figures.instance_map("xyz", features[[]], performance).marks}) == 1
