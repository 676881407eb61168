"""A project's files as one reproducible zip, whose hash names them in bindings, receipts and indexes."""

import base64
import hashlib
import io
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from capability._model import limits
from capability._model.errors import CapabilityError
from capability._system import disk

Files = Mapping[str, bytes]

_INTEGRITY = re.compile(r"(sha256|sha384|sha512)[-:](\S+)")


def pack(files: Files) -> bytes:
    """The same files give the same bytes on every machine, so there is no compression and there are no times."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            member = zipfile.ZipInfo(name)
            member.create_system, member.external_attr = 3, 0o100644 << 16
            archive.writestr(member, files[name])
    return buffer.getvalue()


def digest_of(files: Files) -> str:
    """`sha256:hex` of the packed files."""
    return f"sha256:{hashlib.sha256(pack(files)).hexdigest()}"


def integrity_of(data: bytes) -> str:
    """A hash in the form that indexes use."""
    return f"sha256-{base64.b64encode(hashlib.sha256(data).digest()).decode()}"


def check_integrity(data: bytes, integrity: str, label: str) -> None:
    """Raises HASH_MISMATCH unless the bytes have the stated hash."""
    if not (stated := _INTEGRITY.fullmatch(integrity.strip())):
        raise CapabilityError("HASH_MISMATCH", f"{label} has no usable hash: {integrity!r}.", "Tell its publisher.")
    actual = hashlib.new(stated[1], data).digest()
    if stated[2] != base64.b64encode(actual).decode() and stated[2].lower() != actual.hex():
        cause = f"{label} does not match the index's hash: expected {integrity}, got {stated[1]}:{actual.hex()}."
        raise CapabilityError("HASH_MISMATCH", cause, "Nothing was installed. Tell its publisher.")


def walk(path: Path, *, everything: bool = False) -> Iterator[Path]:
    """The files at or below a path, without hidden files and build leftovers unless `everything` is wanted."""
    if not everything and (path.name.startswith((".", "__pycache__")) or path.suffix in (".pyc", ".egg-info")):
        return
    if path.is_symlink() or not (path.is_dir() or path.is_file()):
        cause = f"{path} is a link or a special file, which could stand for anything on this machine."
        raise CapabilityError("INVALID_PACKAGE_DECLARATION", cause, "Put a copy of the file there.")
    if path.is_file():
        yield path
    else:
        for name in sorted(entry.name for entry in os.scandir(path)):
            yield from walk(path / name, everything=everything)


def read_files(folder: Path, paths: Iterator[Path]) -> dict[str, bytes]:
    """Files by their names within a folder. Raises TOO_LARGE."""
    files, room = {}, limits.HTTP_REPLY_BYTES
    for path in paths:
        data = files[path.relative_to(folder).as_posix()] = disk.read_bytes(path)
        if (room := room - len(data)) < 0 or len(files) > limits.REPOSITORY_FILES:
            limit = f"{limits.HTTP_REPLY_BYTES // limits.MIB} MiB and {limits.REPOSITORY_FILES:,} files"
            raise CapabilityError(
                "TOO_LARGE", f"{folder} is past the limit of {limit}.", "Move data into a dependency."
            )
    return files
