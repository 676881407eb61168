"""Moving an entry to newer releases and definitions, where its examples still pass."""

from collections.abc import Iterator

from capability._model.binding import Binding
from capability._model.effects import is_harmless
from capability._model.errors import CapabilityError
from capability._model.lock import Entry, hash_of
from capability._model.need import Example, Need
from capability._model.ports import Library, releases_of
from capability._model.resolution import Resolution
from capability._resolve.lock_facts import misstatements, with_call_of
from capability._resolve.locked import binding_here
from capability._run.terms import Terms
from capability._run.trials import Trials
from capability._session.session import Session
from capability._store.uses import uses
from capability._workflows.lock.upkeep import Finding, as_locked, need_of, refresh, relabelled, widened
from capability._workflows.published import catch_up


def upgraded(session: Session, entry: Entry, *, approved: bool) -> tuple[Entry, Finding] | Resolution:
    """The entry at the newest releases and definitions if its examples still pass there; else as it was.

    Before any new code runs it needs approval, and gives the resolution that asks for it.
    """
    # Withheld examples come from this home, if the need was met here.
    given = (example for use in uses(session.host.store, None) for example in use["examples"]) if entry.withheld else ()
    kept = {hash_of(example): example for example in map(Example.model_validate, given)}
    found = [kept[name] for name in entry.withheld or () if name in kept]
    need, terms = need_of(entry.replace(examples=(*entry.examples, *found))), Terms(execute=True, approved=approved)
    return session.lifecycle.attend(need, terms, lambda trials: _upgraded(session, trials, entry))


def _upgraded(session: Session, trials: Trials, entry: Entry) -> tuple[Entry, Finding]:
    try:
        true = relabelled(session, entry)
        pairs = [
            (old := binding_here(session.sources, locked), _newest(session, trials, old)) for locked in true.bindings
        ]
        if all(old.scope in (new.scope, new.portable().scope) for old, new in pairs):
            return _corrected(session, entry, true, [new for _, new in pairs])
        changes = "; ".join(change for old, new in pairs for change in _changes(old, new))
        if obstacle := _obstacle(session, trials, entry, [new for _, new in pairs]):
            return entry, Finding(entry.intent, "held", f"Not moved ({changes}): {obstacle}.")
        moved = [
            widened(session, as_locked(_with_evidence(session, trials.need, new)), list(locked.platforms))
            for locked, (_, new) in zip(entry.bindings, pairs, strict=True)
        ]
    except CapabilityError as error:
        return entry, Finding(entry.intent, "held", f"Not moved: {error}")
    return relabelled(session, entry.replace(bindings=tuple(moved))), Finding(entry.intent, "upgraded", changes)


def _corrected(session: Session, entry: Entry, true: Entry, newest: list[Binding]) -> tuple[Entry, Finding]:
    """The same bytes, with any label that is not so put right."""
    steps = zip(true.bindings, newest, strict=True)
    right = [locked if session.sources.has_packages(new) else as_locked(new) for locked, new in steps]
    wrong = dict.fromkeys(
        sentence
        for before, after in zip(entry.bindings, right, strict=True)
        for platform in before.platforms.keys() & after.platforms
        for sentence in misstatements(before.binding(platform), after.binding(platform))
    )
    if any(a.binding().scope != b.binding().scope for a, b in zip(true.bindings, right, strict=True)):
        wrong["It no longer depends on where the project's folder lies."] = None
    if not wrong:
        return entry, Finding(entry.intent, "current", "Nothing is newer.")
    return entry.replace(bindings=tuple(right)), Finding(entry.intent, "corrected", " ".join(wrong))


def _with_evidence(session: Session, need: Need, binding: Binding) -> Binding:
    """A newly proven binding, with what its new files show of the operation."""
    if not binding.plan or binding.is_provided_script:
        return binding
    source, lines, name = session.sources.of(binding), list(binding.evidence), binding.contract.name
    if isinstance(source, Library):
        operation = next((found for found in source.operations(binding) if found.symbol.lstrip(".") == name), None)
        if operation and operation.line:
            lines += [f"{name} is defined at {operation.file}:{operation.line}.", *source.evidence(binding, operation)]
    count = len(need.examples)
    return binding.replace(evidence=(*lines, f"It gave the expected output for {count} example{'s' * (count != 1)}."))


def _newest(session: Session, trials: Trials, old: Binding) -> Binding:
    source, need = session.sources.of(old), trials.need
    if session.options.indexes and source.kind == "native":
        catch_up(session, old, approved=trials.terms.approved)
    if latest := releases_of(source).latest(old):
        return with_call_of(old, latest)
    if source not in session.sources.providers:
        return old
    refresh(source)
    for candidate in source.find(need):
        if candidate.id == old.contract.id:
            return source.bind(candidate, need)
    raise CapabilityError("LOCK_DRIFT", f"{old.contract.id} is gone.")


def _obstacle(session: Session, trials: Trials, entry: Entry, bindings: list[Binding]) -> str | None:
    examples = entry.example_hashes
    is_planned = any(binding.plan and not binding.is_provided_script for binding in bindings)
    if not is_planned and not (examples and all(map(is_harmless, bindings))):
        return None  # a tool with effects can't be tried; the lock's diff is its review
    if not examples or len(bindings) > 1:
        return (
            "there are no examples to prove it on" if len(bindings) == 1 else "a chain is proven by asking for it again"
        )
    if examples - set(map(hash_of, trials.need.examples)):
        return "its withheld examples are not in this home; meet the need here once, with those examples"
    [binding] = bindings
    failure = trials.failed_example(session.sources.of(binding), binding, trials.need)
    trials.record(proven=not failure)
    return failure.quoting if failure else None


def _changes(old: Binding, new: Binding) -> Iterator[str]:
    before, after = ({artifact.name: artifact for artifact in binding.artifacts} for binding in (old, new))
    for name in before | after:
        if name not in after or name not in before:
            yield f"{name} {'removed' if name in before else f'{after[name].version} added'}"
        elif before[name].version != after[name].version:
            yield f"{name} {before[name].version} -> {after[name].version}"
        elif before[name].digest != after[name].digest:
            yield f"{name} {before[name].digest[:19]} -> {after[name].digest[:19]}"
    if old.authority.effects != new.authority.effects:
        yield f"effects are now {', '.join(new.authority.effects) or 'none'}"
