"""From pins to a binding: every wheel's hash, size and licence, and what the index says against it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from email.message import Message
from typing import Any

from capability.protocol import OPAQUE, Artifact, Binding, Contract, Host, Unreachable, timestamp
from capability_binders._shared.packages import (
    CONTAINED,
    check_size,
    closure_limit,
    cooldown_days,
    side_by_side,
    stranger_notices,
)
from capability_binders.pypi._index import Listing, Offer
from capability_binders.pypi._locking import Pin
from capability_binders.pypi._notices import release_notices, vulnerabilities
from capability_binders.pypi._platforms import Platform
from capability_binders.pypi._references import Wanted
from capability_binders.pypi._supply import Supply
from capability_binders.pypi._wheels import licence


@dataclass(frozen=True)
class Release:
    """A pinned wheel with all that is known of it."""

    artifact: Artifact
    listing: Listing
    metadata: Message
    document: dict[str, Any]  # from the JSON API
    notices: tuple[str, ...]


class Surveyor:
    """Learns about the wheels that were pinned for some references."""

    def __init__(self, host: Host, supply: Supply, wanted: Sequence[Wanted], *, named: bool) -> None:
        self._host, self._supply, self._wanted, self._named = host, supply, wanted[0], named
        self._wheels = {item.name: item.wheel for item in wanted if item.wheel}
        self._asked = {item.name for item in wanted} - self._wheels.keys()

    def releases(self, pins: list[Pin]) -> list[Release]:
        """One for each pin. Raises TOO_LARGE before any wheel is downloaded, unless no server tells its size."""
        self._check_size(pins)
        located = side_by_side(self._locate, pins)
        self._check_size([pin for pin, _ in located])
        releases = side_by_side(lambda pair: self._release(*pair, whole=self._named), located)
        self._check_size([release.artifact for release in releases])
        return releases

    def binding(self, releases: list[Release], platform: Platform) -> Binding:
        """The binding of a whole closure, with no plan yet."""
        wanted, first = self._wanted, releases[0]
        version = str(first.artifact.version)
        notices = [notice for release in releases for notice in release.notices]
        if self._named and not wanted.wheel:
            notices += stranger_notices(self._host, "pypi", wanted.name, first.listing.first_upload)
        summary = " ".join(first.metadata.get("Summary", "").split())
        return Binding(
            source="pypi",
            locator=wanted.locator(version),
            contract=Contract(
                id=f"pypi/{wanted.name}", version=version, name=wanted.name, description=summary, effects=(OPAQUE,)
            ),
            artifacts=tuple(release.artifact for release in releases),
            authority=CONTAINED,
            details={"platform": platform.name},
            evidence=(f"Every wheel of the closure ({len(releases)}) is locked by SHA-256; no setup code runs.",),
            notices=tuple(notices),
        )

    def environment(self, releases: list[Release], platform: Platform, requirements: Sequence[str]) -> Binding:
        """The binding of several requirements together."""
        notices = [notice for release in releases for notice in release.notices]
        for release in releases:
            if (name := release.artifact.name.removeprefix("pypi:")) in self._asked:
                notices += stranger_notices(self._host, "pypi", name, release.listing.first_upload)
        return Binding(
            source="pypi",
            locator=f"pypi:{self._wanted.name}",
            contract=Contract(id="pypi/environment", name="environment", effects=(OPAQUE,)),
            artifacts=tuple(release.artifact for release in releases),
            authority=CONTAINED,
            details={"platform": platform.name, "requirements": list(requirements)},
            evidence=("Every wheel that it needs is locked by SHA-256; no setup code runs.",),
            notices=tuple(notices),
        )

    def describe(self, pins: list[Pin]) -> dict[str, Any]:
        """The first pin's release as JSON data. Nothing that it needs is fetched."""
        release = self._release(*self._locate(pins[0]), whole=False)
        pin, metadata, listing = pins[0], release.metadata, release.listing
        links = [text.partition(",")[::2] for text in metadata.get_all("Project-URL", [])]
        links += [("Homepage", url) for url in metadata.get_all("Home-page", [])]
        wheel = {"filename": pin.filename, "sha256": release.artifact.digest[7:], "size": release.artifact.size}
        strange = () if self._wanted.wheel else stranger_notices(self._host, "pypi", pin.name, listing.first_upload)
        return {
            "name": metadata.get("Name", pin.name),
            "version": pin.version,
            "summary": metadata.get("Summary"),
            "requiresPython": metadata.get("Requires-Python"),
            "license": release.artifact.license,
            "projectUrls": {label.strip(): url.strip() for label, url in links},
            "wheel": wheel | {"uploadedAt": pin.uploaded and timestamp(pin.uploaded.timestamp())},
            "dependencies": [f"{other.name}=={other.version}" for other in pins[1:]],
            "status": listing.status,
            "yanked": bool(listing.files[pin.filename].yanked),
            "vulnerabilities": vulnerabilities(release.document),
            "notices": [*release.notices, *strange],
        }

    def _locate(self, pin: Pin) -> tuple[Pin, Listing]:
        index = self._supply.index
        if wheel := self._wheels.get(pin.name):
            pin = replace(pin, sha256=self._supply.admit(wheel).partition(":")[2])
            listing = Listing(wheel.parent.as_uri(), {pin.filename: Offer(wheel.as_uri())})
        else:
            listing = index.locate(pin.name, pin.filename)
        return replace(pin, size=pin.size or index.transport.size(listing.files[pin.filename].url)), listing

    def _release(self, pin: Pin, listing: Listing, *, whole: bool) -> Release:
        url = listing.files[pin.filename].url
        digest, size = f"sha256:{(pin.sha256 or '').lower()}", pin.size
        if not pin.sha256 or not size:
            found, size = self._supply.add(url, closure_limit(self._named))
            digest = digest if pin.sha256 else found
        artifact = Artifact(
            name=f"pypi:{pin.name}", version=pin.version, digest=digest, filename=pin.filename, size=size
        )
        metadata = self._supply.metadata(artifact, url, whole=whole)
        notices: list[str] = []
        try:
            document = self._supply.index.release(listing, pin.name, pin.version)
        except Unreachable:
            document = {}
            notices.append(f"The index could not be asked about vulnerabilities in {pin.name} {pin.version}.")
        notices += release_notices(pin, listing, document, cooldown_days(self._host.settings.environ))
        return Release(artifact.replace(license=licence(metadata)), listing, metadata, document, tuple(notices))

    def _check_size(self, wheels: list[Pin] | list[Artifact]) -> None:
        check_size(self._wanted.name, sum(wheel.size or 0 for wheel in wheels), named=self._named)
