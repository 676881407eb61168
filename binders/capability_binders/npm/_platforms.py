"""The platforms that bindings are made for, and the packages that only some of them take."""

import re
from dataclasses import dataclass
from typing import Any

from capability.protocol import Artifact, Binding, CapabilityError, Host
from capability_binders.npm._locking import admits
from capability_binders.npm._supply import label_of

_PROCESSORS = {"x86_64": "x64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Platform:
    """A major version of Node on Linux, on one kind of processor."""

    major: str
    machine: str

    @classmethod
    def of(cls, host: Host) -> "Platform":
        """The sandbox's. Raises NO_SANDBOX or NO_RUNTIME."""
        if not (node := host.sandbox.node):
            remedy = "Put `node` on PATH."
            if host.sandbox.kind == "docker":
                remedy = "Run `docker pull node:lts-slim`, or name an image that has Node in CAPABILITY_NODE_IMAGE."
            raise CapabilityError(
                "NO_RUNTIME", "npm packages are unavailable, because the sandbox has no Node.", remedy
            )
        return cls(node.version.partition(".")[0], node.platform.partition("-")[0])

    @classmethod
    def named(cls, name: str) -> "Platform":
        """Read a name such as `node20-x86_64`. Raises INVALID_INPUT."""
        if not (match := re.fullmatch(rf"node(\d+)-({'|'.join(_PROCESSORS)})", name)):
            raise CapabilityError("INVALID_INPUT", f"{name!r} is not a platform.", "Write it like node22-aarch64.")
        return cls(match[1], match[2])

    @property
    def name(self) -> str:
        """The name that bindings and locks hold."""
        return f"node{self.major}-{self.machine}"

    def takes(self, processors: Any) -> bool:
        """Whether a package's `cpu` list admits this platform."""
        return admits(processors, _PROCESSORS.get(self.machine, self.machine))

    def fitted(self, binding: Binding) -> Binding:
        """A binding with this platform's choice among the packages that are built for one processor each."""
        variants = binding.details.get("variants", {})
        common = [artifact for artifact in binding.artifacts if label_of(artifact) not in variants]
        own = [Artifact.model_validate(found["artifact"]) for found in variants.values() if self.takes(found["cpu"])]
        return binding.replace(artifacts=(*common, *own), details=binding.details | {"platform": self.name})


def is_supported(processors: Any) -> bool:
    """Whether any platform that a sandbox runs on is in a package's `cpu` list."""
    return any(admits(processors, processor) for processor in _PROCESSORS.values())
