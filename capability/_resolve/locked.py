"""Meeting a need from the lock alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from capability._job import Chosen, Job, candidate_of
from capability._model import json_values
from capability._model.binding import Assurance, Binding
from capability._model.errors import CapabilityError
from capability._model.gap import Considered
from capability._model.lock import ANY_PLATFORM, Entry, Locked, hash_of, wording
from capability._model.ports import Portable
from capability._plans.dialect import plan
from capability._resolve.chain import composite_of
from capability._resolve.lock_facts import attested
from capability._run.gate import Refused, is_harmless
from capability._store.uses import asking

if TYPE_CHECKING:
    from capability._resolve.lifecycle import Engine


def select_locked(engine: "Engine", job: Job, entries: list[Entry]) -> Chosen | None:
    """The locked binding for this need, with no search. Raises LOCK_DRIFT if it can't run as it was locked."""
    if job.id:
        found = [restore(engine, job, entry, "named") for entry in entries if _may_have_id(entry, job.id)]
        chosen = [one for one in found if one and job.id in (one.binding.id, one.binding.contract.id)]
    else:
        held = [(entry, one) for entry in _matching(job, entries) if (one := _held_to_examples(engine, job, entry))]
        chosen = [one for entry, one in held if not entry.is_guess] or [one for _, one in held]
    distinct = list({one.binding.digest: one for one in chosen}.values())
    job.considered.append(Considered(provider="lock", kind="lock", state="searched", candidates=len(distinct)))
    if len(distinct) == 1:
        return distinct[0]
    for one in distinct:
        engine.offer(job, one.candidate, one.binding)
    return None


def restore(engine: "Engine", job: Job, entry: Entry, assurance: Assurance) -> Chosen | None:
    """An entry as it runs on this machine; None if it is refused. Raises LOCK_DRIFT."""
    steps = []
    with _stale_as_drift():
        for locked in entry.bindings:
            binding = binding_here(engine, locked)
            try:
                engine.gate.admit(job, binding)  # what even its labels don't let through is not fetched
            except Refused as refusal:
                job.reject(candidate_of(binding, binding.source), str(refusal), denied=True)
                return None
            if engine.sources.is_package(binding):
                binding = attested(engine.sources.of(binding), binding)
            steps.append(engine.restored(job, binding, assurance))
    return composite_of(entry.intent, steps, assurance) if len(steps) > 1 else steps[0]


def binding_here(engine: "Engine", locked: Locked) -> Binding:
    """The build for this machine, as the lock labels it. Raises LOCK_DRIFT."""
    source = engine.sources.of(locked.binding())
    platform = ANY_PLATFORM
    if platform not in locked.platforms and isinstance(source, Portable):
        platform = source.platform()
    if platform not in locked.platforms:
        cause = f"{locked.locator} is locked for {', '.join(locked.platforms)}, but this machine is {platform}."
        raise CapabilityError("LOCK_DRIFT", cause, f"Run `cap lock --platform {platform}`.")
    return reprinted(locked.binding(platform))


def reprinted(binding: Binding) -> Binding:
    """A binding whose call is printed afresh, since the tree is what runs."""
    return binding.replace(plan=plan(binding.plan.language, binding.plan.tree)) if binding.plan else binding


@contextmanager
def _stale_as_drift() -> Iterator[None]:
    try:
        yield
    except CapabilityError as error:
        if error.code != "STALE_BINDING":
            raise
        raise CapabilityError("LOCK_DRIFT", error.message, "Review it, then run `cap lock --upgrade`.") from None


def _matching(job: Job, entries: list[Entry]) -> list[Entry]:
    named, intent = asking(job.need)["named"], wording(job.need.intent)
    alike = [entry for entry in entries if wording(entry.intent) == intent and entry.allows(named)]
    near = [e.intent for e in entries if wording(e.intent) != intent and wording(e.intent).lower() == intent.lower()]
    if near and not alike:
        job.notes.append(f"The lock has {near[0]!r}. Case is part of a need's wording.")
    if job.need.examples:
        best = [entry for entry in alike if entry.assurance == "examples" and _was_given(entry, job)]
        best = best or [entry for entry in alike if _was_given(entry, job)]
    else:
        best = [entry for entry in alike if entry.assurance == "examples"]
    if not best and job.need.examples:
        return alike  # the examples choose
    best = best or [entry for entry in alike if not entry.is_guess] or alike
    return [entry for entry in best if entry.named == named] or best


def _was_given(entry: Entry, job: Job) -> bool:
    """Whether an entry was made with all of a need's examples."""
    known = [example.document() for example in entry.examples]
    return all(
        hash_of(example) in (entry.withheld or ()) or any(json_values.same(example.document(), one) for one in known)
        for example in job.need.examples
    )


def _held_to_examples(engine: "Engine", job: Job, entry: Entry) -> Chosen | None:
    chosen = restore(engine, job, entry, entry.assurance)
    if not chosen or _was_given(entry, job):
        return chosen
    if not (job.execute and is_harmless(chosen.binding)):
        return replace(chosen, assurance="ranked")
    if chosen.steps:
        job.reject(chosen.candidate, "the locked chain was not proven on these examples")
        return None
    try:
        consent = engine.gate.authorize(job, chosen.binding)
    except Refused as refusal:
        job.reject(chosen.candidate, str(refusal), denied=True)
        return None
    if failure := engine.executor.failed_example(job, chosen.source, chosen.binding, consent):
        job.reject(chosen.candidate, failure)
        return None
    return replace(chosen, assurance="examples")


def _may_have_id(entry: Entry, wanted: str) -> bool:
    if len(entry.bindings) > 1:
        return wanted.startswith("binding_")
    [locked] = entry.bindings
    return wanted == locked.contract.id or any(locked.binding(name).id == wanted for name in locked.platforms)
