"""`qapbench generate --to` and existing files."""

import pytest
from boards import run

from qapbench import UserError, read_instance


def test_generate_overwrites_only_with_replace(tmp_path):
    path = tmp_path / "hall.dat"
    path.write_text("mine")
    arguments = ["generate", "grid", "--n", "6", "--to", str(path)]
    with pytest.raises(UserError, match=r"hall\.dat exists with other content"):
        run(*arguments)
    assert path.read_text() == "mine"
    run(*arguments, "--replace")
    run(*arguments)
    assert read_instance(path).n == 6
