"""What an `oci:` reference names, by the rules that Docker applies to it."""

import re
from dataclasses import dataclass, replace

from capability.protocol import CapabilityError, clip

HUB = "docker.io"
DIGEST = re.compile(r"sha256:[0-9a-f]{64}")

_HUB_ALIASES = (HUB, "index.docker.io", "registry-1.docker.io")
_HOST = re.compile(r"([a-z0-9]([a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(:\d{1,5})?", re.IGNORECASE | re.ASCII)
_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_NAME = re.compile(rf"({_PART}(?:/{_PART})*)(?::(\w[\w.-]{{0,127}}))?(?:@({DIGEST.pattern}))?", re.ASCII)
_NAME_CHARS = 255


@dataclass(frozen=True)
class Reference:
    """An image in a registry; or, with no registry, the engine's image whose id is `digest`."""

    registry: str | None
    repository: str = ""
    tag: str | None = None
    digest: str | None = None
    network: bool = False

    @property
    def name(self) -> str:
        """The repository with its registry."""
        return f"{self.registry}/{self.repository}" if self.registry else "local"

    def at(self, digest: str) -> "Reference":
        """The same repository at a digest, which no push can change."""
        return replace(self, tag=None, digest=digest)

    def __str__(self) -> str:
        if not self.registry:
            return self.digest or ""
        return self.name + (f":{self.tag}" if self.tag else "") + (f"@{self.digest}" if self.digest else "")


def parse_reference(reference: str) -> Reference:
    """Read `[oci:][HOST/]NAME[:TAG][@DIGEST][#network]`, or an image's id. Raises INVALID_REFERENCE."""
    text = reference.strip().removeprefix("oci:")
    network, text = text.endswith("#network"), text.removesuffix("#network").removeprefix("docker://")
    if DIGEST.fullmatch(image := text if ":" in text else f"sha256:{text}"):
        return Reference(None, digest=image, network=network)
    first, slash, rest = text.partition("/")
    is_host = bool(slash) and (first == "localhost" or bool(re.search(r"[.:A-Z]", first)))
    registry, rest = (first.lower(), rest) if is_host else (HUB, text)
    parts = _NAME.fullmatch(rest)
    if not parts or not _HOST.fullmatch(registry) or len(parts[1]) > _NAME_CHARS:
        shown = clip(re.sub(r"^(\w+://)?[^/]*@(?=.*/)", "", text), 200)  # what stands before a host is a login
        remedy = "Write [HOST/]NAME[:TAG][@sha256:DIGEST], with the name in lower case and no https://."
        raise CapabilityError("INVALID_REFERENCE", f"{shown!r} does not name an image.", remedy)
    repository, tag, digest = parts.groups()
    if registry in _HUB_ALIASES:
        registry, repository = HUB, repository if "/" in repository else f"library/{repository}"
    return Reference(registry, repository, tag or (None if digest else "latest"), digest, network)
