"""From a requirement to one wheel for each package that it needs."""

import shutil
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit

from capability.protocol import CapabilityError, Unreachable
from capability_binders._shared.packages import cooldown_days, side_by_side, too_new
from capability_binders.pypi._failures import failure, no_wheel
from capability_binders.pypi._index import Index
from capability_binders.pypi._places import Place, local_path
from capability_binders.pypi._platforms import Platform
from capability_binders.pypi._references import Wanted
from capability_binders.pypi._rivals import check_rivals
from capability_binders.pypi._uv import compile_requirements

_NO_FIT = ("NOT_FOUND", "NO_WHEEL", "UNRESOLVABLE", "YANKED")


@dataclass(frozen=True)
class Pin:
    """The wheel chosen for one package. An index may leave out its hash, size and time."""

    name: str
    version: str
    filename: str
    sha256: str | None
    size: int | None
    uploaded: datetime | None


@dataclass(frozen=True)
class Locker:
    """Locks closures for one platform. Pins come with the first wanted package first."""

    index: Index
    platform: Platform
    uv_cache: Path
    offline: bool
    kept: Sequence[str] = ()  # `name==version` for releases that must not change

    def lock(self, wanted: Sequence[Wanted], *, refresh: bool = False) -> list[Pin]:
        """The newest releases that fit together and have passed the cool-down."""
        days = cooldown_days(self.index.configuration.environ)
        cutoff = datetime.now(UTC) - timedelta(days=days)
        pins = self._closure(wanted, ["--refresh"] if refresh and not self.offline else [])
        held: set[str] = set()
        chosen = {item.name for item in wanted if item.pinned} | {line.partition("==")[0] for line in self.kept}
        # uv's own --exclude-newer drops every file without an upload time, which is all of many private indexes.
        while days and (young := [pin for pin in pins if pin.name not in chosen and (pin.uploaded or cutoff) > cutoff]):
            if all(pin.name in held for pin in young):
                raise too_new(f"{young[0].name} {young[0].version}", days)
            held |= {pin.name for pin in young}
            try:
                pins = self._closure(wanted, [f"--exclude-newer-package={name}={cutoff:%FT%TZ}" for name in held])
            except CapabilityError as error:
                raise (
                    error if isinstance(error, Unreachable) else too_new(f"{young[0].name} {young[0].version}", days)
                ) from None
        return pins

    def _closure(self, wanted: Sequence[Wanted], flags: Sequence[str] = ()) -> list[Pin]:
        """Each package from the first index that has its name, or from a later one that has more of that project."""
        configuration, local = self.index.configuration, {item.name for item in wanted if item.wheel}
        if not local:
            configuration.check()
        must_check = any(not place.ranked and not local_path(place.address) for place in configuration.places)
        try:
            pins = self._fitting(wanted, flags)
        except CapabilityError as error:
            if error.code in _NO_FIT:
                configuration.check()
            if error.code not in _NO_FIT or all(place.ranked for place in configuration.places):
                raise
            pins, must_check = self._fitting(wanted, [*flags, "--index-strategy=unsafe-first-match"]), True
        listed = [pin for pin in pins if must_check and pin.name not in local]
        side_by_side(lambda pin: check_rivals(self.index, pin.name, pin.filename), listed)
        return pins

    def _fitting(self, wanted: Sequence[Wanted], flags: Sequence[str]) -> list[Pin]:
        """For older systems too, unless only this machine's newer glibc has wheels."""
        try:
            return self._resolve(wanted, self.platform.portable, flags)
        except CapabilityError as error:
            if error.code != "NO_WHEEL" or self.platform.portable == self.platform:
                raise
        return self._resolve(wanted, self.platform, flags)

    def _resolve(self, wanted: Sequence[Wanted], platform: Platform, flags: Sequence[str]) -> list[Pin]:
        """A wheel on this machine is offered to uv as an index of its own, so that it is held to an index's rules."""
        sources = self.index.configuration.pinned
        pinned = {item.name: sources[item.name] for item in wanted if item.name in sources}
        with TemporaryDirectory() as folder:
            for item in wanted:
                if item.wheel:
                    shutil.copyfile(item.wheel, Path(folder, item.wheel.name))
                    pinned[item.name] = Place(Path(folder).as_uri(), flat=True)
            while True:
                pins = self._compile(wanted, platform, flags, pinned)
                if not (more := {pin.name for pin in pins} & sources.keys() - pinned.keys()):
                    return pins
                pinned |= {name: sources[name] for name in more}

    def _compile(
        self, wanted: Sequence[Wanted], platform: Platform, flags: Sequence[str], pinned: Mapping[str, Place]
    ) -> list[Pin]:
        flags = [*flags, *(["--offline"] if self.offline else []), "--format", "pylock.toml"]
        flags += ["--python-version", platform.version, "--python-platform", platform.target]
        lines, configuration = [item.requirement for item in wanted], self.index.configuration
        answer = compile_requirements(lines, flags, configuration, self.uv_cache, pinned=pinned, constraints=self.kept)
        if answer.returncode:
            raise failure(
                answer.stderr,
                next((item for item in wanted if item.name in answer.stderr), wanted[0]),
                platform,
                is_offline=self.offline,
            )
        pins = [_pin(package, platform) for package in tomllib.loads(answer.stdout).get("packages", ())]
        return sorted(pins, key=lambda pin: (pin.name != wanted[0].name, pin.name))


def _pin(package: dict[str, Any], platform: Platform) -> Pin:
    choices = []
    for file in package.get("wheels") or [package.get("archive", {})]:
        filename = file.get("name") or (file.get("path") or unquote(urlsplit(file.get("url", "")).path)).split("/")[-1]
        if filename.endswith(".whl") and (preference := platform.preference(filename)) is not None:
            facts = (file.get("hashes", {}).get("sha256"), file.get("size"), file.get("upload-time"))
            choices.append((-preference, Pin(package["name"], package["version"], filename, *facts)))
    if not choices:
        raise no_wheel(package["name"], platform)
    return max(choices, key=lambda choice: (choice[0], choice[1].filename))[1]
