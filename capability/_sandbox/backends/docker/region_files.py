"""What a container needs in order to run in a region. Many images have no zones, and would pass UTC off as local."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from capability._model.hashing import digest
from capability._sandbox.region import LOCALE_VARIABLES, ZONES, Region

LOCALES = Path("/usr/lib/locale")


def region_variables(region: Region) -> dict[str, str | None]:
    """None takes away a variable of the image's, which could outrank the user's."""
    zone = {"TZ": region.time_zone, "TZDIR": None} if region.time_zone else {}
    locale = {**dict.fromkeys(("LC_ALL", *LOCALE_VARIABLES)), "LANG": region.variables()["LANG"], **region.locale}
    return zone | (locale if region.locale else {})


def region_binds(region: Region, cache: Path) -> Iterator[tuple[str, str, bool]]:
    """Read-only mounts of this machine's rules for the zone, and of its compiled locales."""
    if zone := region.zone_file():
        yield _cached(zone, cache), f"{ZONES}/{region.time_zone}", False
    if languages := set(map(_language, region.locale.values())) - {"C"}:
        for path in LOCALES.glob("*"):
            if path.name == "locale-archive" or _language(path.name) in languages:
                yield _cached(path, cache), f"/usr/lib/locale/{path.name}", False


def _language(locale: str) -> str:
    return locale.partition(".")[0].partition("@")[0]


def _cached(path: Path, cache: Path) -> str:
    """A copy that any user can read. An engine in a virtual machine sees the cache, but no system folder."""
    copy = cache / "sandbox" / "regions" / digest([str(path), str(path.stat().st_ctime_ns)])[:32]
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=copy.parent) as folder:
            partial = Path(folder, "copy")
            if path.is_dir():
                shutil.copytree(path, partial)
            else:
                shutil.copy(path, partial)
            for entry in (partial, *partial.rglob("*")):
                entry.chmod(0o755)
            with suppress(OSError):  # another process was quicker
                partial.rename(copy)
    return str(copy)
