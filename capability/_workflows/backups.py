"""A whole home in one file, and back."""

import gzip
import io
import json
import shutil
import tarfile
import tempfile
import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from capability._model.errors import CapabilityError
from capability._model.text import timestamp
from capability._store import Store, tokens
from capability._system import disk
from capability._workflows.receipts.verification import verify_store

_ABOUT = "backup.json"
_VERSION = "1"
_LEFT_OUT = ("store.sqlite3", "keys-in-use", "journals-in-use", "requests.log")  # starts of names in the home


def back_up(home: Path, out: Path) -> dict[str, Any]:
    """Write the store as it is at one moment, and the home's other files. Raises NOT_FOUND or ALREADY_EXISTS."""
    if not (home / "store.sqlite3").exists():
        raise CapabilityError("NOT_FOUND", f"{home} has no store.", "Check CAPABILITY_HOME.")
    if out.exists() or out.resolve().is_relative_to(home.resolve()):
        raise CapabilityError("ALREADY_EXISTS", f"{out} exists or is in the home.", "Name a new file elsewhere.")
    with closing(Store(home)) as store, disk.replacing(out, mode=0o600) as file:
        key = store.receipts.key  # made first, or a first call could leave the copy a key without its chain
        with tempfile.TemporaryDirectory(prefix=".", dir=out.absolute().parent) as scratch:
            store.database.copy_to(copy := Path(scratch, store.database.path.name))
            with closing(Store(copy.parent)) as copied:
                count = copied.receipts.snapshot()[1]
            about = {"backupVersion": _VERSION, "createdAt": timestamp(), "keyId": key.id, "receipts": count}
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
                _add(archive, _ABOUT, io.BytesIO(json.dumps(about).encode()))
                archive.add(copy, copy.name)
                for path in sorted(home.rglob("*")):
                    if path.is_file() and not (name := path.relative_to(home).as_posix()).startswith(_LEFT_OUT):
                        with suppress(FileNotFoundError), path.open("rb") as content:  # it may be another's draft
                            _add(archive, name, content)
    return about | {"file": str(out)}


def restore(backup: Path, home: Path) -> dict[str, Any]:
    """Make a home where there is none. Raises ALREADY_EXISTS, INVALID_DOCUMENT or STORE_TOO_NEW."""
    if (home := home.resolve()).exists() and any(home.iterdir()):
        raise CapabilityError("ALREADY_EXISTS", f"{home} is not empty.", "Move it away, or set CAPABILITY_HOME.")
    home.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=f".{home.name}.", dir=home.parent))
    try:
        about = _unpack(backup, draft)
        with closing(Store(draft)) as store:
            verdict = verify_store(store)
            # They may have been spent since, and a write is sent at most once.
            open_ones = [one for state in ("pending", "approved") for one in store.approvals.live(state)]
            revoked = [store.approvals.revoke(one.id).id for one in open_ones if not one.standing]
            names = [holder.name for holder in tokens.holders(store)]
        draft.rename(home)  # it fails if the home has been filled meanwhile
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    state: dict[str, Any] = {"ok": not verdict.broken, "verified": verdict.verified}
    state |= {"broken": verdict.broken.document()} if verdict.broken else {}
    return about | state | {"home": str(home), "revokedApprovals": revoked, "tokens": names}


def _add(archive: tarfile.TarFile, name: str, content: io.BufferedIOBase) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mode = content.seek(0, io.SEEK_END), 0o600
    content.seek(0)
    archive.addfile(member, content)


def _unpack(backup: Path, folder: Path) -> dict[str, Any]:
    unusable = CapabilityError("INVALID_DOCUMENT", f"{backup} is not a whole backup.", "Nothing was restored.")
    try:
        with gzip.open(backup) as packed, tarfile.open(fileobj=packed, mode="r|") as archive:
            for number, member in enumerate(archive):
                path = folder / member.name
                is_inside = member.isfile() and path.resolve().is_relative_to(folder)
                if not is_inside or (number == 0) != (member.name == _ABOUT):
                    raise unusable
                for parent in reversed(path.relative_to(folder).parents):
                    (folder / parent).mkdir(mode=0o700, exist_ok=True)
                content = archive.extractfile(member)
                assert content
                with disk.replacing(path, mode=0o600) as file:
                    shutil.copyfileobj(content, file)
            while packed.read(io.DEFAULT_BUFFER_SIZE):  # the checksum comes last
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError):
        raise unusable from None
    if not all((folder / name).is_file() for name in (_ABOUT, "store.sqlite3", "receipts.key")):
        raise unusable
    about = disk.read_document(folder / _ABOUT)
    if not isinstance(about, dict) or about.get("backupVersion") != _VERSION:
        raise CapabilityError("STORE_TOO_NEW", f"{backup} is of another format than {_VERSION}.", "Upgrade Capability.")
    (folder / _ABOUT).unlink()
    return about
