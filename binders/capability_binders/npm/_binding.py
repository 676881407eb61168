"""From a reference to a binding: every tarball's hash, size and licence, and what the registry says against it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import IO, Any

from capability.protocol import OPAQUE, Artifact, Binding, CapabilityError, Contract, Host, clip, inert, limits
from capability_binders._shared import packages
from capability_binders._shared.packages import because, side_by_side
from capability_binders.npm._asking import Asked
from capability_binders.npm._locking import Pin, check_dependencies, lock, strongest
from capability_binders.npm._platforms import Platform, is_supported
from capability_binders.npm._references import Wanted
from capability_binders.npm._registry import Packument, fields
from capability_binders.npm._supply import Supply, label_of

_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall")


@dataclass(frozen=True)
class Release:
    """A pinned tarball with all that is known of it."""

    pin: Pin
    artifact: Artifact
    manifest: dict[str, Any]
    notices: tuple[str, ...] = ()

    @property
    def weight(self) -> int:
        """The most bytes that it is said to take, packed or unpacked."""
        unpacked = fields(self.manifest.get("dist")).get("unpackedSize")
        return max(self.artifact.size or 0, unpacked if isinstance(unpacked, int) else 0)


class Surveyor:
    """Locks some references together, and learns about what was pinned for them."""

    def __init__(self, host: Host, supply: Supply, wanted: Sequence[Wanted], *, named: bool) -> None:
        self._host, self._supply, self._named = host, supply, named
        self._days = packages.cooldown_days(host.settings.environ)
        self._asked = [Asked(supply, one) for one in wanted]
        self._first = self._asked[0]
        names = [one.name for one in self._asked]
        if twice := [name for name in names if names.count(name) > 1]:
            raise CapabilityError("INVALID_INPUT", f"npm:{twice[0]} is asked for twice.", "Name each package once.")
        self._stands_alone = all(one.stands_alone for one in self._asked)

    @property
    def question(self) -> list[Any]:
        """All that decides the outcome of locking, apart from the platform and the registries' content."""
        registries = None if self._stands_alone else self._supply.registry.configuration.registries
        return [*(part for one in self._asked for part in one.question), self._named, registries]

    @property
    def packument(self) -> Packument:
        """The registry's whole document about the first package."""
        return self._first.packument

    def pins(self) -> list[Pin]:
        """The newest releases that fit together and have passed the cool-down, which a pinned one need not have."""
        if self._stands_alone:
            return [Pin(one.place, one.name, one.local[1]["version"], one.local[1]) for one in self._asked if one.local]
        settings, before = self._host.settings, self._before()
        with ExitStack() as files:
            wanted = {one.name: self._range_or_file(one, before, files) for one in self._asked}
            try:
                return lock(settings, self._supply.registry, wanted, before)
            except CapabilityError as error:
                # npm says the same of a range that no release fits, of whatever age.
                ranges = {name: given for name, given in wanted.items() if isinstance(given, str)}
                if error.code == "TOO_NEW" and ranges:
                    lock(settings, self._supply.registry, ranges, None)
                raise

    def binding(self, platform: Platform) -> Binding:
        """The binding of a whole closure, with no plan yet. Raises TOO_LARGE from stated sizes, before downloading."""
        pins = [pin for pin in self.pins() if _fits(pin, platform)]
        order = {pin.place: at for at, pin in enumerate(pins[: len(self._asked)])}
        releases = side_by_side(self._release, {pin.title: pin for pin in reversed(pins)}.values())
        releases.sort(key=lambda release: (order.get(release.pin.place, len(order)), release.pin.title))
        used = [release for release in releases if platform.takes(release.pin.entry.get("cpu"))]
        packages.check_size(f"npm:{self._first.name}", sum(release.weight for release in used), named=self._named)
        first = releases[0]
        details: dict[str, Any] = {"layout": {pin.place: f"{pin.name}@{pin.version}" for pin in pins}}
        if variants := [release for release in releases[len(order) :] if release.pin.entry.get("cpu")]:
            details["variants"] = {
                label_of(variant.artifact): {"cpu": variant.pin.entry["cpu"], "artifact": variant.artifact.document()}
                for variant in variants
            }
        locked = f"Every tarball of the closure ({len(used)}) is locked by its hash; no install script runs."
        return platform.fitted(
            Binding(
                source="npm",
                locator=f"npm:{self._first.wanted.tarball or label_of(first.artifact)}",
                contract=_contract(first),
                artifacts=tuple(release.artifact for release in releases),
                authority=packages.CONTAINED,
                details=details,
                evidence=(locked, *_origin_sentences(first.manifest, local=bool(self._first.local))),
                notices=(*(notice for release in used for notice in release.notices), *self.strange()),
            )
        )

    def chosen(self) -> tuple[Release, list[Pin]]:
        """The release that would be bound, and the pins of what it needs. Nothing that it needs is fetched."""
        first, *others = self.pins()
        return self._release(first), others

    def strange(self) -> Iterator[str]:
        """For each named package that the atlas doesn't know, its age and the names that it resembles."""
        for asked in self._asked if self._named else ():
            yield from asked.strange(self._host)

    def _before(self) -> datetime | None:
        cooled = datetime.now(UTC) - timedelta(days=self._days) if self._days else None
        return min(filter(None, (cooled, self._supply.registry.configuration.before)), default=None)

    def _range_or_file(self, asked: Asked, before: datetime | None, files: ExitStack) -> str | IO[bytes]:
        """npm would pass over a pinned release that is within the cool-down, so that is handed over as a file."""
        exact = asked.wanted.exact
        if asked.local:
            artifact, manifest = asked.local
        elif exact and before and (asked.packument.published(exact) or before) > before:
            manifest = asked.packument.release(exact)
            artifact = self._release(Pin("", asked.name, exact, {})).artifact
        else:
            if exact:
                check_dependencies(asked.name, asked.packument.release(exact))
            return asked.range()
        check_dependencies(asked.name, manifest)
        return files.enter_context(self._supply.tarball(artifact, asked.wanted.tarball or manifest))

    def _release(self, pin: Pin) -> Release:
        asked = next((one for one in self._asked if one.name == pin.name), None)
        if asked and asked.local and pin.place == asked.place:
            artifact, manifest = asked.local
            return Release(pin, artifact.replace(license=licence(manifest)), manifest, tuple(_notices(pin, manifest)))
        registry = self._supply.registry
        packument = asked.packument if asked and not asked.local else registry.packument(pin.name)
        manifest = packument.release(pin.version)
        dist = fields(manifest.get("dist"))
        notices = [*_notices(pin, manifest)]
        notices += packages.young_notices(pin.title, packument.published(pin.version), self._days)
        digest = strongest(dist.get("integrity"), dist.get("shasum"))
        if digest and not digest.startswith("sha1:"):
            size = registry.size(pin.name, manifest)
        else:
            stated = "only a SHA-1" if digest else "no hash"
            notices.append(f"The registry states {stated} for {pin.title}; the hash of its first download is locked.")
            digest, size = self._supply.rehashed(pin.name, manifest, digest, packages.closure_limit(self._named))
        artifact = Artifact(
            name=f"npm:{pin.name}",
            version=pin.version,
            digest=digest,
            filename=f"{pin.name.rpartition('/')[2]}-{pin.version}.tgz",
            size=size,
            license=licence(manifest) or licence(pin.entry),
        )
        return Release(pin, artifact, manifest, tuple(notices))


def licence(manifest: dict[str, Any]) -> str | None:
    """The licence that a package states, in today's form or in one of the older ones."""
    stated = manifest.get("license") or manifest.get("licenses")
    names = [fields(item).get("type", item) for item in (stated if isinstance(stated, list) else [stated])]
    return text(" OR ".join(name for name in names if isinstance(name, str))) or None


def text(value: Any) -> str:
    """A foreign field that should be a line of text."""
    return clip(inert(value, one_line=True), limits.ERROR_CHARS) if isinstance(value, str) else ""


def origin_of(manifest: dict[str, Any]) -> dict[str, Any]:
    """`gitHead` and `provenance` as the registry states them, each None if it doesn't. Neither is verified."""
    commit = manifest.get("gitHead")
    provenance = fields(fields(fields(manifest.get("dist")).get("attestations")).get("provenance"))
    kind = text(provenance.get("predicateType"))
    return {
        "gitHead": commit if isinstance(commit, str) and re.fullmatch(r"[0-9a-f]{7,64}", commit) else None,
        # The type is written as an address, and bindings hold none.
        "provenance": {"predicateType": kind.rpartition("://")[2], "verified": False} if provenance else None,
    }


def deprecation(title: str, manifest: dict[str, Any]) -> Iterator[str]:
    """What a release's publisher says against it."""
    if reason := manifest.get("deprecated"):
        yield f"{title} is deprecated{because(reason)}."


def has_install_script(pin: Pin, manifest: dict[str, Any]) -> bool:
    """Whether npm would have run something while installing a release."""
    scripted = any(fields(manifest.get("scripts")).get(name) for name in _INSTALL_SCRIPTS)
    return bool(scripted or manifest.get("hasInstallScript") or pin.entry.get("hasInstallScript"))


def _notices(pin: Pin, manifest: dict[str, Any]) -> Iterator[str]:
    yield from deprecation(pin.title, manifest)
    if has_install_script(pin, manifest):
        yield f"{pin.title} has an install script, which is skipped; the package may not work without it."


def _fits(pin: Pin, platform: Platform) -> bool:
    """Whether a pin is of use in any sandbox. Raises UNRESOLVABLE for one that this sandbox needs and can't run."""
    if pin.entry.get("optional"):
        return pin.allows("os", "linux") and is_supported(pin.entry.get("cpu"))
    if pin.allows("os", "linux") and platform.takes(pin.entry.get("cpu")):
        return True
    raise CapabilityError("UNRESOLVABLE", f"{pin.title} does not run on Linux on {platform.machine}.")


def contract_id(name: str) -> str:
    """The id of a package, with which those of its operations begin."""
    return "npm/" + re.sub(r"[^a-z0-9._-]+", "-", name.lower().removeprefix("@").replace("/", "."))


def _contract(release: Release) -> Contract:
    name = release.pin.name
    return Contract(
        id=contract_id(name),
        version=release.pin.version,
        name=name,
        description=text(release.manifest.get("description")),
        effects=(OPAQUE,),
        metadata=origin_of(release.manifest),
    )


def _origin_sentences(manifest: dict[str, Any], *, local: bool) -> Iterator[str]:
    origin, teller = origin_of(manifest), "The tarball" if local else "The registry"
    yield f"{teller} gives the gitHead {origin['gitHead']}." if origin["gitHead"] else f"{teller} gives no gitHead."
    if provenance := origin["provenance"]:
        yield f"{teller} lists a provenance attestation ({provenance['predicateType']}), which was not verified."
    else:
        yield f"{teller} lists no provenance."
