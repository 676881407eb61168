"""The indexes that uv's and pip's settings name. The settings are read here, and neither tool is let read them."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from capability._providers.config.index_files import is_on, uv_files_are_named, uv_indexes
from capability.protocol import CapabilityError, disk
from capability_binders.pypi._pip import config_folders


@dataclass(frozen=True)
class Place:
    """An index, or a flat folder or page of wheels."""

    address: str = field(repr=False)  # it may hold a login
    name: str = ""
    flat: bool = False
    ranked: bool = True  # False where pip would look in it and in all others alike
    relative: bool = False  # to the working folder


@dataclass(frozen=True)
class Layer:
    """What one file, or the environment, says."""

    places: tuple[Place, ...] = ()
    default: Place | None = None
    no_index: bool = False
    pinned: Mapping[str, Place] = field(default_factory=dict)  # packages that come from one index only

    @property
    def everything(self) -> list[Place]:
        """Every place that it names."""
        return [*self.places, *filter(None, [self.default]), *self.pinned.values()]


def uv_tables(environ: Mapping[str, str]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The user's and the system's uv.toml, or the one that the user named. Raises INVALID_CONFIG."""
    system, user = config_folders(environ)
    paths = [path for folder in (user, *system, Path("/etc")) if (path := folder / "uv/uv.toml").is_file()]
    if uv_files_are_named(environ):
        paths = [Path(named)] if (named := environ.get("UV_CONFIG_FILE")) else []
    for path in paths:
        try:
            yield path, tomllib.loads(disk.read_text(path))
        except (tomllib.TOMLDecodeError, CapabilityError) as error:
            raise CapabilityError("INVALID_CONFIG", f"{path} can't be read: {error}", "Correct it.") from None


def from_uv_file(path: Path, table: Mapping[str, Any], *, chosen: bool = False) -> Layer:
    """A file's settings, or those already `chosen` from it. Paths start at its folder. Raises INVALID_CONFIG."""

    def listed(index: Mapping[str, Any]) -> Place:
        return _place(index["url"], path.parent, name=index.get("name", ""), flat=index.get("format") == "flat")

    try:
        settings = table if chosen else uv_indexes(table)
        indexes = settings.get("index", ())
        places = [_place(link, path.parent, flat=True, ranked=False) for link in settings.get("find-links", ())]
        places += [listed(index) for index in indexes if not index.get("default") and not index.get("explicit")]
        places += [_place(url, path.parent, ranked=False) for url in settings.get("extra-index-url", ())]
        defaults = [listed(index) for index in indexes if index.get("default")]
        defaults += [_place(url, path.parent) for url in filter(None, [settings.get("index-url")])]
        named = {index.get("name"): listed(index) for index in indexes}
        pinned = {str(canonicalize_name(package)): named[name] for package, name in settings.get("sources", {}).items()}
        return Layer(tuple(places), next(iter(defaults), None), bool(settings.get("no-index")), pinned)
    except (KeyError, TypeError, AttributeError, ValueError):
        cause = f"An index in {path} is not written as uv takes it, or a source names one that the file lacks."
        raise CapabilityError("INVALID_CONFIG", cause, "Correct it.") from None


def from_uv_variables(environ: Mapping[str, str]) -> Layer:
    """What `UV_*` says."""

    def named(text: str) -> Place:
        match = re.fullmatch(r"([\w.-]+)=(.+)", text)
        return _place(match[2], name=match[1]) if match else _place(text)

    links = filter(None, map(str.strip, environ.get("UV_FIND_LINKS", "").split(",")))
    places = [_place(link, flat=True, ranked=False) for link in links]
    places += map(named, environ.get("UV_INDEX", "").split())
    places += [_place(url, ranked=False) for url in environ.get("UV_EXTRA_INDEX_URL", "").split()]
    default = (environ.get("UV_DEFAULT_INDEX") or environ.get("UV_INDEX_URL", "")).strip()
    return Layer(tuple(places), named(default) if default else None)


def from_pip(pip: Mapping[str, str]) -> Layer:
    """What pip's options say. It passes over a folder that isn't there, where uv would stop."""
    no_index, default = is_on(pip.get("no-index", "")), pip.get("index-url", "").strip()
    places = [_place(link, flat=True, ranked=False) for link in pip.get("find-links", "").split()]
    places += [_place(url, ranked=False) for url in pip.get("extra-index-url", "").split() if not no_index]
    there = [place for place in places if not (path := local_path(place.address)) or path.exists()]
    return Layer(tuple(there), _place(default) if default and not no_index else None, no_index)


def local_path(url: str) -> Path | None:
    """The path of a `file:` address."""
    return Path(unquote(urlsplit(url).path)) if url.startswith("file:") else None


def _place(location: str, folder: Path = Path(), **facts: Any) -> Place:
    if "://" in location:
        return Place(location, **facts)
    path = folder / (local_path(location) or Path(location).expanduser())
    return Place(path.resolve().as_uri(), relative=not path.is_absolute(), **facts)
