"""The four pure capabilities that need no installing. They are this package's own code, so they run in its process."""

import hashlib
import re
import unicodedata
from collections.abc import Callable
from typing import Any

from capability._model.binding import Artifact, Authority, Behavior, Binding, Contract, Schema
from capability._model.errors import CapabilityError
from capability._model.hashing import canonical, digest
from capability._model.ports import Outcome
from capability._model.receipt import Isolation

_TEXT = {"type": "string"}
_SWITCH = {"type": "boolean", "default": True}
_INDEX = re.compile(r"0|[1-9][0-9]{0,9}")
_LAST_ARRAY_INDEX = 2**32 - 2
_STEP = re.compile(r"""\.?(?:\[\s*(?:"([^"]*)"|'([^']*)'|([0-9]+))\s*\]|([^.\[\]]+))""")


def _normalize(given: dict[str, Any]) -> dict[str, Any]:
    text: str = given["text"]
    if given.get("trim", True):
        text = text.strip()
    if given.get("collapseWhitespace", True):
        text = re.sub(r"\s+", " ", text)
    return {"text": {"lower": str.lower, "upper": str.upper}.get(given.get("case", ""), str)(text)}


def _slugify(given: dict[str, Any]) -> dict[str, Any]:
    text = unicodedata.normalize("NFKC", given["text"])
    words = re.findall(r"[A-Za-z0-9]+", text.translate({ord(one): _romanized(one) for one in set(text)}))
    if not words and any(map(str.isalnum, text)):
        raise CapabilityError("INVALID_INPUT", "The text's letters have no ASCII spelling, so its slug would be empty.")
    return {"slug": given.get("separator", "-").join(map(str.lower, words) if given.get("lowercase", True) else words)}


def _romanized(character: str) -> str:
    """A letter, digit or mark of any script in ASCII letters and digits. Anything else stays, to part words."""
    bare = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", character))
    if bare.isascii() or unicodedata.category(character)[0] not in "LNM":
        return bare
    from anyascii import anyascii

    return re.sub(r"[^A-Za-z0-9]", "", anyascii(character))


def _sha256(given: dict[str, Any]) -> dict[str, Any]:
    return {"sha256": hashlib.sha256(_javascript_json(given["value"])).hexdigest()}


def _javascript_json(value: Any) -> bytes:
    """RFC 8785, except that keys which are array indexes come first, as they do in a JavaScript object."""
    if isinstance(value, list):
        return b"[%s]" % b",".join(map(_javascript_json, value))
    if not isinstance(value, dict) or value.keys() in ({"$int"}, {"$object"}):
        return canonical(value)
    fields = (canonical(key) + b":" + _javascript_json(value[key]) for key in sorted(value, key=_javascript_order))
    return b"{%s}" % b",".join(fields)


def _javascript_order(key: str) -> tuple[int, bytes]:
    return min(int(key) if _INDEX.fullmatch(key) else 2**32, _LAST_ARRAY_INDEX + 1), key.encode("utf-16-be")


def _get(given: dict[str, Any]) -> dict[str, Any]:
    value, path = given["value"], given["path"]
    steps = list(_STEP.finditer(path))
    if "".join(step[0] for step in steps) != path:
        raise CapabilityError("INVALID_INPUT", f"{path!r} is not a path.", 'Write it like a.b[0] or a["b.c"].')
    for step in steps:
        key = step[step.lastindex or 0]
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and _INDEX.fullmatch(key) and int(key) < len(value):
            value = value[int(key)]
        else:
            return {"found": False}
    return {"found": True, "value": value}


def _record(required: Schema, optional: Schema | None = None) -> Schema:
    fields = required | (optional or {})
    return {"type": "object", "properties": fields, "required": list(required), "additionalProperties": False}


def _contract(id: str, name: str, description: str, input: Schema, output: Schema) -> Contract:
    pure = Behavior(deterministic=True, idempotent=True, reversible=False)
    return Contract(
        id=id, version="1.0.0", name=name, description=description, input=input, output=output, behavior=pure
    )


CONTRACTS = (
    _contract(
        "text/normalize",
        "Normalize text",
        "Normalize text: trim it and collapse its whitespace, and optionally change its case.",
        _record(
            {"text": _TEXT},
            {
                "trim": _SWITCH,
                "collapseWhitespace": _SWITCH,
                "case": {"enum": ["preserve", "lower", "upper"], "default": "preserve"},
            },
        ),
        _record({"text": _TEXT}),
    ),
    _contract(
        "text/slugify",
        "Slugify text",
        "Turn text into a URL slug of ASCII letters and digits.",
        _record({"text": _TEXT}, {"separator": {**_TEXT, "default": "-"}, "lowercase": _SWITCH}),
        _record({"slug": _TEXT}),
    ),
    _contract(
        "data/sha256",
        "SHA-256 of JSON",
        "Hash a JSON value: the SHA-256 digest of its canonical JSON form.",
        _record({"value": {}}),
        _record({"sha256": _TEXT}),
    ),
    _contract(
        "json/get",
        "Get a JSON value by path",
        "Get the value at a path such as a.b[0] in JSON data.",
        _record({"value": {}, "path": _TEXT}),
        _record({"found": {"type": "boolean"}}, {"value": {}}),
    ),
)
FUNCTIONS: dict[str, Callable[[dict[str, Any]], dict[str, Any]]] = {
    "text/normalize": _normalize,
    "text/slugify": _slugify,
    "data/sha256": _sha256,
    "json/get": _get,
}


def bind(contract: Contract, source: str) -> Binding:
    """A built-in's version fixes what it does, so its contract stands for its bytes."""
    pinned = f"sha256:{digest(contract.manifest())}"
    return Binding(
        source=source,
        locator=f"{contract.id}@{contract.version}",
        contract=contract,
        artifacts=(Artifact(name=contract.id, version=contract.version, digest=pinned, license="MIT"),),
        authority=Authority(complete=True, effects=(), note="A pure function that is part of Capability."),
        evidence=("Built in.",),
    )


class BuiltinRunner:
    """Calls a built-in with an input that fits its contract."""

    isolation = Isolation(kind="none")

    def call(self, binding: Binding, input: Any, /, *, out: str | None = None) -> Outcome:
        """Run once."""
        return Outcome(FUNCTIONS[binding.contract.id](input))

    def close(self) -> None:
        """Nothing was started."""
