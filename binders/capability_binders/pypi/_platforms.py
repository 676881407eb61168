"""The interpreters that wheels are chosen for."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from packaging import tags
from packaging.utils import parse_wheel_filename

from capability.protocol import CapabilityError

# Wheels for this glibc run on nearly every maintained Linux, so bindings made for it can be shared.
_PORTABLE_GLIBC = 28
_LEGACY = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


@dataclass(frozen=True)
class Platform:
    """A Python version on a kind of Linux."""

    version: str
    machine: str
    glibc: int | None = _PORTABLE_GLIBC  # the minor version; None for musl

    @classmethod
    def of(cls, version: str, target: str) -> Self:
        """The platform that uv's `--python-platform` calls `target`."""
        glibc = re.search(r"manylinux_2_(\d+)", target)
        minor = None if "musl" in target else int(glibc[1]) if glibc else 17
        return cls(version, target.partition("-")[0], minor)

    @classmethod
    def named(cls, name: str) -> Self:
        """The reverse of `name`. Raises INVALID_INPUT."""
        if not (parts := re.fullmatch(r"python(3\.\d+)-(x86_64|aarch64)(-musl)?", name)):
            cause = f"{name!r} is not a Python platform."
            raise CapabilityError("INVALID_INPUT", cause, "Write it like python3.12-x86_64 or python3.11-aarch64-musl.")
        return cls(parts[1], parts[2], None if parts[3] else _PORTABLE_GLIBC)

    @property
    def name(self) -> str:
        """What bindings and lock files call it, such as `python3.11-x86_64`."""
        return "python{}.{}-{}{}".format(*self._minor, self.machine, "" if self.glibc else "-musl")

    @property
    def target(self) -> str:
        """What uv calls it."""
        return f"{self.machine}-manylinux_2_{self.glibc}" if self.glibc else f"{self.machine}-unknown-linux-musl"

    @property
    def portable(self) -> Self:
        """This platform, held back to wheels that also run on older systems."""
        return replace(self, glibc=self.glibc and min(self.glibc, _PORTABLE_GLIBC))

    def preference(self, filename: str) -> int | None:
        """How well a wheel suits, where 0 is best; None if it can't run here."""
        return min((self._tags[tag] for tag in parse_wheel_filename(filename)[3] if tag in self._tags), default=None)

    @property
    def _minor(self) -> tuple[int, ...]:
        return tuple(map(int, self.version.split(".")[:2]))

    @cached_property
    def _tags(self) -> dict[tags.Tag, int]:
        systems = [] if self.glibc else ["musllinux_1_2", "musllinux_1_1"]
        for minor in range(self.glibc or 0, 4, -1):
            systems += filter(None, (f"manylinux_2_{minor}", _LEGACY.get(minor)))
        platforms = [f"{system}_{self.machine}" for system in (*systems, "linux")]
        abi = "cp{}{}".format(*self._minor)
        ordered = [
            *tags.cpython_tags(self._minor, [abi], platforms),
            *tags.compatible_tags(self._minor, abi, platforms),
        ]
        return {tag: place for place, tag in enumerate(ordered)}
