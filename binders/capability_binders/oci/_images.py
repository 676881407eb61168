"""From a reference to the digests of one platform's image."""

from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from capability.protocol import CapabilityError
from capability_binders.oci._references import Reference
from capability_binders.oci._registry import Registries

M = TypeVar("M", bound=BaseModel)

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "i686": "386"}
_BASELINES = {"amd64": "v1", "arm64": "v8", "arm": "v7"}


class _Platform(BaseModel):
    os: str = ""
    architecture: str = ""
    variant: str = ""

    @property
    def name(self) -> str:
        extra = "" if self.variant in ("", _BASELINES.get(self.architecture)) else f"-{self.variant}"
        return f"{self.os}-{self.architecture}{extra}"


class _Descriptor(BaseModel):
    digest: str
    size: int = 0
    platform: _Platform | None = None


class _Manifest(BaseModel):
    manifests: list[_Descriptor] | None = None  # only in an index
    config: _Descriptor | None = None
    layers: list[_Descriptor] | None = None


class Defaults(BaseModel):
    """How an image asks to be started."""

    entrypoint: list[str] | None = Field(default=None, alias="Entrypoint")
    cmd: list[str] | None = Field(default=None, alias="Cmd")
    folder: str | None = Field(default=None, alias="WorkingDir")
    labels: dict[str, str] | None = Field(default=None, alias="Labels")

    def label(self, name: str) -> str | None:
        """One of the standard annotations, such as `description`."""
        return (self.labels or {}).get(f"org.opencontainers.image.{name}") or None


class _Configuration(_Platform):
    config: Defaults | None = None
    rootfs: dict[str, Any] | None = None


@dataclass(frozen=True)
class Image:
    """One platform's image. `pinned` holds the digest that the reference led to, be it an index's or a manifest's."""

    pinned: Reference
    id: str
    manifest: str | None  # None for an image that only the engine has
    platform: str
    platforms: tuple[str, ...]
    size: int
    defaults: Defaults

    @property
    def index(self) -> str | None:
        """The index's digest, if there is an index."""
        return self.pinned.digest if self.manifest not in (None, self.pinned.digest) else None


def platform_name(system: str, machine: str) -> str:
    """As in `linux-amd64`, from Docker's or the kernel's name for a machine."""
    return f"{system}-{_ARCHITECTURES.get(machine, machine)}"


def from_registry(registries: Registries, reference: Reference, platform: str) -> Image:
    """Resolve a reference. An index gives its image for `platform`; a lone manifest is whatever it is."""
    pinned = reference.at(digest := registries.digest_of(reference))
    manifest = _read(_Manifest, registries.document(pinned, "manifests", digest), reference)
    offered: dict[str, str] = {}
    if manifest.manifests is not None:
        for entry in manifest.manifests:
            if entry.platform and entry.platform.os != "unknown":  # an attestation, not an image
                offered.setdefault(entry.platform.name, entry.digest)
        if platform not in offered:
            raise no_platform(reference, platform, tuple(offered))
        digest = offered[platform]
        manifest = _read(_Manifest, registries.document(pinned, "manifests", digest), reference)
    if not manifest.config:
        raise _invalid(reference)
    configuration = _read(_Configuration, registries.document(pinned, "blobs", manifest.config.digest), reference)
    if configuration.rootfs is None:
        raise _invalid(reference)
    size, own = sum(layer.size for layer in manifest.layers or ()), platform if offered else configuration.name
    defaults = configuration.config or Defaults()
    return Image(pinned, manifest.config.digest, digest, own, tuple(offered) or (own,), size, defaults)


def from_engine(known: dict[str, Any], reference: Reference) -> Image:
    """An image as the engine describes it, pinned to its id."""
    pinned = Reference(None, digest=known["Id"], network=reference.network)
    platform = platform_name(known.get("Os", ""), known.get("Architecture", ""))
    defaults = Defaults.model_validate(known.get("Config") or {})
    return Image(pinned, known["Id"], None, platform, (platform,), known.get("Size") or 0, defaults)


def no_platform(reference: Reference, wanted: str, offered: tuple[str, ...]) -> CapabilityError:
    """The error for an image that was built for other machines."""
    cause = f"{reference} has no image for {wanted}; it has {', '.join(offered) or 'none'}."
    return CapabilityError("NO_PLATFORM", cause, "Use a tag that was built for this platform.")


def _read(model: type[M], data: bytes, reference: Reference) -> M:
    try:
        return model.model_validate_json(data)
    except ValidationError:
        raise _invalid(reference) from None


def _invalid(reference: Reference) -> CapabilityError:
    cause = f"{reference} is not a container image in the OCI or Docker 2.2 format."
    return CapabilityError(
        "INVALID_IMAGE", cause, "It may be another kind of artifact, such as a chart or a signature."
    )
