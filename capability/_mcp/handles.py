"""Keeping replies within the size budget, and the parts that were left out for later reading."""

import re
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from typing import Any

from capability._model import json_values, limits
from capability._model.errors import CapabilityError

_ROW_CHARS = 64 * limits.KIB
_SHORT_LIST = 10
_STUB_CHARS = 160
_ADVICE_CHARS = 300
# The Python SDK's parser drops a whole message that holds an integer of more than 4,300 digits.
_ENDLESS_NUMBER = re.compile(r"(?:^|[\[:,])-?\d{4000}")

Slot = tuple[dict[str, Any], str]


class Handles:
    """The newest parts, in a temporary database that goes with the process, so that memory stays flat."""

    def __init__(self, budget_chars: int) -> None:
        self._budget = budget_chars
        self._lock = threading.Lock()
        self._kept: dict[str, tuple[str, int]] = {}  # handle: format and length, oldest first
        self._database = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self._database.execute("CREATE TABLE parts (handle, position, text, PRIMARY KEY (handle, position))")

    def fit(self, document: dict[str, Any]) -> dict[str, Any]:
        """The document, with its largest parts replaced by handles until it is within the budget."""
        if self._fits(json_values.dumps(document)):
            return document
        fitted, cut = _copy(document), []
        parts = sorted(
            ((json_values.dumps(box[key]), box, key) for box, key in _slots(fitted)), key=lambda p: -len(p[0])
        )
        for text, box, key in parts:
            if len(text) > self._preview_chars + _STUB_CHARS or _ENDLESS_NUMBER.search(text):
                box[key] = self._stub(box[key])
                cut.append((key, box[key]["handle"]))
                if self._fits(json_values.dumps(fitted), room=_ADVICE_CHARS):
                    return fitted | _advice(document, *cut[0])
        stub = self._stub(document)  # it is large through many small parts
        status = {"status": document["status"]} if "status" in document else {}
        return status | stub | _advice({}, "the reply", stub["handle"])

    def read(self, handle: str, offset: int) -> dict[str, Any]:
        """As much of a part as fits in a reply. Raises NOT_FOUND."""
        with self._lock:
            if handle not in self._kept:
                cause = f"There is no handle {handle!r}: only the newest are kept, and only while the server runs."
                raise CapabilityError("NOT_FOUND", cause, "Repeat the call if that is safe.")
            form, length = self._kept[handle]
            if offset > length:
                raise CapabilityError("INVALID_INPUT", f"The offset is past the end, which is at {length}.")
            first = offset - offset % _ROW_CHARS
            query = "SELECT text FROM parts WHERE handle = ? AND position BETWEEN ? AND ? ORDER BY position"
            rows = self._database.execute(query, (handle, first, offset + self._budget)).fetchall()
        text = _prefix("".join(row[0] for row in rows)[offset - first :], self._budget - _ADVICE_CHARS)
        page: dict[str, Any] = {"handle": handle, "format": form, "offset": offset, "totalChars": length}
        if (end := offset + len(text)) < length:
            page |= {"nextOffset": end, "next": f"For more, repeat this call with offset {end}."}
        return page | {"text": text}

    def close(self) -> None:
        """Drop every part."""
        with self._lock:
            self._database.close()

    @property
    def _preview_chars(self) -> int:
        return self._budget // 20

    def _fits(self, text: str, *, room: int = 0) -> bool:
        return len(text) + room <= self._budget and not _ENDLESS_NUMBER.search(text)

    def _stub(self, value: Any) -> dict[str, Any]:
        form, text = ("text", value) if isinstance(value, str) else ("json", json_values.dumps(value))
        handle = f"part_{secrets.token_hex(12)}"
        rows = ((handle, start, text[start : start + _ROW_CHARS]) for start in range(0, len(text), _ROW_CHARS))
        with self._lock:
            self._make_room(len(text))
            self._database.executemany("INSERT INTO parts VALUES (?, ?, ?)", rows)
            self._kept[handle] = form, len(text)
        preview = _prefix(text, self._preview_chars)
        return {"truncated": True, "handle": handle, "format": form, "totalChars": len(text), "preview": preview}

    def _make_room(self, chars: int) -> None:
        chars += sum(length for _, length in self._kept.values())
        while self._kept and (chars > limits.MCP_KEPT_CHARS or len(self._kept) >= limits.MCP_KEPT_PARTS):
            oldest = next(iter(self._kept))
            chars -= self._kept.pop(oldest)[1]
            self._database.execute("DELETE FROM parts WHERE handle = ?", (oldest,))


def _boxes(key: str, value: Any) -> list[dict[str, Any]]:
    """The objects under a top-level key whose fields are cut one by one, so that ids and codes stay in sight."""
    boxes = value if isinstance(value, list) and len(value) <= _SHORT_LIST else [value]
    return boxes if key != "result" and all(isinstance(box, dict) for box in boxes) else []


def _copy(document: dict[str, Any]) -> dict[str, Any]:
    copy = dict(document)
    for key, value in document.items():
        if boxes := [dict(box) for box in _boxes(key, value)]:
            copy[key] = boxes if isinstance(value, list) else boxes[0]
    return copy


def _slots(document: dict[str, Any]) -> Iterator[Slot]:
    for key, value in document.items():
        if boxes := _boxes(key, value):
            yield from ((box, name) for box in boxes for name in box)
        elif key != "next":
            yield document, key


def _advice(document: dict[str, Any], name: str, handle: str) -> dict[str, Any]:
    reading = f"Only the start of {name[:40]} is shown. To read it, call capability_need with handle {handle}."
    return {"handle": handle, "next": f"{document.get('next', '')} {reading}".strip()}


def _prefix(text: str, chars: int) -> str:
    """A start of the text that takes at most `chars` characters as JSON."""
    text = text[:chars]
    while (size := len(json_values.dumps(text))) > chars:
        text = text[: len(text) * chars // size]
    return text
