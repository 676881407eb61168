"""A provider's program: started with only the variables named for it, and ended with all that it started."""

import errno
import os
import re
import shutil
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import Field, field_validator

from capability._model import limits
from capability._model.errors import CapabilityError, Unreachable
from capability._model.text import Secrets
from capability._providers.config import LocalPath, ProviderConfig, Text, locate

_INHERITED = ("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER")
SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".php", ".jar", ".dll")
_STDERR_BYTES = 64 * limits.KIB
_GRACE_SECONDS = 1.0
# Its input closes however this process ends, even by SIGKILL, and it then ends the group.
_REAPER = 'read _; kill -s TERM -- "-$0" && sleep 2 && kill -s KILL -- "-$0"'


class ProgramConfig(ProviderConfig):
    """The fields of an entry that starts a program."""

    env: dict[str, Text] = Field(default_factory=dict, repr=False)
    cwd: LocalPath | None = None

    @field_validator("env")
    @classmethod
    def _names(cls, env: dict[str, str]) -> dict[str, str]:
        if bad := [name for name in env if not re.fullmatch(r"[^=\0]+", name)]:
            raise ValueError(f"{bad[0].partition('=')[0]!r} is not followed by a colon and its value")
        return env

    @property
    def directory(self) -> Path:
        """Where the program runs."""
        return self.cwd or self.folder

    def environment(self, environ: Mapping[str, str]) -> dict[str, str]:
        """The entry's own variables, over the few without which no program works."""
        return {name: environ[name] for name in _INHERITED if name in environ} | self.env

    def scripts(self, args: Sequence[str]) -> list[Path]:
        """The arguments that name a file of code, which is as much the program as its interpreter is."""
        paths = (self.directory / word for word in args if word.endswith(SCRIPTS))
        return [path for path in paths if os.access(path, os.R_OK) and path.is_file()]

    def executable(self, command: str, environ: Mapping[str, str]) -> str:
        """The program's path. Raises Unreachable if there is none."""
        if not self.directory.is_dir():
            raise Unreachable("PROVIDER_UNREACHABLE", f"The folder {self.directory} of {self.id} does not exist.")
        folders = self.environment(environ).get("PATH", os.defpath).split(os.pathsep)
        search = os.pathsep.join(str(self.directory / folder) for folder in folders if folder)
        places = [str(locate(command, base)) for base in (self.folder, self.directory)] if "/" in command else [command]
        for place in places:
            if found := shutil.which(place, path=search):
                return found
        problem = "is not executable" if "/" in command and Path(places[0]).exists() else "was not found"
        remedy = "Put its arguments in `args`." if " " in command else "Install it, or correct `command`."
        raise Unreachable(
            "PROVIDER_UNREACHABLE", self.redact(f"The program {command!r} of {self.id} {problem}."), remedy
        )


class Program:
    """A running process group with piped input and output. The group ends when its leader does."""

    def __init__(self, argv: Sequence[str], env: Mapping[str, str], directory: Path) -> None:
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        try:
            self._process = subprocess.Popen(
                argv, 0, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=directory, start_new_session=True
            )
        except OSError as error:
            remedy = "Check the interpreter on its first line." if error.errno in (errno.ENOENT, errno.ENOEXEC) else ""
            cause = f"{argv[0]} could not be started: {error.strerror}."
            raise CapabilityError("EXECUTION_FAILED", cause, remedy) from None
        assert self._process.stdin and self._process.stdout
        self.stdin, self.stdout = self._process.stdin, self._process.stdout
        self._reaper = subprocess.Popen(
            ["/bin/sh", "-c", _REAPER, str(self._process.pid)],
            stdin=pipe,
            stdout=nowhere,
            stderr=nowhere,
            env={"PATH": os.defpath},
            cwd="/",
            start_new_session=True,
        )
        self._owner = os.getpid()
        self._stderr = b""
        self._ended = threading.Event()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        threading.Thread(target=self._attend, daemon=True).start()

    def status(self, wait_seconds: float = 0) -> int | None:
        """The exit status, negative for a signal; None if it is still running after the wait."""
        return self._process.returncode if self._ended.wait(wait_seconds) else None

    def fate(self) -> str | None:
        """How it ended, as the end of a sentence; None if it has not."""
        status = self.status(_GRACE_SECONDS)
        if status is None:
            return None
        return f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"

    def last_words(self, secrets: Secrets) -> str:
        """The end of its standard error. Secrets go first, since a cut could leave half of one."""
        text: str = secrets.scrub(self._stderr.decode(errors="replace"))
        return text.strip()[-limits.ERROR_CHARS // 2 :]

    def end(self, *, wait_first: bool = False) -> None:
        """End the group, by force if need be. `wait_first` lets a program whose input was closed leave by itself."""
        if os.getpid() != self._owner:  # a forked child must not end its parent's programs
            return
        self._ended.wait(_GRACE_SECONDS if wait_first else 0)
        for number in (signal.SIGTERM, signal.SIGKILL):
            if not self._ended.is_set():
                self._signal(number)
                self._ended.wait(_GRACE_SECONDS)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def _listen(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stream:
            while chunk := stream.read(_STDERR_BYTES):
                self._stderr = (self._stderr + chunk)[-_STDERR_BYTES:]

    def _attend(self) -> None:
        self._process.wait()
        self._signal(signal.SIGKILL)  # a helper that held the pipes open would make the dead program look busy
        self._reaper.kill()
        self._reaper.communicate()
        self._listener.join(_GRACE_SECONDS / 4)
        self._ended.set()
