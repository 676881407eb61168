"""Trust in a working folder's providers file or package index. It holds for one path and one content."""

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from capability._host import Host
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.text import timestamp
from capability._providers.config import index_files
from capability._providers.config.index_files import INDEX_TRUST, IndexFile, identity, trust_key
from capability._providers.unusable import Unusable
from capability._system import disk

if TYPE_CHECKING:
    from capability._providers.config.entry import Entry

_KIND = "providers-trust"


def grant(host: Host, path: Path) -> "list[Entry]":
    """Trust a file as it is now, with the entries that it includes and the code that they start. Returns them all."""
    text = disk.read_text(path)
    entries = _entries(host, text, path)
    record = {"version": 1, "text": digest(text), "entries": _digest(entries), "trustedAt": timestamp()}
    host.store.documents.put(_KIND, trust_key(path), record | {"code": _code(host, entries, path)})
    return entries


def revoke(host: Host, path: Path) -> bool:
    """Stop trusting a file. Returns whether it was trusted."""
    return host.store.documents.delete(_KIND, trust_key(path)) | host.store.documents.delete(
        INDEX_TRUST, trust_key(path)
    )


def grant_index(host: Host, path: Path) -> IndexFile:
    """Trust the indexes that a project's file names now. Its other settings may change, and are never used."""
    if not (file := index_files.read(path)).settings:
        raise CapabilityError("NOT_FOUND", f"{path} names no package index or registry, so it needs no trust.")
    record = {"version": 1, "settings": identity(file)[1], "trustedAt": timestamp()}
    host.store.documents.put(INDEX_TRUST, trust_key(path), record)
    return file


def read_if_trusted(host: Host, path: Path) -> "list[Entry] | Unusable":
    """The file's entries, or why it is left alone. An untrusted file is not even parsed."""
    record = host.store.documents.get(_KIND, trust_key(path))
    if record is None:
        return _refusal(path, "is not trusted")
    try:
        text = disk.read_text(path)
    except CapabilityError as error:
        return Unusable(path.name, "providers", "invalid", error.message)
    if digest(text) != record["text"]:
        return _refusal(path, "has changed since it was trusted")
    entries = _entries(host, text, path)
    if _digest(entries) != record["entries"]:
        return _refusal(path, "includes entries that have changed since it was trusted")
    code = _code(host, entries, path)
    if "code" not in record:  # it was trusted without its code, so that counts from now on
        host.store.documents.put(_KIND, trust_key(path), record := record | {"code": code})
    if changed := sorted(name for name in code if code[name] != record["code"].get(name)):
        return _refusal(path, f"starts {changed[0]}, which has changed since it was trusted")
    return [replace(entry, vouches=partial(_vouches, host, path)) for entry in entries]


def _vouches(host: Host, path: Path, file: Path) -> bool:
    """A server reads its providers file once, but reads a folder of scripts for every need."""
    from capability._providers.config import started_files

    trusted: dict[str, str] = (host.store.documents.get(_KIND, trust_key(path)) or {}).get("code", {})
    try:
        return started_files.digest_in(path.parent.resolve(), file).items() <= trusted.items()
    except OSError:
        return False


def _code(host: Host, entries: "list[Entry]", path: Path) -> dict[str, str]:
    from capability._providers.config import started_files

    return started_files.digests(entries, path.parent, host.settings.nameable)


def _entries(host: Host, text: str, path: Path) -> "list[Entry]":
    from capability._providers.config import reading

    return reading.entries_of(reading.parse(text, path), path, host.settings.environ)


def _digest(entries: "list[Entry]") -> str:
    # Entries rather than bytes, because clients keep rewriting unrelated settings in the files that hold them.
    return digest([dict(entry.fields) for entry in entries])


def _refusal(path: Path, state: str) -> Unusable:
    remedy = f"Read it, then run `cap providers trust {shlex.quote(str(path))}`, or name it with --providers."
    return Unusable(path.name, "providers", "untrusted", f"{path} {state}, so it was not loaded. {remedy}")
