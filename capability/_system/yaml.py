"""YAML read as JSON data: dates, `no` and `12:30` stay text, as in YAML 1.2."""

import re
from typing import Any, ClassVar

import yaml

from capability._model import limits, numbers, traversal
from capability._model.errors import CapabilityError

_LEVELS = 2 * limits.NESTING_LEVELS  # with room for the document that a value is in
_REPEATED_VALUES = 10_000_000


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
            return numbers.worded_real(node.value)
        word = node.value
        return numbers.worded(int(word, 16) if word.startswith("0x") else numbers.integer(word), word)
    except (ValueError, ArithmeticError, TypeError, AttributeError):
        raise yaml.MarkedYAMLError(problem="a number can't be read", problem_mark=node.start_mark) from None


_Loader.add_constructor("tag:yaml.org,2002:int", _number)
_Loader.add_constructor("tag:yaml.org,2002:float", _number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def _check_size(data: str | bytes, origin: str) -> None:
    """libyaml overflows the stack on deep nesting, and a few aliases can stand for a vast or an endless value."""
    sizes: dict[str | None, tuple[int, int]] = {}  # each anchor's count of values, and its depth
    within: list[list[Any]] = [[None, 0, 0]]  # the anchor, count and depth so far of each open collection
    for event in yaml.parse(data, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            within.append([event.anchor, 1, 0])
            size = (0, 0)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count, depth = within.pop()
            size = sizes[anchor] = (count, depth + 1)
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _, _ in within):
                raise CapabilityError("TOO_DEEP", f"One of the aliases in {origin} is inside what it names.")
            size = sizes.get(event.anchor, (1, 0))
        else:
            size = (1, 0)
        top = within[-1]
        top[1], top[2] = top[1] + size[0], max(top[2], size[1])
        if len(within) + size[1] > _LEVELS:
            raise traversal.too_deep(origin)
        if top[1] > len(data) + _REPEATED_VALUES:
            raise CapabilityError("TOO_LARGE", f"The aliases in {origin} repeat more than {_REPEATED_VALUES:,} values.")


def parse_yaml(data: str | bytes, origin: str) -> Any:
    """Read one YAML document. Raises INVALID_YAML, naming `origin` and the place."""
    try:
        _check_size(data, origin)
        return yaml.load(data, _Loader)
    except (ValueError, KeyError, TypeError):  # from a constructor, or from encoding the text
        cause = f"{origin} is not valid YAML: a value does not fit its tag, or is not valid Unicode."
        raise CapabilityError("INVALID_YAML", cause) from None
    except (yaml.YAMLError, RecursionError) as error:
        place = " ".join(re.sub(r'in "<\w+ string>", ', "at ", str(error)).split())
        raise CapabilityError("INVALID_YAML", f"{origin} is not valid YAML: {place}.") from None
