"""Tying a commit to a published package. The package's own binder locks and runs it; nothing of the commit is run."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from capability._artifacts.git import Snapshot
from capability.protocol import (
    Binding,
    CapabilityError,
    Host,
    Isolation,
    Need,
    Outcome,
    Runner,
    Unreachable,
    clip,
    inert,
    report,
)
from capability_binders._shared.attesting import mislabelled
from capability_binders.github._comparison import Comparison, compare
from capability_binders.github._projects import Project, declared_version
from capability_binders.github._references import VERSION, Wanted
from capability_binders.npm import NpmBinder
from capability_binders.pypi import PyPIBinder

UNVERIFIED = "custom:unverified-source"

_SHOWN = 5
_KEPT = 50
_TRIED_PROJECTS = 3
_FATAL = ("NO_SANDBOX", "DISK_FULL", "INVALID_CONFIG", "AMBIGUOUS_INDEX", "HASH_MISMATCH")


@dataclass(frozen=True)
class _Tie:
    project: Project
    package: Binding
    comparison: Comparison


class Forge:
    """Makes bindings whose artifacts are a package's, and whose locator and evidence name a commit."""

    def __init__(self, host: Host) -> None:
        self._pypi, self._npm = PyPIBinder(host), NpmBinder(host)

    def bind(self, wanted: Wanted, snapshot: Snapshot, projects: Sequence[Project], *, named: bool) -> Binding:
        """Tie the commit to the likeliest of its packages. Raises NOT_PUBLISHED or SOURCE_MISMATCH."""
        errors: list[CapabilityError] = []
        for project in projects[:_TRIED_PROJECTS]:
            if tie := self._closest(wanted, snapshot, project, named, errors):
                if tie.comparison.differences and not wanted.unverified:
                    raise _mismatch(wanted, snapshot, tie)
                return _forged(wanted, snapshot, tie)
        if errors and errors[-1].code != "NOT_FOUND":
            raise errors[-1]
        why = f"no release was found. {errors[0]}" if errors else "it declares no public Python or npm package."
        cause = f"{wanted.name} can be mined but not run, because {why}"
        raise CapabilityError("NOT_PUBLISHED", cause, "Only a published wheel or npm package is ever run.")

    def unwrapped(self, binding: Binding) -> tuple[PyPIBinder | NpmBinder, Binding]:
        """The binder of a forged binding's package, and the binding as that binder made it."""
        locator = binding.details["package"]
        scheme = locator.partition(":")[0]
        package = binding.replace(source=scheme, locator=locator, details=binding.details["details"])
        return self._binder(scheme), package

    def attest(self, wanted: Wanted, binding: Binding) -> Binding:
        """A forged binding as its package describes itself. Raises LOCK_DRIFT."""
        binder, package = self.unwrapped(binding)
        package, source = binder.attest(package), binding.details["source"]
        first, authority = package.artifacts[0], package.authority
        if (wanted.package, wanted.version, wanted.ref) != (first.name, first.version, source.get("commit")):
            raise mislabelled(f"What is locked as {binding.locator} is {package.locator} at {source.get('commit')}.")
        if wanted.unverified or not source.get("verified") or source.get("differences"):
            authority = authority.replace(effects=(*authority.effects, UNVERIFIED))
        return binding.replace(contract=package.contract, artifacts=package.artifacts, authority=authority)

    def close(self) -> None:
        """Close the connections to the registries."""
        self._pypi.close()
        self._npm.close()

    def _binder(self, scheme: str) -> PyPIBinder | NpmBinder:
        return self._pypi if scheme == "pypi" else self._npm

    def _closest(
        self, wanted: Wanted, snapshot: Snapshot, project: Project, named: bool, errors: list[CapabilityError]
    ) -> _Tie | None:
        """The first release that matches, else the first that exists."""
        ties: list[_Tie] = []
        for version in _versions(wanted, snapshot, project):
            reference = project.package + (f"{'==' if project.scheme == 'pypi' else '@'}{version}" if version else "")
            need, binder = Need(intent="forge", packages=(reference,)), self._binder(project.scheme)
            try:
                # A package that nobody named is held to the smaller size limit.
                package = binder.bind(binder.find(need)[0], need if named else need.replace(packages=()))
            except CapabilityError as error:
                if (isinstance(error, Unreachable) and not ties) or error.code in _FATAL:
                    raise
                errors.append(error)
                continue
            report(f"Comparing {package.locator} with {wanted.name}")
            with self._unpacked(package) as folder:
                ties.append(_Tie(project, package, compare(snapshot, project, package, folder)))
            if not ties[-1].comparison.differences:
                return ties[-1]
        return ties[0] if ties else None

    @contextmanager
    def _unpacked(self, package: Binding) -> Iterator[Path]:
        if package.source == "npm":
            with self._npm.unpacked(package) as folder:
                yield folder
        else:
            with closing(self._pypi.lay_out(package.artifacts[:1])) as site:
                yield site.wheels[0].path


class ForgedRunner:
    """The package's own runner, which also tells the receipt how the package stands to the commit."""

    streams_files = True

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @property
    def isolation(self) -> Isolation:
        """Where calls run."""
        return self._runner.isolation

    def call(self, binding: Binding, input: Any, /, *, out: str | None = None) -> Outcome:
        """Run the binding's plan once."""
        outcome = self._runner.call(binding, input, out=out)
        return replace(outcome, metadata={**(outcome.metadata or {}), "source": binding.details["source"]})

    def trials(self, request: dict[str, Any], /) -> Generator[Any]:
        """Answer a batch of attempts."""
        yield from cast(Any, self._runner).trials(request)

    def close(self) -> None:
        """End the worker."""
        self._runner.close()


def _versions(wanted: Wanted, snapshot: Snapshot, project: Project) -> list[str | None]:
    """The releases that the commit could be: the one that it declares, the one in its tag, and the newest."""
    if wanted.version:
        return [wanted.version]
    tail = (wanted.ref or "").replace("/", "@").rpartition("@")[2].removeprefix(f"{project.name}-").removeprefix("v")
    tagged = tail if "." in tail and VERSION.fullmatch(tail) else None
    return [*dict.fromkeys(filter(None, (declared_version(snapshot, project), tagged))), None]


def _account(differences: Sequence[str]) -> str:
    more = f"; and {len(differences) - _SHOWN} more" if len(differences) > _SHOWN else ""
    return "; ".join(clip(inert(text, one_line=True), 200) for text in differences[:_SHOWN]) + more


def _mismatch(wanted: Wanted, snapshot: Snapshot, tie: _Tie) -> CapabilityError:
    differences = tie.comparison.differences
    cause = f"{tie.package.locator} does not match {wanted.name} at {snapshot.commit[:12]}: {_account(differences)}."
    remedy = "Name the release's tag or version, or accept the package with `cap forge --allow-unverified-source`."
    details = {"commit": snapshot.commit, "package": tie.package.locator, "differences": list(differences[:_KEPT])}
    return CapabilityError("SOURCE_MISMATCH", cause, remedy, details)


def _forged(wanted: Wanted, snapshot: Snapshot, tie: _Tie) -> Binding:
    package, matching, differences = tie.package, tie.comparison.matching, tie.comparison.differences
    terms = {"package": tie.project.package, "version": package.artifacts[0].version, "unverified": bool(differences)}
    where, authority, notices = f"{wanted.name} at commit {snapshot.commit}", package.authority, package.notices
    source = {
        "repository": wanted.name,
        "commit": snapshot.commit,
        "package": package.locator,
        "verified": not differences,
    }
    source |= {"matchingFiles": matching, "differences": list(differences[:_KEPT])}
    evidence = f"Every file of {package.locator} ({matching}) matches {where}."
    if differences:
        evidence = f"Unverified source: {package.locator} does not match {where}: {_account(differences)}."
        authority, notices = authority.replace(effects=(*authority.effects, UNVERIFIED)), (evidence, *notices)
    return package.replace(
        source="github",
        locator=str(replace(wanted, ref=snapshot.commit, **cast(Any, terms))),
        authority=authority,
        details={"package": package.locator, "details": package.details, "source": source},
        evidence=(*package.evidence, evidence),
        notices=notices,
    )
