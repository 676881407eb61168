"""Telling one page of a list from the whole list."""

import re
from collections.abc import Mapping
from typing import Any

from capability._model.receipt import Receipt

MORE = "morePages"  # in a receipt's metadata: the result is a first page, and nothing in the value says so
NOTE = "This is one page of a longer list, not the whole list."

_ONWARD = re.compile(
    r"(x|xms|odata)?(has(more|next)(pages?|results|items)?|istruncated"
    r"|next(page)?(cursor|token|link|url|uri|offset|marker)?|continuation(token)?)"
)
_TOTAL = re.compile(r"x?(wp|pagination)?total(count|results|items)?")
_PAGES = re.compile(r"x?(wp|pagination)?(totalpages|pagecount)")
_POSITION = re.compile(r"(next)?page(number|token|index|cursor)?|cursor|offset|skip|start(at|index)?|(starting)?after")
_ENVELOPES = ("links", "meta", "paging", "pagination", "pageinfo", "responsemetadata")


def is_first_page(receipt: Receipt | None) -> bool:
    """Whether a call's result would pass for the whole list, though it is not."""
    return bool(receipt and receipt.metadata and receipt.metadata.get(MORE))


def names_a_page(input: Any) -> bool:
    """Whether a caller asked for a place in a list, and so expects only a part of it."""
    return isinstance(input, dict) and any(
        _POSITION.fullmatch(_word(name.rpartition(".")[2])) or (name in ("query", "body") and names_a_page(item))
        for name, item in input.items()
    )


def in_headers(headers: Mapping[str, str], value: Any) -> list[str]:
    """The headers that say that a list goes on, as `Name: value`."""
    if isinstance(value, dict) and not _holds_a_list(value) and "$bytes" not in value:
        return []
    count = len(value) if isinstance(value, list) else None
    return [f"{name.title()}: {text}" for name, text in headers.items() if _goes_on(_word(name), text, count)]


def in_value(value: Any) -> bool:
    """Whether a value's own fields say that its list goes on."""
    if not isinstance(value, dict) or not _holds_a_list(value):
        return False
    boxes = [value, *(box for name, box in value.items() if isinstance(box, dict) and _word(name) in _ENVELOPES)]
    return any(item and _ONWARD.fullmatch(_word(name)) for box in boxes for name, item in box.items())


def _goes_on(name: str, text: str, count: int | None) -> bool:
    if name == "link":
        return bool(re.search(r"""(?i);\s*rel\s*=\s*(["'][\w\s-]*?)?\bnext\b""", text))
    if name == "contentrange":
        span = re.search(r"(\d{1,18})/(\d{1,18})", text)
        return bool(span and int(span[1]) + 1 < int(span[2]))
    if re.fullmatch(r"[0-9]{1,18}", text) and not _ONWARD.fullmatch(name):
        total = count is not None and _TOTAL.fullmatch(name) and int(text) > count
        return bool(total or (_PAGES.fullmatch(name) and int(text) > 1))
    return bool(_ONWARD.fullmatch(name)) and text.lower() not in ("", "0", "false", "null", "none")


def _holds_a_list(value: dict[str, Any]) -> bool:
    return any(isinstance(item, list) for item in value.values())


def _word(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())
