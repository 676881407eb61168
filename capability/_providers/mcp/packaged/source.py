"""An `mcp` entry with a `package`. Each closure that is in use has a server of its own."""

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from capability._host import Host
from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.need import Need
from capability._model.policy import Policy, labels, package_label, strictest
from capability._model.ports import Candidate, Content, Releases, Runner, Source, releases_of
from capability._providers.binders import Binders
from capability._providers.health import Changes, Inventory
from capability._providers.mcp import tools
from capability._providers.mcp.catalogue import CatalogueCache
from capability._providers.mcp.packaged.config import PackageConfig
from capability._providers.mcp.packaged.program import Package
from capability._providers.mcp.packaged.release import Release, with_package
from capability._providers.script.languages import Environments

_PINS = "server-package"


class PackagedSource(Content, Releases):
    """The package is pinned when it is first used, and stays so until the entry names another or a lock does."""

    kind = "mcp"
    portable = True

    def __init__(self, host: Host, config: PackageConfig) -> None:
        self.id, self.offers_reads = config.id, config.offers_reads
        self._host, self.config = host, config
        self._scheme, self._requirement = config.scheme, config.requirement
        self._binders = Binders(host)
        self._lock = threading.RLock()
        self._policy = Policy()
        self._pinned: Binding | None = None
        self._servers: dict[str, Release] = {}

    def find(self, need: Need, /) -> Sequence[Candidate]:
        """The tools of the pinned release. It is started only if no fresh catalogue is cached."""
        return self._usual().find(need)

    def known(self) -> Sequence[Candidate]:
        """The tools that it last listed, however long ago."""
        return tools.candidates(self.config, last) if (last := CatalogueCache(self._host, self.config).last()) else ()

    def bind(self, candidate: Candidate, need: Need, /) -> Binding:
        """Pin a tool to its definition and to the files of the package."""
        return self._usual().bind(candidate, need)

    def open(self, binding: Binding, /) -> Runner:
        """Reach the server that runs a binding's own files. Raises STALE_BINDING."""
        return self.holding(binding).open(binding)

    def holding(self, binding: Binding) -> Release:
        """This provider with a stored or locked binding's files, if those are the entry's package."""
        environment = self._environment(binding)
        with self._lock:
            return self._servers.get(_key(environment)) or self._server(self._environment(self.attest(binding)))

    def obey(self, policy: Policy) -> None:
        """Refuse the packages, licences and hosts that a policy denies."""
        self._policy = policy

    def changes(self) -> Changes:
        """How the server's tools differ from the cached ones."""
        return self._usual().changes()

    def refresh(self) -> None:
        """Replace the cached catalogue."""
        self._usual().refresh()

    def inventory(self) -> Inventory:
        """The release in use, and whether its list of tools broke off."""
        if not (pinned := self._pinned):
            return Inventory()
        package = pinned.artifacts[0]
        return Inventory({"package": package.name, "version": package.version}, self._usual().inventory().skipped)

    def platform(self) -> str:
        """That of the package's binder."""
        return self._releases.platform()

    def attest(self, binding: Binding, /) -> Binding:
        """The binding with its packages as their files describe them. Nothing is started. Raises LOCK_DRIFT."""
        return self._with(binding, self._releases.attest(self._environment(binding)))

    def latest(self, binding: Binding, /) -> Binding:
        """The tool in the newest release that the entry allows, which is started to list it."""
        server, need = self._server(self._lock_package(refresh=True)), Need(intent="", id=binding.contract.id)
        for candidate in server.find(need):
            if candidate.id == need.id:
                return server.bind(candidate, need)
        raise CapabilityError("LOCK_DRIFT", f"{need.id} is gone.")

    def for_platform(self, binding: Binding, platform: str, /) -> Binding:
        """The same tool and releases, with the files that another platform needs."""
        return self._with(binding, self._releases.for_platform(self._environment(binding), platform))

    def fetch(self, binding: Binding, /) -> None:
        """Put its packages in the cache."""
        self._releases.fetch(self._environment(binding))

    def replaced(self, binding: Binding, /) -> Sequence[str]:
        """How its packages now differ at their origin."""
        return self._releases.replaced(self._environment(binding))

    def advisories(self, binding: Binding, /) -> Sequence[str]:
        """What the indexes say against its packages."""
        return self._releases.advisories(self._environment(binding))

    def close(self) -> None:
        """End the servers that were started."""
        for server in list(self._servers.values()):
            server.close()
        self._binders.close()

    @property
    def _binder(self) -> Source:
        return self._binders.named(self._scheme)

    @property
    def _releases(self) -> Releases:
        return releases_of(self._binder)

    def _usual(self) -> Release:
        with self._lock:
            self._pinned = self._pinned or self._pin()
            return self._server(self._pinned)

    def _pin(self) -> Binding:
        """A file on this machine is its own pin."""
        if self.config.names_a_file:
            return self._lock_package()
        documents, key = self._host.store.documents, digest([self._scheme, self._requirement, self.platform()])
        if (kept := documents.get(_PINS, key)) and self._releases.answers_here(pinned := Binding.model_validate(kept)):
            return pinned
        pinned = self._lock_package()
        with suppress(CapabilityError):  # a home that can't be written
            documents.put(_PINS, key, pinned.document())
        return pinned

    def _lock_package(self, *, refresh: bool = False) -> Binding:
        name = re.match(r"@?[\w./-]*", self._requirement)
        self._admit([package_label(f"package:{self._scheme}:{name and name[0]}")])
        return cast(Environments, self._binder).bind_together([self._requirement], refresh=refresh)

    def _server(self, environment: Binding) -> Release:
        with self._lock:
            if (key := _key(environment)) not in self._servers:
                own, inherited = labels(environment, self.kind)
                self._admit([label for label in (*own, *inherited) if label.startswith(("package:", "license:"))])
                package = Package(self._host, self.config, self._binder, environment)
                self._servers[key] = Release(self._host, self.config, package)
            return self._servers[key]

    def _admit(self, named: list[str]) -> None:
        hosts = map(self._policy.decide_host, self.config.sandbox.hosts)
        if (decision := strictest([self._policy.decide((), (), named), *hosts])).verdict == "deny":
            raise CapabilityError("PERMISSION_DENIED", f"The MCP server {self.id} may not run: {decision.reason}.")

    def _environment(self, binding: Binding) -> Binding:
        """A tool's packages, as the binding that their binder made. Raises STALE_BINDING for another entry's."""
        details = {key: value for key, value in binding.details.items() if key not in ("tool", "grants")}
        if details.get("requirements") != [self._requirement] or len(binding.artifacts) < 2:
            raise CapabilityError("STALE_BINDING", f"{binding.locator} was not bound to {self.config.command}.")
        parts = {"artifacts": binding.artifacts[1:], "details": details, "evidence": binding.evidence[1:]}
        return binding.replace(source=self._scheme, **parts)

    def _with(self, binding: Binding, environment: Binding | None) -> Binding:
        assert environment
        bare = binding.replace(artifacts=binding.artifacts[:1], evidence=binding.evidence[:1], notices=())
        return with_package(self.config, bare, environment)


def _key(environment: Binding) -> str:
    return digest([[artifact.document() for artifact in environment.artifacts], environment.details])
