"""The arguments of every tool: their schemas, and reading them as hosts and models really send them."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from capability._model import json_values, schemas
from capability._model.binding import Schema
from capability._model.errors import CapabilityError

_TEXT: Schema = {"type": "string"}
_FLAG: Schema = {"type": "boolean"}
_TEXTS: Schema = {"type": "array", "items": _TEXT}
_SYNONYMS = {"intent": "query", "query": "intent"}


def _described(schema: Schema, description: str) -> Schema:
    return schema | {"description": description}


SCHEMAS: dict[str, Schema] = {
    "query": _described(_TEXT, "What you want, in plain words, without the data"),
    "intent": _described(_TEXT, "Steps joined by 'then'. A step is plain words or a candidate's id"),
    # Hosts send an untyped argument as text, so it is declared an object, although any value is taken.
    "input": {
        "type": "object",
        "description": 'Named fields, or {"args":[...]}. A value may be {"$bytes":BASE64} or {"$file":PATH}',
    },
    "inputs": {"type": "array", "items": {"type": "object"}, "minItems": 1},
    "ids": _TEXTS,
    "execute": _described(_FLAG, "true runs it; otherwise nothing runs"),
    "examples": {"type": "array", "items": {"type": "object"}},
    "packages": _described(_TEXTS, "Only these: pypi:NAME, python:MODULE, npm:NAME"),
    "call": _described(_TEXT, "An exact call in one of packages, as in math.gcd(a, b)"),
    "script": _described(_TEXT, "Your own code for the job"),
    "remember": _described(_FLAG, "Let the script answer this query from now on"),
    "id": _described(_TEXT, "A candidate offered earlier"),
    "reject": _described(_TEXT, "A wrong result's call; it won't serve this query again"),
    "out": _described(_TEXT, "A file for the result, or a folder ending in / for every file written"),
    "idempotencyKey": _described(_TEXT, "Runs at most once per key"),
    "handle": _described(_TEXT, "Read a truncated part, or a receipt by its id"),
    "offset": {"type": "integer", "minimum": 0},
    "approved": _described(_FLAG, "Ignored unless the owner trusts it"),
    "limit": {"type": "integer", "minimum": 1},
    "maxFiles": {"type": "integer", "minimum": 1},
    "cursor": _described(_TEXT, "An earlier page's nextCursor"),
    "file": _described(_TEXT, "A supporting file of a skill"),
    "repository": _described(_TEXT, "OWNER/REPO, or an address or folder that the owner allowed"),
    "ref": _described(_TEXT, "A branch, tag or commit"),
    "site": _described(_TEXT, "An address on a host that the owner allowed"),
    "index": _described(_TEXT, "An index to check, on a host that the owner allowed"),
    "ociArgs": _TEXTS,
    "effects": _TEXTS,
    **dict.fromkeys(("symbol", "candidateId", "pythonPackage", "pythonVersion", "ociImage"), _TEXT),
    **dict.fromkeys(("externalOnly", "allowUnverifiedSource", "npm", "github"), _FLAG),
}


class Arguments(dict[str, Any]):
    """A view reads a required argument by subscript, and its absence is then the caller's error."""

    def __missing__(self, name: str) -> Any:
        raise CapabilityError("INVALID_INPUT", f"The argument {name} is missing.")


def read_arguments(sent: Mapping[str, Any], names: Sequence[str]) -> Arguments:
    """Checked arguments under their own names. Null and empty text mean absent. Raises INVALID_INPUT."""
    arguments = Arguments()
    for key, value in sent.items():
        name = key if key in names else _SYNONYMS.get(key) or to_camel(key)
        if name not in names:
            remedy = f"Use {', '.join(names)}." if names else "This tool takes none."
            raise CapabilityError("INVALID_INPUT", f"There is no argument {key!r}.", remedy)
        if value is None or (value == "" and name != "input"):
            continue
        value = value if name == "input" else _typed(name, value)
        if arguments.setdefault(name, value) != value:
            raise CapabilityError("INVALID_INPUT", f"{name} is given twice, with different values.")
    if isinstance(arguments.get("input"), str):
        arguments["input"] = _input(arguments["input"], arguments.get("examples", []))
    return arguments


def _typed(name: str, value: Any) -> Any:
    schema = SCHEMAS[name]
    if isinstance(value, str) and schema["type"] != "string":
        value = (
            [value] if schema.get("items") == _TEXT and not _looks_like_json(value) else json_values.parse(value, name)
        )
    # Examples may be pairs as well as objects, and the need's own check says more about them.
    if problems := schemas.violations({"type": "array"} if name == "examples" else schema, value):
        raise CapabilityError("INVALID_INPUT", f"{name} is wrong: {'; '.join(problems)}.")
    return int(value) if schema["type"] == "integer" else value


def _input(text: str, examples: list[Any]) -> Any:
    """Text that holds a JSON object, array or string is that value, unless the examples take such text as it is."""
    given = [example.get("input") for example in examples if isinstance(example, dict)]
    given += [example[0] for example in examples if isinstance(example, list) and example]
    texts = [value for value in given if isinstance(value, str)]
    numeric = bool(given) and all(isinstance(value, int | float) for value in given)
    if not (numeric or _looks_like_json(text)) or any(map(_looks_like_json, texts)):
        return text
    try:
        return json_values.parse(text, "input")
    except CapabilityError as error:
        if texts or text.lstrip().startswith('"'):
            return text
        raise CapabilityError(error.code, error.message, 'If it is meant as text, send {"args": [TEXT]}.') from None


def _looks_like_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "[", '"'))
