"""YAML read as JSON data: dates, `no` and `12:30` stay text, as in YAML 1.2."""

import re
from typing import Any, ClassVar

import yaml

from capability._model import numbers
from capability._model.errors import CapabilityError


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="a key must be text", problem_mark=key.start_mark)
            if key.value in seen and key.value != "<<":
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} appears twice", problem_mark=key.start_mark)
            seen.add(key.value)
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


for _tag, _pattern, _starts in [
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", list("tTfF")),
    ("int", r"[-+]?(0|[1-9][0-9]*)|0x[0-9a-fA-F]+", list("-+0123456789")),
    ("float", r"[-+]?(\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?", list("-+.0123456789")),
    ("merge", r"<<", ["<"]),
]:
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), _starts)


def _number(loader: _Loader, node: yaml.ScalarNode) -> Any:
    try:
        if node.tag.endswith("float"):
            return numbers.real(node.value)
        return int(node.value, 16) if node.value.startswith("0x") else numbers.integer(node.value)
    except (ValueError, ArithmeticError, TypeError, AttributeError):
        raise yaml.MarkedYAMLError(problem="a number can't be read", problem_mark=node.start_mark) from None


_Loader.add_constructor("tag:yaml.org,2002:int", _number)
_Loader.add_constructor("tag:yaml.org,2002:float", _number)


def parse_yaml(data: str | bytes, origin: str) -> Any:
    """Read one YAML document. Raises INVALID_YAML, naming `origin` and the place."""
    try:
        return yaml.load(data, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        place = " ".join(re.sub(r'in "<\w+ string>", ', "at ", str(error)).split())
        raise CapabilityError("INVALID_YAML", f"{origin} is not valid YAML: {place}.") from None
