"""Finding the bundles under a folder, by names and stamps alone."""

import hashlib
import os
import re
from collections import deque
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import partial

from capability._model import limits
from capability._providers import walking
from capability._providers.health import Skipped
from capability._providers.walking import File, Item, Listing
from capability._system import credential_files

_MANIFEST = "skill.md"
_LEADS_OUT = "it is a link that leads out of the repository"
# Hermes keeps the skills that it has quarantined or retired among the others.
_NOT_SEARCHED = walking.GENERATED | {".hub", ".archive", ".Trash", ".trash", ".DS_Store"}
_SUPPORTING = frozenset({"scripts", "references", "assets", "templates", "examples"})
_MISNAMED = re.compile(r"(?i)skills\.md|skill\.(md\.txt|txt|markdown)|.*\.(skill|zip)")


@dataclass(frozen=True)
class Bundle:
    """A folder with a skill file. `path` is relative to the folder that was searched."""

    path: str
    manifest: str
    listing: Listing

    @property
    def stamp(self) -> str:
        """Differs after any change to its files."""
        return hashlib.blake2b(ascii((self.listing.files, self.listing.skipped)).encode(), digest_size=16).hexdigest()


def discover(
    root: str, confine: list[str], note: Callable[[str], None], private: Container[str]
) -> tuple[list[Bundle], list[Skipped]]:
    """The bundles under a real folder. Links to bundles and skill files are followed within `confine`.

    `note` is told each path before it is read. `private` holds the real paths of files to withhold.
    """
    note(root)
    if not walking.is_inside(root, confine):
        return [], [Skipped("", _LEADS_OUT)]
    search = _Search(root, confine, note, private)
    return list(search.bundles()), search.skipped


class _Search:
    def __init__(self, root: str, confine: list[str], note: Callable[[str], None], private: Container[str]) -> None:
        self._note, self._private = note, private
        self.skipped: list[Skipped] = []
        self._within = confine
        self._queue: deque[tuple[str, tuple[str, ...]]] = deque([("", (root,))])
        self._root, self._seen = root, {root}

    def bundles(self) -> Iterator[Bundle]:
        met = 0
        while self._queue:
            prefix, trail = self._queue.popleft()
            if met > limits.FOLDER_FILES:
                self.skipped.append(Skipped(prefix, f"the limit of {limits.FOLDER_FILES:,} files was reached here"))
                return
            faults: list[Skipped] = []
            found = list(walking.items(trail[-1], prefix, partial(self._ignores, self._root), faults))
            met += len(found)
            manifests = [item for item in found if item.file and item.name.lower() == _MANIFEST]
            if not manifests:
                self.skipped += faults
                self._enter(found, prefix, trail)
            elif not self._leads_out(manifests[0], prefix):
                bundle = self._bundle(prefix, trail[-1], manifests[0])
                self.skipped += [Skipped(prefix + other.name, f"{bundle.manifest} is used") for other in manifests[1:]]
                yield bundle
                self._enter_nested(bundle, trail)

    def _enter(self, found: list[Item], prefix: str, trail: tuple[str, ...]) -> None:
        for item in sorted(found, key=lambda item: item.is_link):
            if item.file:
                if _MISNAMED.fullmatch(item.name):
                    self.skipped.append(Skipped(prefix + item.name, "a skill is a folder with a file named SKILL.md"))
            elif reason := walking.dead_end(item, trail):
                self.skipped.append(Skipped(prefix + item.name, reason))
            elif not self._leads_out(item, prefix):
                self._visit(f"{prefix}{item.name}/", (*trail, item.real))

    def _enter_nested(self, bundle: Bundle, trail: tuple[str, ...]) -> None:
        for path in bundle.listing.files:
            folder, _, name = path.rpartition("/")
            if folder and name.lower() == _MANIFEST:
                if folder.partition("/")[0] in _SUPPORTING:
                    self.skipped.append(Skipped(bundle.path + path, "it is a supporting file of the skill around it"))
                else:
                    self._visit(f"{bundle.path}{folder}/", (*trail, os.path.realpath(f"{trail[-1]}/{folder}")))

    def _visit(self, prefix: str, trail: tuple[str, ...]) -> None:
        if trail[-1] not in self._seen:  # another way to the same folder loses nothing
            self._seen.add(trail[-1])
            self._queue.append((prefix, trail))

    def _leads_out(self, item: Item, prefix: str) -> bool:
        if item.is_link and not walking.is_inside(item.real, self._within):
            self.skipped.append(Skipped(prefix + item.name, _LEADS_OUT))
            return True
        return False

    def _bundle(self, prefix: str, folder: str, manifest: Item) -> Bundle:
        # Dotfile managers link a bundle file by file, so its files may lie beside the real skill file.
        beside, _, real_name = manifest.real.rpartition("/")
        within = [folder, beside] if real_name.lower() == _MANIFEST else [folder]
        listing = walking.walk(folder, within, partial(self._ignores, folder), limits.REPOSITORY_FILES)
        assert manifest.file
        files: dict[str, File] = {manifest.name: manifest.file} | listing.files
        skipped = [one for one in listing.skipped if one.path != manifest.name]
        for path, file in listing.files.items():
            if path != manifest.name and (reason := self._privacy(path, file, manifest.file, within)):
                skipped.append(Skipped(path, reason))
                del files[path]
        return Bundle(prefix, manifest.name, Listing(files, skipped))

    def _privacy(self, path: str, file: File, manifest: File, within: list[str]) -> str | None:
        """Why a file is withheld, as far as that shows without reading it."""
        names = {path, *(file.real.removeprefix(f"{top}/") for top in within if walking.is_inside(file.real, [top]))}
        if file.real in self._private or any(map(credential_files.named_as_credentials, names)):
            return credential_files.REASON
        return "its mode keeps it more private than its skill" if file.is_private and not manifest.is_private else None

    def _ignores(self, folder: str, path: str, _may_be_folder: bool) -> bool:
        if not (is_ignored := path.rpartition("/")[2] in _NOT_SEARCHED):
            self._note(f"{folder}/{path}")
        return is_ignored
