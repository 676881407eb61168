"""A server's command in the sandbox, with the grants of its entry."""

import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol, cast

from capability._host import Host
from capability._model import limits
from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.ports import Source
from capability._model.receipt import Isolation
from capability._model.text import Secrets, inert
from capability._providers.config.models import locate
from capability._providers.mcp.packaged.config import PackageConfig, absolute
from capability._providers.native.exports import granted_folder
from capability._sandbox import KILLED, Allowance, Grants, Launch, Piped, Reach

_GRACE_SECONDS = 1.0
_CPU_SECONDS = 86_400  # it lives as long as its resolver, and each call has a deadline of its own


class Commands(Protocol):
    """The commands of an environment's first package. Its files stay in the cache until this is closed."""

    @property
    def names(self) -> Sequence[str]:
        """What a package manager would install them as."""

    def launch(self, name: str, args: Sequence[str], /) -> Launch:
        """How one is started, once every file has been hashed again."""

    def close(self) -> None:
        """Let go of the files."""


class _Installing(Protocol):
    def commands(self, environment: Binding, /) -> Commands:
        """Fetch an environment from `bind_together`. Raises STALE_BINDING if it does not suit this machine."""


class Package:
    """One locked closure of an entry's package."""

    def __init__(self, host: Host, config: PackageConfig, binder: Source, environment: Binding) -> None:
        self._host, self._config, self._binder, self.environment = host, config, binder, environment
        hosts = config.sandbox.hosts
        self.reach = Reach(hosts, host.settings, f"the sandbox of the provider {config.id}") if hosts else None
        self._commands: Commands | None = None
        self._lock = threading.Lock()

    @property
    def digests(self) -> list[str]:
        """Those of its files."""
        return [artifact.digest for artifact in self.environment.artifacts]

    @property
    def isolation(self) -> Isolation:
        """Where the server runs. One process serves all its calls."""
        runtime = self._host.sandbox.isolation("node" if self._config.scheme == "npm" else "python")
        return runtime.replace(shared_process=True)

    def start(self, variables: Mapping[str, str]) -> "Confined":
        """Raises INVALID_CONFIG, INVALID_GRANT, or what fetching and the sandbox raise."""
        config, settings = self._config, self._host.settings
        read, write = (
            tuple(granted_folder(str(absolute(path)), ("secrets.read",), settings) for path in paths)
            for paths in (config.sandbox.read, config.sandbox.write)
        )
        grants = Grants(read, write, variables, hosts=self.reach)
        grants.folders()
        with self._lock:
            commands = self._commands = self._commands or cast(_Installing, self._binder).commands(self.environment)
        args = [self._absolute(word) for word in config.at_home(config.args, settings.environ)]
        launch = commands.launch(self._chosen(commands.names), args)
        sandbox = self._host.sandbox
        launch = replace(launch, grants=grants, cpu_seconds=_CPU_SECONDS, region=sandbox.region, allowance=Allowance())
        process = sandbox.start(launch)
        return Confined(process if isinstance(process, Piped) else Piped(process), self.reach)

    def close(self) -> None:
        """Let go of the files."""
        with self._lock:
            commands, self._commands = self._commands, None
        if commands:
            commands.close()

    def _absolute(self, word: str) -> str:
        """The server starts in its scratch folder, so a path that begins with a dot is read from the entry's."""
        found = re.fullmatch(r"(--?[\w-]+=)?(\.\.?(?:/.*)?)", word)
        return f"{found[1] or ''}{absolute(locate(found[2], self._config.folder))}" if found else word

    def _chosen(self, names: Sequence[str]) -> str:
        config, package = self._config, self.environment.artifacts[0].name
        usual = names if len(names) == 1 else [name for name in names if name == re.split("[:/]", package)[-1]]
        if chosen := [config.bin] * (config.bin in names) if config.bin else usual:
            return chosen[0]
        remedy = f"Set `bin` to one of {', '.join(names)}." if names else "Name a package that has one."
        lack = f"no command {config.bin}" if config.bin else "several commands" if names else "no command"
        cause = f"{package} has {lack}."
        raise CapabilityError("INVALID_CONFIG", inert(cause), inert(remedy, one_line=True))


class Confined:
    """A sandboxed server as a connection needs it."""

    def __init__(self, process: Piped, reach: Reach | None) -> None:
        self._process, self._reach = process, reach
        self.stdin, self.stdout = process.stdin, process.stdout

    def status(self, wait_seconds: float = 0) -> int | None:
        """The exit status; None if it is still running after the wait."""
        try:
            return self._process.status(wait_seconds)
        except CapabilityError:  # its engine has gone
            return KILLED

    def fate(self) -> str | None:
        """How it ended, as the end of a sentence; None if it has not."""
        if (status := self.status(_GRACE_SECONDS)) is None:
            return None
        return "was killed, as at the sandbox's limit on memory" if status == KILLED else f"exited with status {status}"

    def last_words(self, secrets: Secrets) -> str:
        """The end of its standard error, and any connection that it was refused."""
        text: str = secrets.scrub(self._process.errors.decode(errors="replace"))
        troubles = self._reach.recent_troubles() if self._reach else []
        return " ".join([text.strip()[-limits.ERROR_CHARS // 2 :], *secrets.scrub(troubles)]).strip()

    def end(self, *, wait_first: bool = False) -> None:
        """`wait_first` lets a server whose input was closed leave by itself."""
        self.status(_GRACE_SECONDS if wait_first else 0)
        self._process.kill()
