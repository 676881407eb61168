"""Adding, removing, fetching and checking the entries of a lock."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capability._model.binding import Binding
from capability._model.errors import CapabilityError, Unreachable
from capability._model.lock import Entry, Locked, is_legible, wording
from capability._model.need import Need
from capability._model.ports import ANY_PLATFORM, Source, releases_of
from capability._model.selection import Unmet
from capability._providers.application import is_from_application
from capability._providers.health import Checkable
from capability._resolve.lock_facts import attested, misstatements
from capability._resolve.locked import binding_here, reprinted, restore
from capability._run.terms import Terms
from capability._session.session import Session
from capability._store.uses import forget_uses, uses
from capability._system.watch import report
from capability._workflows.lock.projects import has_installed, install_locked, is_installed_project


@dataclass(frozen=True)
class Finding:
    """One line of a report on a lock."""

    intent: str
    kind: str
    message: str


def unlocked(
    session: Session, entries: Sequence[Entry], projects: Sequence[Path], *, everywhere: bool = False
) -> list[Entry]:
    """Entries for the needs that were met in some projects and that the lock lacks, for the platform they were met on.

    A guess is left out if a proof answers its need. `everywhere` takes no scripts from other folders.
    """
    found = dict[tuple[str, str], Entry]()
    for use in uses(session.host.store, None if everywhere else projects):
        if "script" not in use and (entry := _entry(session, use)):
            found[entry.key] = entry if entry.key not in found or found[entry.key].is_guess else found[entry.key]
    scripts = _scripts(session, entries, projects)
    known, scripted = {entry.key for entry in entries}, {e.key[0] for e in (*entries, *scripts) if e.script}
    proofs = [entry for entry in (*entries, *found.values()) if entry.assurance == "examples"]
    calls = [entry for key, entry in found.items() if key not in known and key[0] not in scripted]
    return [entry for entry in calls if not _is_outranked(entry, proofs)] + scripts


def _scripts(session: Session, entries: Sequence[Entry], projects: Sequence[Path]) -> list[Entry]:
    """This context's scripts that the lock lacks, and those that were changed here since they were last locked."""
    locked, found = {entry.key[0]: entry.script for entry in entries}, dict[str, Entry]()
    own = [use for use in uses(session.host.store, projects) if "script" in use]
    for use in sorted(own, key=lambda use: use["script"]["at"]):
        if use["script"]["context"] == session.options.context and (entry := _entry(session, use)):
            words = entry.key[0]
            found.pop(words, None)
            if words not in locked or (locked[words] != entry.script and not use["script"]["locked"]):
                found[words] = entry
    return list(found.values())


def _entry(session: Session, use: dict[str, Any]) -> Entry | None:
    store = session.host.store
    if not (binding := store.bindings.get(use["binding"])):
        return None
    steps = [step for digest in binding.steps if (step := store.bindings.get(digest))] or [binding]
    return Entry.model_validate(use | {"bindings": [as_locked(step) for step in steps]}).for_sharing()


def _is_outranked(entry: Entry, proofs: Sequence[Entry]) -> bool:
    return entry.is_guess and any(proof.key[0] == entry.key[0] and proof.allows(entry.named) for proof in proofs)


def relabelled(session: Session, entry: Entry) -> Entry:
    """An entry whose packages have the labels that their bytes give them, as far as those can be had."""

    def true(binding: Binding) -> Binding:
        with suppress(CapabilityError):
            if session.sources.has_packages(binding):
                session.runtime.admit(need_of(entry), binding)
                return attested(session.sources.of(binding), reprinted(binding))
        return binding

    return entry.replace(
        bindings=tuple(Locked.of({name: true(b.binding(name)) for name in b.platforms}) for b in entry.bindings)
    )


def without(session: Session, entries: list[Entry], intent: str, projects: Sequence[Path]) -> list[Entry]:
    """The entries but those of one intent, which also stays out of later locks until it is met again."""
    kept = [entry for entry in entries if wording(entry.intent) != wording(intent)]
    if len(kept) == len(entries):
        raise CapabilityError("NOT_FOUND", f"The lock has no need {intent!r}.")
    forget_uses(session.host.store, lambda use: wording(use["intent"]) == wording(intent), projects)
    return kept


def for_platforms(session: Session, entries: list[Entry], platforms: Sequence[str]) -> list[Entry]:
    """The entries with builds for these platforms and for all that the lock has, each where its runtime applies."""
    known = [name for entry in entries for locked in entry.bindings for name in locked.platforms]
    for platform in platforms:
        if _runtime(platform) not in map(_runtime, known):
            remedy = f"The lock has {', '.join(sorted(set(known)))}; write another in the same form."
            raise CapabilityError("INVALID_INPUT", f"Nothing in the lock runs on {platform}.", remedy)
    wanted = list(dict.fromkeys([*known, *platforms]))
    return [entry.replace(bindings=tuple(widened(session, b, wanted) for b in entry.bindings)) for entry in entries]


def platforms_of(old: Sequence[Entry], new: Sequence[Entry]) -> list[str]:
    """The platforms of some entries, as far as the entries that take their place have that runtime."""
    before, after = ([name for e in entries for b in e.bindings for name in b.platforms] for entries in (old, new))
    return [name for name in before if _runtime(name) in map(_runtime, after)]


def as_locked(binding: Binding) -> Locked:
    """A binding with the one build that it has."""
    return Locked.of({binding.details.get("platform", ANY_PLATFORM): binding.portable()})


def _runtime(platform: str) -> str:
    return platform.partition("-")[0].rstrip("0123456789.")


def widened(session: Session, locked: Locked, platforms: Sequence[str]) -> Locked:
    """A binding with builds for more platforms."""
    builds = {name: locked.binding(name) for name in locked.platforms}
    for platform in platforms:
        if platform not in builds and _runtime(platform) == _runtime(next(iter(builds))):
            releases = releases_of(session.sources.of(locked.binding()))
            if releases.portable:
                report(f"Locking {locked.locator} for {platform}")
                builds[platform] = releases.for_platform(locked.binding(), platform)
    return Locked.of(builds)


def fetch(session: Session, entry: Entry, *, installs: bool = False) -> list[Binding]:
    """Put an entry's verified bytes in the cache. Nothing runs, and what the policy denies is not fetched.

    With `installs`, a native capability that the home lacks is installed from the session's indexes.
    """
    fetched = []
    for locked in entry.bindings:
        if is_installed_project(locked.binding()):
            session.runtime.admit(need_of(entry), locked.binding())
            fetched += [install_locked(session, locked.binding())] if installs else []
        if not session.sources.has_packages(locked.binding()):  # any other prepared tool has nothing to fetch
            continue
        binding = binding_here(session.sources, locked)
        session.runtime.admit(need_of(entry), binding)
        if releases_of(source := session.sources.of(binding)).portable:
            report(f"Fetching {binding.locator}")
            session.runtime.admit(need_of(entry), binding := attested(source, binding))
            releases_of(source).fetch(binding)
            fetched.append(binding)
    return fetched


def drift(session: Session, entry: Entry) -> Iterator[str]:
    """The ways in which an entry no longer runs as it reads, on any of its platforms."""
    if not (checkable := tuple(one for one in entry.bindings if not _is_out_of_sight(session, one))):
        return
    entry = entry.replace(bindings=checkable)
    try:
        for locked in entry.bindings:
            if is_installed_project(binding := locked.binding()) and not has_installed(session, binding):
                yield f"{binding.locator} is not installed here as it was locked. Run `cap sync`."
                return
            refresh(session.sources.of(locked.binding()))
        with session.runtime.trials(need_of(entry), Terms()) as trials:
            chosen = restore(session.catalogue, trials, entry, entry.assurance)
        if isinstance(chosen, Unmet):
            yield f"It may not be used: {chosen.report.rejections[0].reason}."
            return
        for locked, step in zip(entry.bindings, chosen.steps or [chosen], strict=True):
            yield from dict.fromkeys(_differences(session, locked, step.binding))
        fetch(session, entry)
    except CapabilityError as error:
        yield error.message


def _is_out_of_sight(session: Session, locked: Locked) -> bool:
    return is_from_application(locked.binding()) and all(one.id != locked.source for one in session.sources.providers)


def _differences(session: Session, locked: Locked, here: Binding) -> Iterator[str]:
    source = session.sources.of(here)
    for binding in map(locked.binding, locked.platforms):
        if session.sources.has_packages(binding) and binding.details != here.details:
            with suppress(Unreachable):  # `cap sync` fetches only this machine's build
                yield from misstatements(binding, attested(source, reprinted(binding)))
        else:
            yield from misstatements(binding, here)
        yield from releases_of(source).replaced(binding)


def notices(session: Session, entry: Entry) -> Iterator[Finding]:
    """What the indexes say now against an entry's releases: vulnerabilities, and yanked or archived status."""
    if not all(map(is_legible, entry.examples)):
        advice = "An example holds a file's content or a long value. Remove the need and meet it again to leave it out."
        yield Finding(entry.intent, "notice", advice)
    for locked in entry.bindings:
        if _is_out_of_sight(session, locked):
            advice = f"{locked.locator} is registered by a program, so it is checked each time that program runs it."
            yield Finding(entry.intent, "notice", advice)
    for binding in (locked.binding() for locked in entry.bindings):
        if session.options.settings.offline or not binding.plan:
            continue
        try:
            found = releases_of(session.sources.of(binding)).advisories(binding)
        except CapabilityError as error:
            found = [f"Nothing could be learned about {binding.locator}. {error}"]
        yield from (Finding(entry.intent, "notice", notice) for notice in found)


def refresh(source: Source) -> None:
    """Have a provider list its tools afresh."""
    if isinstance(source, Checkable):
        source.refresh()


def need_of(entry: Entry) -> Need:
    """The need that an entry meets."""
    return Need(intent=entry.intent, examples=entry.examples)
