"""Rejection of YAML values that pydantic would silently convert to another number than the user meant."""

import re
from collections.abc import Mapping
from typing import Any

import pydantic

from qapbench.errors import UserError

_THOUSANDS_PATTERN = re.compile(
    r"\s*[-+]?[1-9]\d{0,2}\.000\s*"
)  # other digits after the point fail as an int


class _AmbiguousFloat(float):
    """A number written like `5.000`, which is five thousand in many locales."""


def parse_yaml(source: bytes) -> Any:
    """Parse YAML 1.2 with DVC's parser, and mark the numbers that `check_numbers` rejects as integers."""
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import SafeConstructor

    class Constructor(SafeConstructor):
        def construct_marked_float(self, node: Any) -> float:
            value = self.construct_yaml_float(node)
            return _AmbiguousFloat(value) if _THOUSANDS_PATTERN.fullmatch(node.value) else value

    Constructor.add_constructor("tag:yaml.org,2002:float", Constructor.construct_marked_float)
    parser = YAML(typ="safe", pure=True)
    parser.Constructor = Constructor
    return parser.load(source)


def check_numbers(raw: Any, validated: Any, keys: tuple[Any, ...] = ()) -> None:
    """Compare input with its validated form, recursively.

    Raises:
        UserError: A boolean became a number, or a number like `5.000` became an integer. It names the key.
    """
    if isinstance(validated, pydantic.BaseModel):
        validated = dict(validated)
    key_path = ".".join(map(str, keys))
    if isinstance(raw, Mapping) and isinstance(validated, Mapping):
        for key in (key for key in raw if key in validated):
            check_numbers(raw[key], validated[key], (*keys, key))
    elif isinstance(raw, list) and isinstance(validated, list | tuple):
        for index, (raw_item, validated_item) in enumerate(zip(raw, validated, strict=True)):
            check_numbers(raw_item, validated_item, (*keys, index))
    elif isinstance(raw, bool) and type(validated) in (int, float):
        raise UserError(f"{key_path}: expected a number, not {str(raw).lower()}")
    elif type(validated) is int and (
        isinstance(raw, _AmbiguousFloat) or (isinstance(raw, str) and _THOUSANDS_PATTERN.fullmatch(raw))
    ):
        raise UserError(f"{key_path}: {validated}.000 is ambiguous; write {validated} or {validated}000")
