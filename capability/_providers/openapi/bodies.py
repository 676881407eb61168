"""The forms in which an operation takes its body, and a value written in one of them."""

import base64
import mimetypes
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Any, get_args
from urllib.parse import quote_plus

from capability._model import json_values
from capability._model.binding import Schema
from capability._model.errors import CapabilityError
from capability._providers.openapi import media, styles
from capability._providers.openapi.document import Document, Node, listing, mapping, text
from capability._providers.openapi.operations import style_of
from capability._providers.openapi.schemas import BYTES, Schemas, is_binary
from capability._providers.openapi.styles import Style

_STRUCTURED = ("json", "form", "multipart")


@dataclass(frozen=True, slots=True)
class Field:
    """What a document says about writing one field of a form. Without a style, its media type decides."""

    style: Style | None = None
    media_types: tuple[str, ...] = ()
    binary: bool = False
    base64: bool = False


@dataclass(frozen=True, slots=True)
class Format:
    """One media type that a body may have, and the values that can be written in it."""

    media_type: str
    kind: media.Kind
    schema: Schema
    fields: dict[str, Field]


def formats(document: Document, schemas: Schemas, body: Node) -> list[Format]:
    """The usable formats, the preferred first.

    Text that is meant for a structured format must not slip out unchecked under another label, so beside a structured
    format the others take only bytes.
    """
    content = mapping(body, "content")
    # Generators write a wildcard where they mean their default.
    for wildcard in [name for name in content if name in ("*/*", "application/*")]:
        if document.follow(mapping(content[wildcard], "schema")).get("type") not in ("string", "file"):
            content = {media.JSON: content[wildcard]} | content
    offered = [_format(document, schemas, name, node) for name, node in content.items()]
    offered.sort(key=lambda each: (get_args(media.Kind).index(each.kind), each.media_type != media.JSON))
    structured = [each for each in offered if each.kind in _STRUCTURED]
    if not structured:
        return offered
    only_bytes = BYTES | {"type": "object"}
    raw = [Format(each.media_type, each.kind, only_bytes, {}) for each in offered if each.kind == "binary"]
    return [each for each in structured if each is structured[0] or each.schema not in ({}, {"type": "object"})] + raw


def encode(fitting: list[Format], value: Any) -> tuple[str, bytes]:
    """The content type and bytes of a body, in the best of the formats whose schema it fits."""
    if (data := json_values.as_bytes(value)) is not None and (raw := [f for f in fitting if f.kind not in _STRUCTURED]):
        return _label([each.media_type for each in raw], value), data
    uploads = [each for each in fitting if each.kind == "multipart" and _has_file(value)]
    chosen = (uploads or fitting)[0]
    if chosen.kind == "multipart":
        return _multipart(chosen, value)
    if chosen.kind == "form":
        return chosen.media_type, "&".join(f"{name}={item}" for name, item in _form(chosen, value)).encode()
    label = media.JSON if chosen.kind == "json" and "*" in chosen.media_type else _label([chosen.media_type], value)
    try:
        return label, (written(value, label) if chosen.kind != "binary" else styles.scalar(value)).encode(
            media.charset(label)
        )
    except (LookupError, UnicodeEncodeError):
        raise CapabilityError("INVALID_INPUT", f"Nothing was sent: the body can't be written as {label}.") from None


def written(value: Any, media_type: str) -> str:
    """A value as the text of a media type."""
    kind = media.kind(media_type)
    if kind == "lines" and isinstance(value, list):
        return "".join(f"{written(item, media.JSON)}\n" for item in value)
    return json_values.dumps(styles.jsonable(value)) if kind == "json" else styles.scalar(value)


def _format(document: Document, schemas: Schemas, media_type: str, node: Any) -> Format:
    described = node.get("schema") if isinstance(node, dict) else None
    kind, schema = media.kind(media_type), schemas.inline(described)
    if kind == "json" and schema.get("format") == "binary":  # the JSON comes ready-made, as a file
        kind = "binary"
    if kind in ("form", "multipart"):
        return Format(media_type, kind, schema | {"type": "object"}, _fields(document, described, node))
    if kind == "json":
        return Format(media_type, kind, schema, {})
    if kind == "lines":
        return Format(media_type, kind, BYTES | {"type": ["array", "string", "object"]}, {})
    if schema.get("type") in ("integer", "number", "boolean"):
        return Format(media_type, kind, schema, {})
    limits = schema if schema.get("type") == "string" else {}
    return Format(media_type, kind, limits | BYTES | {"contentMediaType": media_type}, {})


def _fields(document: Document, schema: Any, node: Any) -> dict[str, Field]:
    properties: Node = {}
    parts = [schema]
    for part in parts:
        part = document.follow(part)
        properties = mapping(part, "properties") | properties
        parts += [each for key in ("allOf", "oneOf", "anyOf") for each in listing(part, key) if each not in parts]
    encodings = mapping(node, "encoding")
    return {name: _field(document, properties.get(name), mapping(encodings, name)) for name in properties | encodings}


def _field(document: Document, node: Any, encoding: Node) -> Field:
    schema = document.follow(node)
    schema = document.follow(schema["items"]) if "items" in schema else schema
    types = text(encoding, "contentType") or text(schema, "contentMediaType")
    coded = schema.get("format") in ("byte", "base64") or schema.get("contentEncoding") == "base64"
    return Field(
        style=style_of(encoding, "query") if encoding.keys() & {"style", "explode", "allowReserved"} else None,
        media_types=tuple(filter(None, map(str.strip, types.split(",")))),
        binary=is_binary(schema) and not coded,
        base64=coded,
    )


def _form(chosen: Format, value: Node) -> Iterator[tuple[str, str]]:
    for name, given in value.items():
        field = chosen.fields.get(name, Field())
        if field.style:
            yield from field.style.pairs(name, given, styles.reserved if field.style.allow_reserved else styles.percent)
            continue
        for item in _items(given):
            yield quote_plus(name), quote_plus(_content(field, item)[1])


def _multipart(chosen: Format, value: Node) -> tuple[str, bytes]:
    boundary, parts = secrets.token_hex(16), []
    for name, given in value.items():
        field = chosen.fields.get(name, Field())
        if field.style and not _has_file({name: given}):
            parts += [_part(key, None, None, item.encode()) for key, item in field.style.pairs(name, given, str)]
            continue
        for item in _items(given):
            is_file = field.binary or (json_values.as_bytes(item) is not None and not field.base64)
            filename = PurePath(text(item, "$file") or name).name if is_file else None
            parts.append(_part(name, filename, *_content(field, item)))
    body = b"".join(b"--%b\r\n%b\r\n" % (boundary.encode(), part) for part in parts) + f"--{boundary}--\r\n".encode()
    name = chosen.media_type.partition(";")[0].replace("*", "form-data")
    return f"{name}; boundary={boundary}", body


def _content(field: Field, item: Any) -> tuple[str | None, bytes]:
    if (data := json_values.as_bytes(item)) is not None:
        return _label(field.media_types, item), base64.b64encode(data) if field.base64 else data
    if field.media_types or field.binary:
        label = _label(field.media_types, item)
        return label, (item if field.binary and isinstance(item, str) else written(item, label)).encode()
    return media.JSON if isinstance(item, dict | list) else None, styles.scalar(item).encode()


def _part(name: str, filename: str | None, media_type: str | None, data: bytes) -> bytes:
    # Quotes and line breaks are escaped as browsers do it (WHATWG HTML, multipart/form-data).
    escapes = {0x22: "%22", 0x0D: "%0D", 0x0A: "%0A", 0x5C: "\\\\"}
    head = f'Content-Disposition: form-data; name="{name.translate(escapes)}"'
    head += "" if filename is None else f'; filename="{filename.translate(escapes)}"'
    head += f"\r\nContent-Type: {' '.join(media_type.split())}" if media_type else ""
    return f"{head}\r\n\r\n".encode() + data


def _label(allowed: tuple[str, ...] | list[str], value: Any) -> str:
    """A concrete media type: the one that a file's name suggests if it is allowed, else the first that is."""
    guess = mimetypes.guess_type(PurePath(text(value, "$file")).name)
    suggested = guess[0] if guess[1] is None else None
    if suggested and any(fnmatchcase(suggested, pattern) for pattern in allowed or ["*"]):
        return suggested
    fallback = "text/plain" if "text/*" in allowed else media.BINARY
    return next((name for name in allowed if "*" not in name), fallback)


def _items(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def _has_file(value: Any) -> bool:
    return isinstance(value, dict) and any(
        json_values.is_tagged(item) for given in value.values() for item in _items(given)
    )
