"""One locked release of a packaged server, as a source of tools."""

from contextlib import nullcontext
from typing import Any

from capability._host import Host
from capability._model.binding import Binding
from capability._model.need import Need
from capability._model.ports import Candidate, Outcome
from capability._model.receipt import Isolation
from capability._providers.mcp.catalogue import CatalogueCache
from capability._providers.mcp.packaged.config import PackageConfig, absolute
from capability._providers.mcp.packaged.program import Confined, Package
from capability._providers.mcp.server import Server
from capability._providers.mcp.source import McpSource


class Release(McpSource):
    """Its server is started in the sandbox, and its bindings name the package's files."""

    def __init__(self, host: Host, config: PackageConfig, package: Package) -> None:
        super().__init__(host, config)
        self._entry, self._package = config, package
        self._server, self._cache = _Server(host, config, package), _Cache(host, config, package)

    @property
    def isolation(self) -> Isolation:
        """Where the server runs."""
        return self._package.isolation

    def bind(self, candidate: Candidate, need: Need, /) -> Binding:
        """Pin a tool to its definition and to the files of the package."""
        return with_package(self._entry, super().bind(candidate, need), self._package.environment)

    def call(self, binding: Binding, input: Any, out: str | None) -> Outcome:
        """Call a tool once, and note the hosts that the server contacts meanwhile."""
        with reach.watching() if (reach := self._package.reach) else nullcontext():
            return super().call(binding, input, out)

    def close(self) -> None:
        """End the server, and let go of its files."""
        super().close()
        self._package.close()


def with_package(config: PackageConfig, tool: Binding, environment: Binding) -> Binding:
    """A tool's binding with its server's packages, and with what the sandbox grants them."""
    sandbox, package = config.sandbox, environment.artifacts[0]
    granted = [f"Its server is {package.name} {package.version}, which runs in a sandbox."]
    granted += [f"It may read {absolute(path)}." for path in sandbox.read]
    granted += [f"It may change {absolute(path)}." for path in sandbox.write]
    granted += [f"It may reach {host}." for host in sandbox.hosts]
    unclassified = "It has only what its entry grants, and the providers file does not classify it."
    return tool.replace(
        artifacts=(*tool.artifacts, *environment.artifacts),
        authority=tool.authority if tool.authority.complete else tool.authority.replace(note=unclassified),
        details=environment.details | {"tool": tool.details.get("tool"), "grants": {"hosts": list(sandbox.hosts)}},
        evidence=(*tool.evidence, *environment.evidence),
        notices=(*tool.notices, *config.redact(granted), *environment.notices),
    )


class _Server(Server):
    def __init__(self, host: Host, config: PackageConfig, package: Package) -> None:
        super().__init__(host, config)
        self._package = package

    def _run(self, from_file: dict[str, str]) -> Confined:
        """It inherits no variable."""
        own = self._config.environment(self._host.settings.environ)
        return self._package.start(from_file | {name: own[name] for name in self._config.env})


class _Cache(CatalogueCache):
    def __init__(self, host: Host, config: PackageConfig, package: Package) -> None:
        super().__init__(host, config)
        self._digests = package.digests

    def _program(self) -> list[Any]:
        return [*super()._program(), *self._digests]
