"""Files on their way into and out of a guest. In, they are mounted; out, they come over the channel as they are."""

import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from capability._model import json_values, limits
from capability._model.allowance import current_allowance
from capability._model.errors import CapabilityError, disk_error
from capability._model.held import Held, held_in
from capability._model.receipt import Isolation
from capability._model.text import clip, inert
from capability._sandbox.base import NOBODY, Launch
from capability._system import holding

_FILES = object()  # a key that no JSON has
_NAME_BYTES, _PATH_BYTES = 255, 1024
_SENT_BYTES_PER_SECOND = 16 * limits.MIB


class Inbox:
    """A folder that one guest mounts read-only. It holds the files of the call under way, and no others."""

    def __init__(self, isolation: Isolation, staging: Path | None) -> None:
        self._same_paths = isolation.mode == "landlock"
        # There, root's guest is nobody and comes by the host's path. The folder below then keeps other users out.
        self._for_nobody = self._same_paths and os.geteuid() == 0
        try:
            outer = Path(tempfile.mkdtemp(dir=holding.private_root(staging if isolation.kind == "docker" else None)))
            outer.chmod(0o711 if self._for_nobody else 0o700)
            self.mount = outer / "in"
            holding.lay_out(None, self.mount)
        except OSError as error:
            raise disk_error(error) from None
        self.close = weakref.finalize(self, _remove, outer, os.getpid())

    def filled(self, request: Any, launch: Launch) -> Any:
        """The request, with `{"path": ...}` in the guest's terms under the `$bytes` of each file that it brings."""
        inside = self.mount if self._same_paths else launch.places()[self.mount]

        def placed(value: Any) -> Any:
            if content := held_in(value):
                relative = f"files/{content.sha256[:16]}/{value.get('$file', 'input')}"
                holding.lay_out(content, self.mount / relative)
                return value | {"$bytes": {"path": f"{inside}/{relative}"}}
            if isinstance(value, dict):
                return {key: placed(item) for key, item in value.items()}
            return [placed(item) for item in value] if isinstance(value, list | tuple) else value

        try:
            self.empty()
            (files := self.mount / "files").mkdir(0o700)
            files.chmod(0o750 if self._for_nobody and _given_to_nobody(files) else 0o700 if self._same_paths else 0o755)
            return placed(request)
        except OSError as error:
            raise disk_error(error) from None

    def empty(self) -> None:
        """Take the last call's files away."""
        shutil.rmtree(self.mount / "files", ignore_errors=True)


class Written:
    """The files that one call hands over. Foreign code names and sizes them, so each is checked."""

    def __init__(self) -> None:
        self.files: dict[str, Held] = {}
        self._folders: set[str] = set()
        self._spent = 0

    def announced(self, header: bytes) -> tuple[str, int, float]:
        """A file's name and size, and the seconds that sending it may add to the call. Raises unless it is taken."""
        try:
            name, size = json_values.loads(header)
        except (ValueError, TypeError, RecursionError):
            name = size = None
        if not isinstance(name, str) or not isinstance(size, int) or size < 0:
            raise CapabilityError("CRASHED", "The called code wrote over the channel that carries its files.")
        parts = name.split("/")
        above = {"/".join(parts[:count]) for count in range(1, len(parts))} if _is_plain(name) else None
        if above is None or name in self.files or name in self._folders or not self.files.keys().isdisjoint(above):
            shown = clip(inert(name.encode(errors="replace").decode(), one_line=True), 200)
            raise CapabilityError("INVALID_OUTPUT", f"The call wrote a file whose name can't be used: {shown}.")
        self._folders |= above
        self._spent += size
        if self._spent > current_allowance().scratch_bytes or len(self.files) >= limits.WRITTEN_FILES:
            most = f"{limits.WRITTEN_FILES:,} files and {current_allowance().scratch_bytes // limits.MIB} MiB"
            raise CapabilityError("OUTPUT_TOO_LARGE", f"The call wrote more than the limit of {most}.")
        return name, size, size / _SENT_BYTES_PER_SECOND

    def take(self, name: str, pieces: Iterable[bytes]) -> None:
        """Keep an announced file."""
        self.files[name] = holding.hold(pieces)

    def beside(self, reply: Any) -> Any:
        """A reply, with the files that came before it."""
        if self.files and isinstance(reply, dict):
            reply[_FILES], self.files, self._folders = self.files, {}, set()
        return reply


def files_of(reply: Any) -> dict[str, Held]:
    """The files that a call sent before its reply."""
    return dict(reply.get(_FILES, {})) if isinstance(reply, dict) else {}


def _is_plain(name: str) -> bool:
    return (
        not re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", name)
        and len(name.encode()) <= _PATH_BYTES
        and all(part not in ("", ".", "..") and len(part.encode()) <= _NAME_BYTES for part in name.split("/"))
    )


def _given_to_nobody(folder: Path) -> bool:
    try:
        os.chown(folder, -1, NOBODY)
    except OSError:  # then the guest can't become nobody either
        return False
    return True


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
