"""Skills in local folders. Their owner's edits are taken in at the next search."""

import os
from collections.abc import Sequence
from pathlib import Path

from capability._host import Host
from capability._model.errors import Unreachable
from capability._providers.skills.copies import Contents, Copy
from capability._providers.skills.shelf import Stock
from capability._providers.walking import is_inside, private_files, shown


class Folders:
    """A folder that is missing is passed over unless it is `required`, and so is one that lies in a `covered` one.

    The `foreign` folders are the working directory's, and come after the user's own.
    """

    def __init__(
        self,
        host: Host,
        folders: Sequence[Path],
        *,
        foreign: Sequence[Path] = (),
        required: bool = False,
        covered: Sequence[Path] = (),
    ) -> None:
        self.folders, self._own, self._home = [*folders, *foreign], folders, host.settings.home
        self._cache, self._required, self._covered = host.settings.cache, required, covered
        self._copies: dict[str, Copy] = {}

    def in_use(self) -> Stock:
        """The folders as they are now, copied first."""
        return self._surveyed(self._present(), store=True)

    def compare(self) -> tuple[Stock, Stock]:
        """The folders as they were last searched, and as they are now."""
        present = self._present()
        kept = _stock([(copy, copy.kept() or Contents()) for copy in present.values()])
        return kept, self._surveyed(present, store=False)

    def refresh(self) -> None:
        """Take in the edits now."""
        self.in_use()

    def repair(self, copy: Copy) -> None:
        """Copy a folder again."""
        copy.distrust()
        self.in_use()

    def _surveyed(self, present: dict[str, Copy], *, store: bool) -> Stock:
        private = private_files(self._home)
        return _stock([(copy, copy.survey(root, store=store, private=private)) for root, copy in present.items()])

    def _present(self) -> dict[str, Copy]:
        present: dict[str, Copy] = {}
        covered = [os.path.realpath(folder) for folder in self._covered]
        for folder in self.folders:
            if not os.path.isdir(folder):  # noqa: PTH112  # Path.is_dir raises for a folder that may not be entered
                if self._required:
                    raise Unreachable("NOT_FOUND", f"{shown(folder)} is not a folder.", "Check the entry's `path`.")
            elif not is_inside(root := os.path.realpath(folder), covered):
                if root not in self._copies:
                    self._copies[root] = self._copy(root, folder)
                present[root] = self._copies[root]
        return present

    def _copy(self, root: str, folder: Path) -> Copy:
        if folder in self._own:
            return Copy(self._cache, shown(root), shown(folder))
        # A clone brings its links with it, and they could lead to any other project's skills.
        checkout = next((parent for parent in folder.parents[1:] if os.path.lexists(parent / ".git")), Path("/"))
        within = [os.path.realpath(place) for place in (checkout, *self._own)]
        return Copy(self._cache, shown(root), shown(folder), is_foreign=True, within=within)


def _stock(parts: list[tuple[Copy, Contents]]) -> Stock:
    return Stock(parts, {"folders": [copy.label for copy, _ in parts]})
