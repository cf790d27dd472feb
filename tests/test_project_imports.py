import pytest

from qapbench.errors import UserError
from qapbench.project_imports import find_imported_modules

FILES = {
    "app/sibling.py": "import transitive",
    "app/transitive.py": "import sibling, main",
    "app/random.py": "",
    "app/unused.py": "",
    "app/package/__init__.py": "",
    "app/package/first.py": "from . import second\nfrom .nested.third import x",
    "app/package/second.py": "",
    "app/package/nested/third.py": "from ..second import y",
    "app/package/private.py": "",
    "library/shared.py": "",
    "sibling.py": "import library.shared",
}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import numpy, random\nKEY = 'unused'\nfrom . import unused", []),
        ("def f():\n    from sibling import x", ["sibling.py", "transitive.py"]),
        ("import importlib\nimportlib.import_module('unused')", ["unused.py"]),
        ("from library import shared", ["library/shared.py"]),
        ("from package import *", ["package/__init__.py"]),
        (
            "import package.first",
            ["package/__init__.py", "package/first.py", "package/nested/third.py", "package/second.py"],
        ),
    ],
)
def test_find_imported_modules_returns_only_imported_files(tmp_path, source, expected):
    for name, content in {**FILES, "app/main.py": source}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert list(find_imported_modules(tmp_path / "app/main.py", [tmp_path])) == expected


def test_find_imported_modules_names_module_with_syntax_error(tmp_path):
    (tmp_path / "main.py").write_text("import broken")
    (tmp_path / "broken.py").write_text("def")
    with pytest.raises(UserError, match=r"broken\.py: SyntaxError"):
        find_imported_modules(tmp_path / "main.py")
