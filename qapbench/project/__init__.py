"""`qapbench init`: a small DVC project of the user's own."""

import shutil
from pathlib import Path

import yaml
from dulwich import porcelain

from qapbench.errors import UserError
from qapbench.shipped import SHIPPED

_TEMPLATE = Path(__file__).parent / "template"
_COPIED = (
    ".dvc/plots/scores.json",
    ".dvcignore",
    ".gitattributes",
    "my_selector.py",
    "instances/*.csv",
    "solvers/annealing.py",
)
_VERSION = "build/version.txt"
_CACHED_OUTPUTS = ("measurements", "dataset")  # in DVC's cache and remote; the other outputs are in git
_HIDDEN = {
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n"
    "[plots]\n    out_dir = build/plots\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".gitignore": "__pycache__/\n*.partial\n/build/\n" + "".join(f"/{name}\n" for name in _CACHED_OUTPUTS),
}


def init(folder: Path, selectors: list[str]) -> list[Path]:
    """Create a git repository with a project whose board has the built-in `selectors`. Returns the files."""
    if folder.exists() and not (folder.is_dir() and all(path.name == ".git" for path in folder.iterdir())):
        raise UserError(f"{folder} is not an empty folder; name a new one")
    patterns = [*_COPIED, *(f"leaderboard/submissions/{name}.py" for name in selectors)]
    files = {path.relative_to(SHIPPED): path for pattern in patterns for path in SHIPPED.glob(pattern)}
    files |= {path.relative_to(_TEMPLATE): path for path in _TEMPLATE.rglob("*.*")}
    texts = {Path(name): text for name, text in (_HIDDEN | {"dvc.yaml": _pipeline()}).items()}
    for name in (names := sorted([*files, *texts])):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name in files:
            shutil.copyfile(files[name], folder / name)
        else:
            (folder / name).write_text(texts[name])
    if not (folder / ".git").exists():
        porcelain.init(str(folder)).close()
    return [folder / name for name in names]


def _pipeline() -> str:
    """The repository's stages, which depend on the installed release in place of its source files."""
    pipeline = yaml.safe_load((SHIPPED / "dvc.yaml").read_bytes())
    stages = pipeline["stages"]
    for stage in stages.values():
        stage["deps"] = [_VERSION, *(path for path in stage["deps"] if path != "qapbench")]
        for output in stage.get("outs", []):
            for path in output.keys() & _CACHED_OUTPUTS:
                # Without `persist`, DVC would delete the output before the stage, or restore an older one.
                output[path] = {"cache": True, "persist": True}
    stages["study"]["outs"] = [out for out in stages["study"]["outs"] if "docs/reproduction.md" not in out]
    first = {
        "cmd": f"mkdir -p build && qapbench --version > {_VERSION}",
        "always_changed": True,
        "outs": [{_VERSION: {"cache": False}}],
    }
    return yaml.safe_dump(pipeline | {"stages": {"version": first, **stages}}, sort_keys=False)
