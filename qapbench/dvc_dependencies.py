"""Checking that dvc.yaml depends on the user's files that a stage reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pydantic

from qapbench.errors import UserError
from qapbench.files import read_yaml


class _Stage(pydantic.BaseModel):
    deps: list[Any] = []


class _Pipeline(pydantic.BaseModel):
    stages: dict[str, _Stage] = {}


def check_dvc_dependencies(root: Path, files: Sequence[Path], directory: str) -> None:
    """Require each stage that depends on `directory` to depend on `files` too, both relative to `root`."""
    if not files or not (root / "dvc.yaml").is_file():
        return
    for name, stage in read_yaml(root / "dvc.yaml", _Pipeline).stages.items():
        watched = {Path(str(dependency)) for dependency in stage.deps}
        for file in files if Path(directory) in watched else []:
            if not watched & {file, *file.parents}:
                raise UserError(
                    f"DVC would not notice a change in {file}; move it under {directory}/, "
                    f"or add {file.parts[0]} to the deps of the stage {name} in dvc.yaml"
                )
