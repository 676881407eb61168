"""Where the sign-in to one server is kept, and how a person is told to make it. This imports no SDK."""

import secrets
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress

from capability._host import Host
from capability._model.hashing import digest
from capability._providers.mcp.config import Config
from capability._system import disk


class Account:
    """It belongs to one context, entry id and address, so an entry that is pointed elsewhere has none."""

    def __init__(self, host: Host, config: Config) -> None:
        self._host, self._id = host, config.id
        self.folder = host.settings.sign_ins / digest([config.id, config.url])[:40]

    def mark(self) -> str:
        """What tells this sign-in from any other, since each may be shown other tools. Empty if there is none."""
        with suppress(OSError):
            return (self.folder / "mark").read_text()
        return ""

    def begin(self) -> None:
        """Note that the person has just signed in."""
        disk.write_bytes(self.folder / "mark", secrets.token_hex(16).encode(), mode=0o600)

    def erase(self) -> None:
        """Remove everything that is kept."""
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder)

    def command(self, scopes: Sequence[str] = ()) -> str:
        """The command that signs in, from any folder."""
        words = ["cap", "login", self._id, *(f"--scope={scope}" for scope in scopes)]
        if file := self._host.providers_file:
            words += ["--providers", str(file)]
        if context := self._host.settings.context:
            words += ["--context", context]
        return shlex.join(words)
