"""Static indexes and the sites that point to them. Reading one downloads no package and runs nothing."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from packaging.version import InvalidVersion, Version

from capability._host import Host
from capability._model import exchange, json_values, limits
from capability._model.binding import Artifact, Authority, Binding
from capability._model.errors import CapabilityError, Unreachable
from capability._model.exchange import Index, IndexPackage, Listed, Site
from capability._model.hashing import digest
from capability._model.need import Need
from capability._model.ports import Candidate, Content, Runner
from capability._providers.native.fetching import Fetcher, Permit, address, linked, shown
from capability._providers.native.source import INSTALLED
from capability._system.http import origin
from capability._system.watch import report

_DISCOVERY_PATHS = ("/.well-known/capabilities", "/.well-known/capabilities.json")

_FRESH_SECONDS = 300  # how long a server goes by the indexes that it has read


@dataclass(frozen=True)
class Offer:
    """One capability of one release, and the index that lists it."""

    listed: Listed
    package: IndexPackage
    index: str


@dataclass
class Federation:
    """The indexes that were read, nearest first, and why others were not."""

    indexes: dict[str, tuple[Index, str]] = field(default_factory=dict)  # by address, with the document's digest
    problems: dict[str, CapabilityError] = field(default_factory=dict)

    def offers(self) -> dict[str, list[Offer]]:
        """Each id's releases, best first. An id belongs to the nearest index and package that list it."""
        found: dict[str, list[Offer]] = {}
        for offer in self._offers():
            rivals = found.setdefault(offer.listed.manifest.id, [offer])
            if offer is not rivals[0] and (rivals[0].index, rivals[0].package.name) == (
                offer.index,
                offer.package.name,
            ):
                rivals.append(offer)
        return {id: sorted(rivals, key=_newness, reverse=True) for id, rivals in found.items()}

    def warnings(self) -> list[str]:
        """A sentence for each index that was not read."""
        return [f"The index {shown(url)} was not read: {error.message}" for url, error in self.problems.items()]

    def _offers(self) -> Iterator[Offer]:
        for url, (index, _) in self.indexes.items():
            for package in index.packages:
                yield from (Offer(listed, package, url) for listed in package.capabilities)


def federate(fetcher: Fetcher, places: Sequence[str]) -> Federation:
    """Read indexes (addresses or paths) and those that they federate: each once, and only so many.

    Raises the first one's error if none can be read.
    """
    federation = Federation()
    waiting = deque(dict.fromkeys(map(address, places)))
    seen = set(waiting)
    while waiting:
        url = waiting.popleft()
        if len(federation.indexes) + len(federation.problems) >= limits.FEDERATED_INDEXES:
            cause = f"at most {limits.FEDERATED_INDEXES} indexes are read, and {len(waiting) + 1} were left."
            federation.problems[url] = CapabilityError("TOO_LARGE", cause)
            break
        try:
            report(f"Reading the index {shown(url)}")
            reply = fetcher.fetch(url)
            data = json_values.parse(reply.body, shown(url))
            index = exchange.load(Index, data, shown(url), "INVALID_INDEX")
            links = [linked(reply.url, reference) for reference in index.federates or ()]
        except CapabilityError as error:
            federation.problems[url] = error
            continue
        federation.indexes[reply.url] = index, digest(data)
        waiting += [link for link in dict.fromkeys(links) if link not in seen]
        seen.update(links, [reply.url])
    if federation.problems and not federation.indexes:
        raise next(iter(federation.problems.values()))
    return federation


def probe(host: Host, site: str, permit: Permit | None = None) -> dict[str, Any]:
    """A site's discovery document and what its indexes list. Raises NOT_FOUND, INVALID_DOCUMENT or Unreachable.

    `permit` sees every address before it is fetched, and refuses one by raising CapabilityError.
    """
    base = origin(site if "://" in site else f"https://{site}")
    with closing(Fetcher(host.settings, permit)) as fetcher:
        url, document = _discover(fetcher, base)
        links = [linked(url, reference) for reference in document.indexes]
        federation = federate(fetcher, links)
    indexes = [
        {"url": shown(url), "digest": hashed, **index.document()} for url, (index, hashed) in federation.indexes.items()
    ]
    indexes += [{"url": shown(url), "error": error.document()} for url, error in federation.problems.items()]
    return {"origin": base, "discoveryUrl": shown(url), "document": document.document(), "indexes": indexes}


class IndexSource(Content):
    """Lists what indexes offer. Nothing here can run: a candidate says how to install it."""

    id = kind = "index"
    loadable = True

    def __init__(self, host: Host, urls: Sequence[str]) -> None:
        self._fetcher, self._urls = Fetcher(host.settings), urls
        self._candidates: list[Candidate] | None = None
        self._host, self._read_at = host, 0.0

    def find(self, need: Need, /) -> Sequence[Candidate]:
        """The best release of every listed capability that is not installed."""
        if self._candidates is None or time.monotonic() - self._read_at > _FRESH_SECONDS:
            federation = federate(self._fetcher, self._urls)
            self._candidates = [
                self._candidate(offers, federation.warnings()) for offers in federation.offers().values()
            ]
            self._read_at = time.monotonic()
            if federation.problems and not self._candidates:
                raise Unreachable("UNREACHABLE", " ".join(federation.warnings()))
        releases = self._host.store.documents.all(INSTALLED).values()
        installed = {export["manifest"]["id"] for release in releases for export in release["exports"]}
        return [candidate for candidate in self._candidates if candidate.id not in installed]

    def bind(self, candidate: Candidate, need: Need, /) -> Binding:
        """Pin the listing, which is all that is known before an install."""
        assert candidate.contract
        package, effects = candidate.data[0].package, candidate.contract.effects
        return Binding(
            source=self.id,
            locator=f"{package.name}=={package.version}",
            contract=candidate.contract,
            artifacts=(Artifact(name=candidate.id, digest=f"sha256:{digest(package.document())}"),),
            authority=Authority(complete=True, effects=effects, note="As listed; it can't run until it is installed."),
            evidence=(f"Listed in {shown(candidate.data[0].index)}.",),
        )

    def open(self, binding: Binding, /) -> Runner:
        """Raises NOT_EXECUTABLE."""
        raise CapabilityError("NOT_EXECUTABLE", f"{binding.contract.id} is not installed.", "Use `cap install`.")

    def load(self, candidate: Candidate, file: str | None, visible: Sequence[Candidate], /) -> dict[str, Any]:
        """The package, the manifest and the other versions of a listing."""
        if file:
            raise CapabilityError("NOT_FOUND", f"{candidate.id} has no supporting files.")
        best = candidate.data[0]
        package = best.package.document()
        del package["capabilities"]
        versions = [offer.listed.manifest.version for offer in candidate.data]
        listing = {"manifest": best.listed.manifest.document(), "package": package, "versions": versions}
        return listing | {"index": shown(best.index)}

    def close(self) -> None:
        """Close the connections."""
        self._fetcher.close()

    def _candidate(self, offers: list[Offer], warnings: list[str]) -> Candidate:
        contract = offers[0].listed.manifest.contract()
        # Only its code says what it takes by position, and a bare value must not rule it out before that is read.
        fields = tuple((contract.input or {}).get("properties", ()))
        contract = contract.replace(positional=contract.positional or fields or None)
        return Candidate.of(
            contract,
            self.id,
            self.kind,
            executable=False,
            notices=(f"Install it with `cap install {contract.id} --index {shown(offers[0].index)}`.", *warnings),
            data=offers,
        )


def _discover(fetcher: Fetcher, base: str) -> tuple[str, Site]:
    failure = CapabilityError("NOT_FOUND", f"{base} serves neither {' nor '.join(_DISCOVERY_PATHS)}.")
    for path in _DISCOVERY_PATHS:
        reply = fetcher.get(url := base + path)
        if reply.ok and not reply.body.lstrip().startswith(b"<"):  # many sites answer every path with their home page
            return reply.url, exchange.load(Site, json_values.parse(reply.body, url), url)
        if reply.status >= 500 or reply.status in (401, 403, 429):
            failure = Unreachable("UNREACHABLE", f"{url} answered with status {reply.status}.")
    raise failure


def _newness(offer: Offer) -> tuple[bool, Version]:
    try:
        version = Version(offer.package.version)
    except InvalidVersion:
        return False, Version("0")
    return not version.is_prerelease, version
