"""The source for `github:` references."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from capability._artifacts.git import Snapshot, open_commit
from capability.protocol import (
    Binding,
    Candidate,
    CapabilityError,
    Host,
    Need,
    Operation,
    Releases,
    Runner,
    Unreachable,
    limits,
)
from capability_binders.github._api import Api
from capability_binders.github._references import Wanted, parse_reference

if TYPE_CHECKING:
    from capability_binders.github._forge import Forge
    from capability_binders.github._projects import Project


class GitHubBinder(Releases):
    """Mines any git repository, and binds one only through a published package that matches its commit."""

    id = kind = "github"
    portable = True  # but for no particular platform: another's wheel is not the one that was compared

    def __init__(self, host: Host) -> None:
        self._host = host
        self._api = Api(host)

    def find(self, need: Need, /) -> Sequence[Candidate]:
        """One candidate for each named repository. There is no catalogue of repositories."""
        found = []
        for reference in need.packages:
            if (wanted := self._wanted(reference)).login:
                cause = f"The address of {wanted.name} holds a login, which would be stored with the need."
                raise CapabilityError("INVALID_REFERENCE", cause, "Give it to a git credential helper instead.")
            found.append(Candidate(id=reference, name=wanted.name, source=self.id, kind=self.kind))
        return tuple(found)

    def search(self, query: str, limit: int, /) -> Sequence[Candidate]:
        """What GitHub's repository search finds. Raises Unreachable."""
        from capability_binders.github._hosted import search

        return search(self._api, query, limit)

    def mine(
        self, repository: str, /, *, ref: str | None, query: str | None, files: int, file_bytes: int
    ) -> dict[str, Any]:
        """Every candidate at one commit, best first. None of the repository's code is run."""
        from capability_binders.github._mining import survey

        with self._snapshot(wanted := self._wanted(repository).asking(ref)) as snapshot:
            return survey(self._host, wanted, snapshot, query, files=files, file_bytes=file_bytes)

    def pin(
        self, repository: str, /, *, ref: str | None, package: str | None, version: str | None, unverified: bool
    ) -> str:
        """The locator that forging gives: one commit and one release. Raises NOT_PUBLISHED or SOURCE_MISMATCH."""
        wanted = self._wanted(repository).asking(ref, package=package, version=version)
        return self._bind(replace(wanted, unverified=unverified), None).locator

    def bind(self, candidate: Candidate, need: Need, /) -> Binding:
        """Pin the commit, lock the package that it declares, and compare the two."""
        return self._bind(self._wanted(candidate.id), need)

    def language(self, binding: Binding | None, /) -> str:
        """The package's language."""
        if not binding:
            return ""
        binder, package = self._forge.unwrapped(binding)
        return binder.language(package)

    def operations(self, binding: Binding, /) -> Sequence[Operation]:
        """What is public in the package."""
        binder, package = self._forge.unwrapped(binding)
        return binder.operations(package)

    def evidence(self, binding: Binding, operation: Operation, /) -> Sequence[str]:
        """Signs in the package that an operation reaches outside itself."""
        binder, package = self._forge.unwrapped(binding)
        return binder.evidence(package, operation)

    def open(self, binding: Binding, /) -> Runner:
        """Open the package. The repository is not needed again."""
        from capability_binders.github._forge import ForgedRunner

        binder, package = self._forge.unwrapped(binding)
        return ForgedRunner(binder.open(package))

    def fetch(self, binding: Binding, /) -> None:
        """Put the package's verified files in the cache."""
        binder, package = self._forge.unwrapped(binding)
        binder.fetch(package)

    def answers_here(self, binding: Binding, /) -> bool:
        """Whether a remembered binding's package came from the index that the working folder uses."""
        binder, package = self._forge.unwrapped(binding)
        return binder.answers_here(package)

    def advisories(self, binding: Binding, /) -> Sequence[str]:
        """What the package's registry says against it now."""
        binder, package = self._forge.unwrapped(binding)
        return binder.advisories(package)

    def attest(self, binding: Binding, /) -> Binding:
        """The binding as its package describes itself. Raises LOCK_DRIFT."""
        return self._forge.attest(self._wanted(binding.locator), binding)

    def replaced(self, binding: Binding, /) -> Sequence[str]:
        """How the package now differs in its registry, or from the commit. What can't be asked says nothing."""
        binder, package = self._forge.unwrapped(binding)
        found = list(binder.replaced(package))
        try:
            if self._bind(self._wanted(binding.locator), None).details["source"] != binding.details["source"]:
                found.append(f"The lock misstates how {package.locator} compares with its repository.")
        except CapabilityError as error:
            found += [] if isinstance(error, Unreachable) else [error.message]
        return found

    def coverage(self) -> dict[str, Any]:
        """What this source can do on this machine. GitHub is not asked."""
        settings = self._host.settings
        has_git = bool(shutil.which("git", path=settings.environ.get("PATH")))
        api = f"OWNER/REPO is read from {self._api.origin}, {'with a' if self._api.has_token else 'with no'} token."
        notes = [
            "Offline, only folders and cached commits can be read." if settings.offline else api,
            "Addresses and folders are read with git."
            if has_git
            else "Addresses and folders need git, which is missing.",
        ]
        return {
            "available": has_git or not settings.offline,
            "discovery": "a repository that is named, or live search when it is turned on",
            "mining": "Python and JavaScript functions, command lines and HTTP operations at one commit",
            "binding": "only through a published wheel or npm package whose files match that commit",
            "firstExecution": "the package, in the sandbox, after approval; never the repository's own files",
            "notes": " ".join(notes),
        }

    def close(self) -> None:
        """Close the connections."""
        self._api.close()
        if "_forge" in vars(self):
            self._forge.close()

    @cached_property
    def _forge(self) -> "Forge":
        from capability_binders.github._forge import Forge

        return Forge(self._host)

    def _wanted(self, reference: str) -> Wanted:
        return parse_reference(reference, public=self._api.is_public)

    @contextmanager
    def _snapshot(self, wanted: Wanted) -> Iterator[Snapshot]:
        if wanted.kind == "github":
            from capability_binders.github._hosted import hosted_snapshot

            yield hosted_snapshot(self._api, wanted)
        else:
            with open_commit(self._host, wanted.name, wanted.ref, login=wanted.login) as snapshot:
                yield snapshot

    def _bind(self, wanted: Wanted, need: Need | None) -> Binding:
        from capability_binders.github._projects import projects_of

        with self._snapshot(wanted) as snapshot:
            projects = [project for project in projects_of(snapshot) if not project.private]
            if wanted.package:
                projects = _chosen(wanted, projects)
            elif need and len(projects) > 1:
                projects = self._likeliest_first(wanted, snapshot, projects, need.symbol or need.call or need.intent)
            return self._forge.bind(wanted, snapshot, projects, named=not need or bool(need.packages))

    def _likeliest_first(
        self, wanted: Wanted, snapshot: Snapshot, projects: list["Project"], query: str
    ) -> list["Project"]:
        from capability_binders.github._mining import survey

        bounds = {"files": limits.REPOSITORY_FILES, "file_bytes": limits.SOURCE_FILE_BYTES}
        order = [found.get("package") for found in survey(self._host, wanted, snapshot, query, **bounds)["candidates"]]
        return sorted(projects, key=lambda project: [*order, project.package].index(project.package))


def _chosen(wanted: Wanted, projects: list["Project"]) -> list["Project"]:
    if named := [project for project in projects if wanted.package in (project.package, project.name)]:
        return named
    declared = ", ".join(project.package for project in projects) or "none"
    raise CapabilityError("NOT_FOUND", f"{wanted.name} declares no public package {wanted.package}; it has {declared}.")
