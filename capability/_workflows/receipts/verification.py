"""Checking a store, or an export in either format."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from capability._model.errors import CapabilityError
from capability._store import Store
from capability._store.receipts import is_whole
from capability._system import disk
from capability._workflows.receipts import in_toto
from capability._workflows.receipts.chain import Break, Verdict, parsed, verify_chain


def verify_store(store: Store, public: bytes | None = None) -> Verdict:
    """Check the store as it stands now; receipts that others add meanwhile are left for next time."""
    if not public and store.receipts.is_unused():
        return Verdict(0)
    head, count = store.receipts.snapshot()
    if head is None and not count:
        return Verdict(0, Break("head", "There is a key, but no receipt and no signed head: the store was emptied."))
    if head and not is_whole(head):
        return Verdict(0, Break("head", "The store's head is not that of a whole chain, so receipts may be missing."))
    public = public or store.receipts.existing_key().public
    verdict = verify_chain(islice(store.receipts.texts(), count), head, public, store.receipts.archived())
    if not verdict.broken and (misfiled := store.receipts.misfiled()):
        sequence, name = misfiled
        message = f"Receipt {sequence} ({name}) is stored under another number or id."
        return Verdict(sequence - 1, Break("changed", message, sequence, name))
    return verdict


def verify_export(path: Path, public: bytes | None = None) -> tuple[Verdict, bytes | None]:
    """Check an export against `public`, or else against the key that it carries. Also return the key used."""
    head, place, total = _last_head(path)
    carried = _key(head.pop("publicKey", None)) if head else None
    if not (public := public or carried):
        return verify_chain((), None, bytes(32)), None
    verdict = verify_chain((text for number, text in _texts(path, public) if number != place), head, public)
    if not verdict.broken and (carried != public or place != total):
        fault = "carries another key than the one that signed it" if place == total else "is not the last line"
        return Verdict(0, Break("head", f"The head {fault}.")), public
    return verdict, public


def read_public_key(given: str) -> bytes:
    """A key as `cap receipts key` prints it: 64 hex digits, or a file that holds them."""
    text = disk.read_text(Path(given)) if Path(given).is_file() else given
    if not (public := _key(parsed(text).get("publicKey", text))):
        cause = f"{given} is neither a public key nor a file that holds one."
        raise CapabilityError("INVALID_KEY", cause, "Run `cap receipts key` where the receipts were made.")
    return public


def _key(text: Any) -> bytes | None:
    try:
        public = bytes.fromhex(text)
    except (TypeError, ValueError):
        return None
    return public if len(public) == 32 else None


def _last_head(path: Path) -> tuple[dict[str, Any] | None, int, int]:
    """The head, its place, and the number of texts. Any other text is checked as a receipt, whatever it looks like."""
    head, place, number = None, 0, 0
    for number, text in _texts(path, None):
        if '"headVersion"' in text and "headVersion" in (document := parsed(text)):
            head, place = document, number
    return head, place, number


def _texts(path: Path, public: bytes | None) -> Iterator[tuple[int, str]]:
    if in_toto.is_envelope(next(_lines(path), "")):
        return enumerate((text for line in _lines(path) for text in in_toto.unwrapped(line, public)), 1)
    return enumerate(_lines(path), 1)


def _lines(path: Path) -> Iterator[str]:
    # A damaged byte must fail the signature of its own receipt, so that the verdict names it.
    with path.open("rb") as file:
        yield from filter(None, map(str.strip, disk.text_stream(file)))
