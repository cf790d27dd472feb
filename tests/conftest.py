import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from qapbench.formats import read_instance

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]
SLOW_FILES = (
    "test_published_runs",
    "test_faults",
    "test_wheel",
    "test_solvers",
    "test_submit",
    "test_thesis",
)


def pytest_collection_modifyitems(items):
    """Slow files go first, so that no core is left to finish one alone."""
    items.sort(key=lambda item: item.path.stem not in SLOW_FILES)


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party reference material, which cannot be part of this repository."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference material in ../shared")
    return folder


@pytest.fixture(scope="session")
def public(shared):
    """Reads a public QAP instance by name."""
    return lambda name: read_instance(next((shared / "mirror").glob(f"*/*/*/ProblemData/*/{name}.dat")))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps downloads and compiled programs out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QAPBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def made_up(tmp_path_factory):
    import synthetic

    root = tmp_path_factory.mktemp("made-up")
    synthetic.checkout(root, scenarios=["mqap-extrapolate", "qap"])  # one fold and three
    return root


@pytest.fixture
def checkout(made_up, tmp_path, monkeypatch):
    """The working folder: a made-up dataset with an empty leaderboard."""
    root = shutil.copytree(made_up, tmp_path / "checkout")
    monkeypatch.chdir(root)
    return root
