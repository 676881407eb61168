"""Atlas entries from CSV or JSON Lines."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from capability._atlas.entries import AtlasEntry, checked, invalid
from capability._model import json_values
from capability._model.errors import CapabilityError
from capability._ranking import words
from capability._system import disk

_FIELDS = {
    **dict.fromkeys(("name", "package", "package name", "project", "reference"), "name"),
    **dict.fromkeys(("does", "phrase", "phrases"), "does"),
    **dict.fromkeys(("description", "summary"), "description"),
    **dict.fromkeys(("scheme", "ecosystem", "registry"), "scheme"),
    **dict.fromkeys(("imports", "import", "modules", "module"), "imports"),
    "rank": "rank",
}
_DELIMITERS = ",;\t|"
_HEADER_ROWS = 20
_NOTHING = ("", "-", "n/a", "na", "#n/a", "null", "none")
_NO_ENTRY = re.compile(r"\s*(#|//|$)")
_EXPONENT = re.compile(r"\d(\.\d{1,9})?[eE]\+?0?\d")
_WHOLE = re.compile(r"(\d{1,3}([, '_\u00a0\u202f]\d{3}){1,2}|\d{1,9})([.,]0{1,2})?")

Record = list[tuple[str, Any]]


def read_entries(path: Path) -> list[AtlasEntry]:
    """Every entry in a file. Raises INVALID_ATLAS, naming the line, if any is faulty."""
    text = disk.read_text(path)
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith(("{", "["))
    packages = []
    for place, record in _json_records(text, path) if is_json else _csv_records(text, path):
        try:
            packages.append(_package(record))
        except CapabilityError as error:
            raise invalid(f"{path}, {place}: {error.message}", "Nothing was imported.") from None
    if not packages:
        raise invalid(f"{path} holds no entries.")
    return packages


def _field(label: str) -> str:
    return _FIELDS.get(" ".join(words(label)).rstrip("0123456789 "), "")


def _json_records(text: str, path: Path) -> Iterator[tuple[str, Record]]:
    if text.lstrip().startswith("["):
        values = [(f"entry {at}", value) for at, value in enumerate(json_values.parse(text, str(path)), 1)]
    else:
        lines = [(f"line {at}", line) for at, line in enumerate(text.split("\n"), 1) if not _NO_ENTRY.match(line)]
        values = [(place, json_values.parse(line.lstrip("\ufeff"), f"{path}, {place},")) for place, line in lines]
    for place, value in values:
        if not isinstance(value, dict):
            raise invalid(f"{path}, {place}: an entry must be an object with `name` and `does`.")
        yield place, [(_field(label), item) for label, item in value.items()]


def _csv_records(text: str, path: Path) -> Iterator[tuple[str, Record]]:
    lines = list(io.StringIO(text))
    start, delimiter, header = _header(lines, path)
    fields = [_field(label) for label in header]
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells[:1]) and cells[0].startswith("# "):
                cells = []
            if any(cells[len(header) :]):
                cause = f"{path}, line {line}: there are more cells than headings."
                raise invalid(cause, f"Put quotes around a cell that holds {delimiter!r}.")
            if any(cells) and cells[: len(header)] != header:
                parts = [re.split(r"[;|\n]", cell) for cell in cells]
                record = zip(fields, cells, parts, strict=False)
                yield f"line {line}", [(field, many if field == "does" else one) for field, one, many in record]
            line = start + rows.line_num + 1
    except csv.Error as error:
        raise invalid(f"{path}, line {line}: this is not valid CSV ({error}).", "Check its quotes.") from None


def _header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The number of lines up to and with the headings, the delimiter, and the headings."""
    for number, line in enumerate(lines[:_HEADER_ROWS], 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            fields = {_field(cell) for cell in cells}
            if "name" in fields and fields & {"does", "description"}:
                return number, delimiter, [cell.strip() for cell in cells]
    raise invalid(f"{path} has no row of headings.", "Start it with `name,does`; other columns are optional.")


def _package(record: Record) -> AtlasEntry:
    name, scheme, rank = (_single(record, field) for field in ("name", "scheme", "rank"))
    if not name:
        raise invalid("The entry has no `name`.")
    if not isinstance(name, str) or not isinstance(scheme, str | None):
        raise invalid("`name` and `scheme` must be text.")
    does = _phrases(record, "does") or _phrases(record, "description")
    return checked(name, does, _rank(rank), _phrases(record, "imports"), scheme or "")


def _single(record: Record, field: str) -> Any:
    values = [value for label, value in record if label == field and value not in (None, "")]
    if any(value != values[0] for value in values):
        raise invalid(f"`{field}` is given twice, with different values.")
    return values[0] if values else None


def _phrases(record: Record, field: str) -> list[str]:
    cells = [value for label, value in record if label == field and value is not None]
    phrases = [phrase for cell in cells for phrase in (cell if isinstance(cell, list) else [cell])]
    if not all(isinstance(phrase, str) for phrase in phrases):
        raise invalid(f"`{field}` must be text or a list of texts.")
    return [phrase for phrase in phrases if phrase.strip().lower() not in _NOTHING]


def _rank(value: Any) -> int | None:
    text = str(value).strip()
    if text.lower() in _NOTHING:
        return None
    whole = _WHOLE.fullmatch(str(float(text)) if _EXPONENT.fullmatch(text) else text)
    if whole and (rank := int(re.sub(r"\D", "", whole[1]))):
        return rank
    raise invalid(f"The rank {text[:40]!r} is not a whole number from 1 up.")
