"""What only a running package can tell: an object's members, and the options that a function really reads."""

import contextlib
import enum
import inspect
import itertools
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

_KINDS = {
    inspect.Parameter.POSITIONAL_ONLY: "positional",
    inspect.Parameter.POSITIONAL_OR_KEYWORD: "either",
    inspect.Parameter.KEYWORD_ONLY: "keyword",
    inspect.Parameter.VAR_POSITIONAL: "varargs",
    inspect.Parameter.VAR_KEYWORD: "varkeywords",
}
_MEMBERS = 600
_WORDS = 150
_REACHED = 40


def members(value: Any) -> list[dict[str, Any]]:
    """The public attributes and methods of an object or module, found without running its properties."""
    names: list[str] = []
    with contextlib.suppress(Exception):
        names = [name for name in dir(value) if name.isidentifier() and (name[0] != "_" or name == "_asdict")]
    found = []
    for name in names[:_MEMBERS]:
        with contextlib.suppress(Exception):
            found += _member(value, name)
    return found


def _member(owner: Any, name: str) -> list[dict[str, Any]]:
    static = inspect.getattr_static(owner, name, None)
    if isinstance(static, ModuleType):
        return []
    if not callable(static) and not isinstance(static, classmethod | staticmethod):
        doc = _doc(static, 300) if hasattr(type(static), "__get__") else ""
        return [{"name": name, "kind": "property", "doc": doc}]
    method = getattr(owner, name)
    kind = "class" if isinstance(method, type) else "method"
    return [{"name": name, "kind": kind, "doc": _doc(method, 300), "parameters": _parameters(method)}]


def options(target: Any) -> dict[str, Any]:
    """A callable's parameters, those that it passes on through `**kwargs`, and the words that its code knows."""
    reached = list(itertools.islice(_reach(target), _REACHED))
    own = _parameters(target)
    hidden: dict[str, dict[str, Any]] = {}
    if own is None or any(parameter["kind"] == "varkeywords" for parameter in own):
        for other in reached:
            for parameter in _settings(other):
                hidden.setdefault(parameter["name"], parameter | {"kind": "keyword"})
    for parameter in own or ():
        hidden.pop(parameter["name"], None)
    words = dict.fromkeys(word for other in reached for word in _words(other) if len(word) <= 24 and word.isprintable())
    return {"parameters": [*(own or ()), *hidden.values()], "words": list(words)[:_WORDS], "doc": _doc(target, 6000)}


def _doc(target: Any, chars: int) -> str:
    doc = getattr(target, "__doc__", None)
    return doc.strip()[:chars].encode(errors="replace").decode() if isinstance(doc, str) else ""


def _parameters(target: Any) -> list[dict[str, Any]] | None:
    try:
        signature = inspect.signature(target)
    except (TypeError, ValueError):
        return None
    scope = vars(sys.modules.get(getattr(target, "__module__", None) or "", sys))
    return [_parameter(p.name, _KINDS[p.kind], p.default, p.annotation, scope) for p in signature.parameters.values()]


def _parameter(name: str, kind: str, default: Any, annotation: Any, scope: dict[str, Any]) -> dict[str, Any]:
    parameter: dict[str, Any] = {"name": name, "kind": kind}
    if default is not inspect.Parameter.empty:
        parameter["default"] = ascii(default)[:80] if isinstance(default, str | int | float | None) else "..."
    if annotation is not inspect.Parameter.empty:
        parameter["annotation"] = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    if isinstance(annotation, str):
        types = [scope.get(word.strip(" '\"")) for word in annotation.replace("[", "|").replace("]", "|").split("|")]
    else:
        types = [annotation]
    types += [inner for _ in range(2) for outer in types for inner in _arguments(outer)]
    types += [inner for outer in types for inner in _arguments(outer)]
    parameter["choices"] = list(dict.fromkeys(t for t in types if type(t) in (str, int)))[:_WORDS]
    for family in (type(default), *types):
        if isinstance(family, type) and issubclass(family, enum.Enum):
            module, path = _public_name(family)
            parameter["constants"] = [{"module": module, "path": f"{path}.{member}"} for member in family.__members__]
            break
    return parameter


def _arguments(annotation: Any) -> tuple[Any, ...]:
    arguments = getattr(annotation, "__args__", ())
    return arguments if isinstance(arguments, tuple) else ()


def _public_name(family: type) -> tuple[str, str]:
    """The shortest module that exports a class."""
    parts = family.__module__.split(".")
    for end in range(1, len(parts)):
        module = ".".join(parts[:end])
        if vars(sys.modules.get(module, sys)).get(family.__name__) is family:
            return module, family.__name__
    return family.__module__, family.__qualname__


def _reach(target: Any) -> Iterator[Any]:
    """A callable, then the functions and classes of its own package that it names, nearest first."""
    package = (getattr(target, "__module__", None) or "").partition(".")[0]
    level, seen = [getattr(target, "__func__", target)], set()
    for _ in range(4):
        following = []
        for found in level:
            if id(found) not in seen and (getattr(found, "__module__", None) or "").partition(".")[0] == package:
                seen.add(id(found))
                yield found
                following += [other for other in _named(found) if isinstance(other, FunctionType | type)]
        level = following


def _named(found: Any) -> list[Any]:
    """The objects that a function's code or a class's construction refers to."""
    if isinstance(found, type):
        nested = [member for owner in found.__mro__ for member in vars(owner).values() if isinstance(member, type)]
        return [*(vars(owner).get("__init__") for owner in found.__mro__), *nested]
    if not isinstance(found, FunctionType):
        return []
    named = [found.__globals__.get(name) for name in found.__code__.co_names]
    modules = [other for other in named if isinstance(other, ModuleType)]
    named += [vars(module).get(name) for module in modules for name in found.__code__.co_names]
    return [getattr(found, "__wrapped__", None), *(found.__defaults__ or ()), *named]


def _settings(found: Any) -> list[dict[str, Any]]:
    """What might be set by keyword: optional parameters, class attributes, defaults, and looked-up keys."""
    settings = [p for p in _parameters(found) or () if "default" in p]
    tables = [vars(found)] if isinstance(found, type) else [t for t in _named(found) if isinstance(t, dict)]
    for table in tables:
        for name, default in itertools.islice(table.items(), _REACHED):
            is_option = isinstance(name, str) and name.isidentifier() and name.islower() and name[0] != "_"
            if is_option and isinstance(default, str | int | float | None):
                settings.append(_parameter(name, "keyword", default, inspect.Parameter.empty, {}))
    if isinstance(found, FunctionType) and {"get", "pop", "setdefault"} & set(found.__code__.co_names):
        keys = [key for key in _constants(found.__code__) if type(key) is str and key.isidentifier() and key.islower()]
        settings += [_parameter(key, "keyword", None, inspect.Parameter.empty, {}) for key in keys[:_REACHED]]
    return settings


def _words(found: Any) -> Iterator[str]:
    """Short strings that a function compares with or looks up, and its module's named strings."""
    if not isinstance(found, FunctionType):
        return
    for other in [*_constants(found.__code__), *_named(found)]:
        if isinstance(other, dict | tuple | list | set | frozenset) and len(other) <= _WORDS:
            words = [word for word in other if type(word) is str]
            yield from sorted(words) if isinstance(other, set | frozenset) else words
        elif type(other) is str and " " not in other.strip():
            yield other
    yield from (word for name, word in found.__globals__.items() if name.isupper() and type(word) is str)


def _constants(code: CodeType) -> Iterator[Any]:
    for constant in code.co_consts:
        yield from _constants(constant) if isinstance(constant, CodeType) else [constant]
