"""One canonical form for hashing and signing: RFC 8785, with tags for what it cannot hold (SPEC.md, Hashing)."""

import base64
import hashlib
import json
import math
import re
from decimal import Decimal
from typing import Any
from uuid import uuid4

from capability._model import numbers, traversal
from capability._model.held import Held

_SAFE_INTEGER = 2**53 - 1
_JSON_TYPES = {dict, list, tuple, str, int, float, numbers.Spelled, bool, type(None)}
# Items are parted by a line break, which no JSON string holds. So what comes just before one is outside any string.
_WRITER = json.JSONEncoder(ensure_ascii=False, check_circular=False, sort_keys=True, separators=("\n", ":"))
_END = r"(?=[\]}]*(?:\n|\Z))"
_LONG_INTEGER = re.compile(r"(?<![\d.-])-?\d{16,}+" + _END)
_EXPONENT = re.compile(r"(?<![\d.])\d(?:\.\d++)?e[-+]\d+" + _END)
_MINUS_ZERO = re.compile(r"-0\.0" + _END)
_POINT_ZERO = re.compile(r"\.0" + _END)


def canonical(value: Any) -> bytes:
    """The bytes that stand for a JSON value."""
    if (text := _written_quickly(value)) is not None:
        return text.encode()
    import rfc8785

    return rfc8785.dumps(_tagged(value))


def digest(value: Any) -> str:
    """Bare hex SHA-256 of a JSON value's canonical form."""
    if (text := _written_quickly(value)) is not None:
        return hashlib.sha256(text.encode()).hexdigest()
    mark, contents, summed = uuid4().hex, [], hashlib.sha256()

    def marked(content: Held) -> str:
        contents.append(content)
        return f"{mark}{len(contents) - 1}{mark}" if content.fits_a_value else str(content)

    # A file hashes as its base64, whichever way it was given. That is read in pieces, and never put in the text.
    outline = traversal.replaced(value, Held, marked) if traversal.holds(value, Held) else value
    for at, part in enumerate(canonical(outline).split(mark.encode())):
        for piece in map(base64.b64encode, contents[int(part)].pieces()) if at % 2 else [part]:
            summed.update(piece)
    return summed.hexdigest()


def _written_quickly(value: Any) -> str | None:
    """The canonical form from the much faster `json`, with its numbers respelled. None where more than those differ."""
    largest, has_floats = 0, False
    for batch in traversal.batches(value):
        keys, floats = batch.keys(), batch.of(float)
        if not batch.types <= _JSON_TYPES or "$int" in keys or "$object" in keys or not all(map(math.isfinite, floats)):
            return None
        if not (names := "".join(keys)).isascii() and max(names) > "\uffff":  # UTF-16 sorts these otherwise
            return None
        if integers := batch.of(int):
            largest = max(largest, max(integers), -min(integers))
        has_floats = has_floats or bool(floats)
    if largest.bit_length() > 2000:  # `json` may refuse to write it
        return None
    text = _WRITER.encode(value)
    if largest > _SAFE_INTEGER:
        text = _LONG_INTEGER.sub(lambda n: n[0] if abs(int(n[0])) <= _SAFE_INTEGER else f'{{"$int":"{n[0]}"}}', text)
    if has_floats:
        text = _POINT_ZERO.sub("", _MINUS_ZERO.sub("0", text))
        if "e-" in text or "e+" in text:
            text = _EXPONENT.sub(_as_in_javascript, text)
    return text.replace("\n", ",")


def _as_in_javascript(number: re.Match[str]) -> str:
    digits, _, exponent = number[0].partition("e")
    return f"{Decimal(number[0]):f}" if -7 < int(exponent) < 21 else f"{digits}e{int(exponent):+}"


def _tagged(value: Any) -> Any:
    if isinstance(value, dict):
        fields = {key: _tagged(item) for key, item in value.items()}
        # A caller's own {"$int": ...} must not hash like the integer that it spells.
        return {"$object": fields} if fields.keys() in ({"$int"}, {"$object"}) else fields
    if isinstance(value, list | tuple):
        return [_tagged(item) for item in value]
    if isinstance(value, int) and abs(value) > _SAFE_INTEGER:
        return {"$int": str(Decimal(value))}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    return _decimal(value) if isinstance(value, Decimal) else value


def _decimal(number: Decimal) -> Any:
    if (double := numbers.as_double(number)) is not None:
        return double
    sign, digits, _ = number.as_tuple()
    significant = "".join(map(str, digits)).rstrip("0")
    return {"$int": f"{'-' * sign}{significant}e{number.adjusted() + 1 - len(significant)}"}
