"""How one engine differs from another: Docker or Podman, with root or without, and what its kernel can enforce."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Traits:
    """What an engine says of itself."""

    podman: bool
    rootless: bool
    selinux: bool
    limits_cpu: bool
    digests_prove_a_pull: bool

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> "Traits":
        """Read the answer to `/info`."""
        security = {option.partition(",")[0].removeprefix("name=") for option in info.get("SecurityOptions") or ()}
        podman = "BuildahVersion" in info
        containerd = any("io.containerd.snapshotter" in str(pair) for pair in info.get("DriverStatus") or ())
        return cls(
            podman=podman,
            rootless="rootless" in security,
            selinux="selinux" in security,
            limits_cpu=info.get("CpuCfsQuota", True),
            digests_prove_a_pull=not (podman or containerd),
        )

    def was_pulled(self, image: Mapping[str, Any]) -> bool:
        """Whether an image is known to be a registry's. Some stores give a digest to one that was built here too."""
        if not image.get("RepoDigests"):
            return False
        if "Identity" in image:
            return bool((image["Identity"] or {}).get("Pull"))
        return self.digests_prove_a_pull and "Descriptor" not in image
