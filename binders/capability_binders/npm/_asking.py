"""One package that was asked for, and what npm is told in order to lock it."""

import re
from collections.abc import Iterator
from functools import cached_property

from capability.protocol import Host
from capability_binders._shared import packages
from capability_binders.npm._references import NEEDS, Wanted
from capability_binders.npm._registry import Packument
from capability_binders.npm._supply import Supply


class Asked:
    """`local` is the artifact and package.json of a tarball on this machine."""

    def __init__(self, supply: Supply, wanted: Wanted) -> None:
        self._supply, self.wanted = supply, wanted
        self.local = supply.admit(wanted.tarball) if wanted.tarball else None
        self.name: str = self.local[1]["name"] if self.local else wanted.name
        self.place = f"node_modules/{self.name}"
        self.stands_alone = bool(self.local and not any(self.local[1].get(key) for key in NEEDS))

    @property
    def question(self) -> list[object]:
        """What it adds to the key of a lock."""
        return [
            self.wanted.name,
            self.wanted.specifier,
            self.local and [str(self.wanted.tarball), self.local[0].digest],
        ]

    @cached_property
    def packument(self) -> Packument:
        """The registry's whole document about the package; an empty one for a tarball on this machine."""
        return Packument(self.name, {}) if self.local else self._supply.registry.packument(self.name, whole=True)

    def range(self) -> str:
        """A tag's release or an older one: the highest version may be a preview that was never made `latest`."""
        specifier, tags = self.wanted.specifier, self.packument.tags
        if specifier in ("", "latest") and re.fullmatch(r"\d[\w.+-]*", str(tags.get("latest"))):
            return f"<={tags['latest']}"
        return specifier or "*"

    def strange(self, host: Host) -> Iterator[str]:
        """For a package that the atlas doesn't know, its age and the names that it resembles."""
        if not self.local:
            yield from packages.stranger_notices(host, "npm", self.name, self.packument.published("created"))
