"""From a reference to a binding: every tarball's hash, size and licence, and what the registry says against it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from capability.protocol import OPAQUE, Artifact, Binding, CapabilityError, Contract, Host, clip, inert, limits
from capability_binders._shared import packages
from capability_binders._shared.packages import because, side_by_side
from capability_binders.npm._locking import Pin, check_dependencies, lock, strongest
from capability_binders.npm._platforms import Platform, is_supported
from capability_binders.npm._references import NEEDS, Wanted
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
    """Locks one reference, and learns about what was pinned for it."""

    def __init__(self, host: Host, supply: Supply, wanted: Wanted, *, named: bool) -> None:
        self._host, self._supply, self._wanted, self._named = host, supply, wanted, named
        self._days = packages.cooldown_days(host.settings.environ)
        self._local = supply.admit(wanted.tarball) if wanted.tarball else None
        self._name = self._local[1]["name"] if self._local else wanted.name
        self._stands_alone = bool(self._local and not any(self._local[1].get(key) for key in NEEDS))

    @property
    def question(self) -> list[Any]:
        """All that decides the outcome of locking, apart from the platform and the registries' content."""
        wanted = self._wanted
        registries = None if self._stands_alone else self._supply.registry.configuration.registries
        local = self._local and [str(wanted.tarball), self._local[0].digest]
        return [wanted.name, wanted.specifier, local, self._named, registries]

    @cached_property
    def packument(self) -> Packument:
        """The registry's whole document about the package; an empty one for a tarball on this machine."""
        return Packument(self._name, {}) if self._local else self._supply.registry.packument(self._name, whole=True)

    def pins(self) -> list[Pin]:
        """The newest releases that fit together and have passed the cool-down, which a pinned one need not have."""
        if self._local and self._stands_alone:
            return [Pin(f"node_modules/{self._name}", self._name, self._local[1]["version"], self._local[1])]
        wanted, settings, before = self._wanted, self._host.settings, self._before()
        if self._local:
            artifact, manifest = self._local
        elif wanted.exact and before and (self.packument.published(wanted.exact) or before) > before:
            manifest = self.packument.release(wanted.exact)
            artifact = self._release(Pin("", self._name, wanted.exact, {})).artifact
        else:
            if wanted.exact:
                check_dependencies(self._name, self.packument.release(wanted.exact))
            try:
                return lock(settings, self._supply.registry, self._name, self._range(), before)
            except CapabilityError as error:
                if error.code == "TOO_NEW":  # npm says the same of a range that no release fits, of whatever age
                    lock(settings, self._supply.registry, self._name, self._range(), None)
                raise
        check_dependencies(self._name, manifest)
        with self._supply.tarball(artifact, wanted.tarball or manifest) as file:
            return lock(settings, self._supply.registry, self._name, file, before)

    def binding(self, platform: Platform) -> Binding:
        """The binding of a whole closure, with no plan yet. Raises TOO_LARGE from stated sizes, before downloading."""
        pins = [pin for pin in self.pins() if _fits(pin, platform)]
        releases = side_by_side(self._release, {pin.title: pin for pin in reversed(pins)}.values())
        releases.sort(key=lambda release: (release.pin is not pins[0], release.pin.title))
        used = [release for release in releases if platform.takes(release.pin.entry.get("cpu"))]
        packages.check_size(f"npm:{self._name}", sum(release.weight for release in used), named=self._named)
        first = releases[0]
        details: dict[str, Any] = {"layout": {pin.place: f"{pin.name}@{pin.version}" for pin in pins}}
        if variants := [release for release in releases[1:] if release.pin.entry.get("cpu")]:
            details["variants"] = {
                label_of(variant.artifact): {"cpu": variant.pin.entry["cpu"], "artifact": variant.artifact.document()}
                for variant in variants
            }
        locked = f"Every tarball of the closure ({len(used)}) is locked by its hash; no install script runs."
        return platform.fitted(
            Binding(
                source="npm",
                locator=f"npm:{self._wanted.tarball or label_of(first.artifact)}",
                contract=_contract(first),
                artifacts=tuple(release.artifact for release in releases),
                authority=packages.CONTAINED,
                details=details,
                evidence=(locked, *_origin_sentences(first.manifest, local=bool(self._local))),
                notices=(*(notice for release in used for notice in release.notices), *self.strange()),
            )
        )

    def chosen(self) -> tuple[Release, list[Pin]]:
        """The release that would be bound, and the pins of what it needs. Nothing that it needs is fetched."""
        first, *others = self.pins()
        return self._release(first), others

    def strange(self) -> Iterator[str]:
        """For a package that the caller named and the atlas doesn't know, its age and the names that it resembles."""
        if self._named and not self._local:
            yield from packages.stranger_notices(self._host, "npm", self._name, self.packument.published("created"))

    def _before(self) -> datetime | None:
        cooled = datetime.now(UTC) - timedelta(days=self._days) if self._days else None
        return min(filter(None, (cooled, self._supply.registry.configuration.before)), default=None)

    def _range(self) -> str:
        """A tag's release or an older one: the highest version may be a preview that was never made `latest`."""
        specifier, tags = self._wanted.specifier, self.packument.tags
        if specifier in ("", "latest") and re.fullmatch(r"\d[\w.+-]*", str(tags.get("latest"))):
            return f"<={tags['latest']}"
        return specifier or "*"

    def _release(self, pin: Pin) -> Release:
        if self._local and pin.place == f"node_modules/{self._name}":
            artifact, manifest = self._local
            return Release(pin, artifact.replace(license=licence(manifest)), manifest, tuple(_notices(pin, manifest)))
        registry = self._supply.registry
        packument = self.packument if pin.name == self._name and not self._local else registry.packument(pin.name)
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
