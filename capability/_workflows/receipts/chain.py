"""Checking a chain of receipts. Pure, one receipt at a time, so time is linear and memory flat."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from capability._model import json_values
from capability._model.errors import CapabilityError
from capability._model.hashing import canonical
from capability._store.keys import key_id


@dataclass(frozen=True)
class Break:
    """The first place where a chain is not what was signed."""

    kind: Literal["changed", "dropped", "reordered", "added", "head"]
    message: str
    sequence: int | None = None
    receipt_id: str | None = None

    def document(self) -> dict[str, Any]:
        """The break as JSON data."""
        return {"kind": self.kind, "sequence": self.sequence, "receiptId": self.receipt_id, "message": self.message}


@dataclass(frozen=True)
class Verdict:
    """How many receipts are sound before the first break, if there is one."""

    verified: int
    broken: Break | None = None
    selection: dict[str, Any] | None = None  # if the head vouches for only some: `of` how many, and the `filter`
    erased: int = 0  # how many of them were signed again without their values
    archived: int = 0  # how many come before them, and are in archives


def signed_digest(document: dict[str, Any], key: Ed25519PublicKey) -> str | None:
    """A document's digest if `key` signed it; otherwise None."""
    try:
        payload = canonical({name: value for name, value in document.items() if name != "signature"})
        signature = base64.b64decode(document["signature"], validate=True)
        key.verify(signature, payload)
    except (InvalidSignature, KeyError, TypeError, ValueError, RecursionError):
        return None
    # Base64's spare bits give one signature several spellings, and a changed byte must not go unseen.
    return (
        hashlib.sha256(payload).hexdigest() if base64.b64encode(signature).decode() == document["signature"] else None
    )


def link_digest(receipt: dict[str, Any], key: Ed25519PublicKey) -> str | None:
    """The digest by which the next receipt names one that `key` signed. Erasing its values did not change that."""
    digest = signed_digest(receipt, key)
    return str(receipt["erased"]["digest"]) if digest and "erased" in receipt else digest


def verify_chain(texts: Iterable[str], head: dict[str, Any] | None, public: bytes, archived: Any = None) -> Verdict:
    """Check that the receipts are exactly those that the head vouches for, in order, after any `archived` head."""
    key, lines = Ed25519PublicKey.from_public_bytes(public), iter(texts)
    if head is None:
        return Verdict(0, Break("head", "The signed head is missing, so receipts may have been cut from the end."))
    if head.get("keyId") != key_id(public):
        return Verdict(0, Break("head", f"The chain names the key {head.get('keyId')}, not {key_id(public)}."))
    if "headVersion" not in head or not signed_digest(head, key):  # 1. the head
        return Verdict(0, Break("head", "The signed head was changed."))
    if archived is not None and not _is_start_of(archived, head, key):
        return Verdict(0, Break("head", "The signed head of the archived receipts was changed."))
    before = archived or {"sequence": 0, "digest": None}
    count, erased, skipped, digest = 0, 0, before["sequence"], before["digest"]
    ranges = head.get("ranges", [[skipped + 1, head["sequence"]]])
    for sequence in chain.from_iterable(range(a, b + 1) for a, b in ranges):
        if (text := next(lines, None)) is None:
            return Verdict(count, _out_of_place(sequence, head["sequence"] + 1, head["receiptId"], "the head", lines))
        receipt, previous = parsed(text), digest
        name = _name(text)
        if not (digest := link_digest(receipt, key)) or "headVersion" in receipt:  # 2. each signature
            return Verdict(
                count, Break("changed", f"Receipt {sequence} ({name or 'unreadable'}) was changed.", sequence, name)
            )
        if receipt["sequence"] != sequence:  # 3. each place
            return Verdict(
                count, _out_of_place(sequence, receipt["sequence"], receipt.get("previousId"), str(name), lines)
            )
        linked = before.get("sequence") != sequence - 1 or receipt.get("previous") == previous
        if not linked or (sequence == head["sequence"] and digest != head["digest"]):  # 4. each link
            message = f"Receipt {sequence} ({name}) and its neighbours belong to different histories."
            return Verdict(count, Break("changed", message, sequence, name))
        count, erased, before = count + 1, erased + ("erased" in receipt), receipt
    if (text := next(lines, None)) is not None:  # 5. nothing more
        name = _name(text) or "a line"
        return Verdict(
            count, Break("added", f"The head does not vouch for {name}, after the last receipt.", None, name)
        )
    selection = {"of": head["sequence"], "filter": head.get("filter")}
    return Verdict(count, None, selection if head["sequence"] and "ranges" in head else None, erased, skipped)


def _is_start_of(archived: Any, head: dict[str, Any], key: Ed25519PublicKey) -> bool:
    """Only the head of an archive lets receipts be absent: no other head that the key signed does."""
    if not (isinstance(archived, dict) and archived.get("archive") and signed_digest(archived, key)):
        return False
    return bool(archived["sequence"] < head["sequence"] or archived["digest"] == head["digest"])


def _out_of_place(wanted: int, found: int, found_previous: str | None, neighbour: str, rest: Iterator[str]) -> Break:
    if found < wanted:
        return Break("reordered", f"Receipt {found} ({neighbour}) stands in the place of {wanted}.", found, neighbour)
    for receipt in map(parsed, rest):
        if receipt.get("sequence") == wanted:
            name = str(receipt.get("receiptId"))
            return Break("reordered", f"Receipt {wanted} ({name}) was moved after {neighbour}.", wanted, name)
    known = found_previous if found == wanted + 1 else None
    return Break(
        "dropped", f"Receipt {wanted}{f' ({known})' if known else ''} was dropped before {neighbour}.", wanted, known
    )


def _name(text: str) -> str | None:
    """A receipt's id, which can often be read where the rest can't."""
    return found[1] if (found := re.search(r'"receiptId": ?"([\w-]+)"', text, re.ASCII)) else None


def parsed(text: str) -> dict[str, Any]:
    """A stored receipt; empty if it is damaged."""
    try:
        document = json_values.parse(text, "A receipt")
    except CapabilityError:
        return {}
    return document if isinstance(document, dict) else {}
