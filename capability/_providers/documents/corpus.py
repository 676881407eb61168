"""The passages of the approved folders as they are now."""

import hashlib
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from capability._model import limits
from capability._model.errors import CapabilityError, Unreachable
from capability._providers.documents.config import Config
from capability._providers.documents.passages import Passage, passages
from capability._providers.health import Skipped
from capability._providers.walking import File, is_inside, private_files, reason_of, shown, walk
from capability._ranking import Entry
from capability._ranking.embedding import patiently
from capability._system import credential_files, disk
from capability._system.watch import checkpoint


class Document(NamedTuple):
    """One file. `digest` is that of the text that its passages were cut from."""

    folder: str
    path: str
    digest: str
    passages: list[tuple[Passage, Entry]]


@dataclass
class Reading:
    """Every document that could be read, and what could not."""

    documents: list[Document] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


class Corpus:
    """A file is read again only when it has changed."""

    def __init__(self, config: Config, home: Path) -> None:
        self._config, self._home = config, home
        self._lock = threading.Lock()
        self._known: dict[tuple[str, File], Document | str] = {}

    def folders(self) -> dict[str, Path]:
        """The approved folders that exist, by their real paths. Raises Unreachable if none does."""
        found = {os.path.realpath(path): path for path in self._config.path if os.path.isdir(path)}  # noqa: PTH112
        if not found:
            raise Unreachable(
                "NOT_FOUND", f"{shown(self._config.path[0])} is not a folder.", "Check the entry's `path`."
            )
        return found

    def read(self) -> Reading:
        """Bring the passages up to date."""
        reading, room = Reading(), limits.DOCUMENT_BYTES
        with patiently(self._lock):
            known, self._known = self._known, {}
            for folder, path, file in self._files(reading.skipped):
                checkpoint()
                if file.size <= limits.SOURCE_FILE_BYTES and (room := room - file.size) < 0:
                    limit = f"the limit of {limits.DOCUMENT_BYTES // limits.MIB} MiB of text was reached here"
                    reading.skipped.append(Skipped(self._named(folder, path), limit))
                    break
                document = self._known[path, file] = known.get((path, file)) or _document(folder, path, file)
                if isinstance(document, Document):
                    reading.documents.append(document)
                else:
                    reading.skipped.append(Skipped(self._named(folder, path), document))
        return reading

    def _files(self, skipped: list[Skipped]) -> Iterator[tuple[str, str, File]]:
        """Each file once, under its own path if that is among the documents."""
        folders = self.folders()
        skipped += [
            Skipped(shown(path), "it is not a folder")
            for path in self._config.path
            if os.path.realpath(path) not in folders
        ]
        seen: set[str] = set()
        private = private_files(self._home)
        for root, given in folders.items():
            folder = shown(given)
            listing = walk(root, list(folders), self._config.ignores, limits.FOLDER_FILES)
            skipped += [Skipped(self._named(folder, path), reason) for path, reason in listing.skipped]
            for path, file in listing.files.items():
                if file.real in private:
                    skipped.append(Skipped(self._named(folder, path), credential_files.REASON))
                elif file.real == f"{root.rstrip('/')}/{path}":
                    if file.real not in seen:
                        seen.add(file.real)
                        yield folder, path, file
                elif not self._is_document(file.real, list(folders)):
                    skipped.append(Skipped(self._named(folder, path), "it is a link to a file that is left out"))

    def _is_document(self, real: str, roots: list[str]) -> bool:
        inner = (os.path.relpath(real, root) for root in roots if is_inside(real, [root]))
        return any(not self._config.ignores(path, False) for path in inner)

    def _named(self, folder: str, path: str) -> str:
        return f"{folder}/{path}" if len(self._config.path) > 1 else path or "."


def _document(folder: str, path: str, file: File) -> Document | str:
    try:
        text = disk.read_text(Path(file.real), limits.SOURCE_FILE_BYTES)
    except CapabilityError as error:
        return reason_of(error, file)
    if text.count("\0") * 4 > len(text):  # UTF-16 without a byte-order mark decodes without an error
        return "it is not UTF-8 text; save it as UTF-8"
    if credential_files.holds_credentials(path, text.encode()):
        return credential_files.REASON
    title = path.rpartition(".")[0]
    cut = [(one, Entry(" ".join(one.headings[-1:]), _prose(one), _context(title, one))) for one in passages(text)]
    return Document(folder, path, f"sha256:{hashlib.sha256(text.encode()).hexdigest()}", cut)


def _prose(passage: Passage) -> str:
    """The text without the headings that it opens with, which would pass for its first sentence."""
    lines = passage.text.split("\n")
    skippable = {"", *passage.headings}
    start = next((at for at, line in enumerate(lines) if line.strip("#=- \t") not in skippable), 0)
    return "\n".join(lines[start:])


def _context(title: str, passage: Passage) -> str:
    return ". ".join([*passage.headings[:-1], title.replace("/", " ")])
