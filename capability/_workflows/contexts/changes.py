"""What the owner can do to contexts, and to the abilities in them. Each change to an ability can be undone."""

import re
import shutil
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Literal

from capability._model.errors import CapabilityError
from capability._model.text import timestamp
from capability._store import Store
from capability._store.context_registry import DEFAULT, Change, Context, Loan, Mark, Registry, editing
from capability._system.settings import sign_ins_of

_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,39}")
_UNDO_STEPS = 100

State = Literal["enabled", "disabled", "quarantined"]


def create(home: Path, name: str, context: Context, *, replace: bool = False) -> None:
    """Add a context, or with `replace` give an existing one other files. Its marks are kept."""
    if not _NAME.fullmatch(name):
        remedy = "Use up to 40 letters, digits, dots, hyphens and underscores, starting with a letter or a digit."
        raise CapabilityError("INVALID_INPUT", f"{name!r} can't be the name of a context.", remedy)
    with editing(home) as registry:
        if (old := registry.contexts.get(name)) and not replace:
            raise CapabilityError("CONTEXT_EXISTS", f"The context {name} exists.", "Add --replace to redefine it.")
        registry.contexts[name] = context.replace(abilities=old.abilities if old else {})


def use(home: Path, name: str) -> None:
    """Choose the context of every command that names none."""
    with editing(home) as registry:
        registry.get(name)
        registry.current = name


def remove(home: Path, name: str) -> None:
    """Forget a context, with what it lent, what was approved in it and its sign-ins. Its files are left alone."""
    if name == DEFAULT:
        raise CapabilityError("INVALID_INPUT", "The default context can't be removed.")
    with editing(home) as registry:
        registry.get(name)
        if registry.current == name:  # falling back would change the policy unasked
            remedy = f"Choose another first, as with `cap context use {DEFAULT}`."
            raise CapabilityError("INVALID_INPUT", f"The context {name} is in use.", remedy)
        del registry.contexts[name]
        for context in registry.contexts.values():
            for id in [id for id, mark in context.abilities.items() if _lent_by(mark, name)]:
                del context.abilities[id]
        registry.history = [change for change in registry.history if not _involves(change, name)]
    _revoke_approvals(home, name, None)  # a later context of this name must not inherit them
    shutil.rmtree(sign_ins_of(home, name), ignore_errors=True)


def set_state(home: Path, name: str, id: str, state: State, reason: str | None = None) -> Change | None:
    """Enable, disable or quarantine an ability; None if it already stands so. Quarantine also revokes its approvals."""
    with editing(home) as registry:
        mark = Mark(state=state, reason=reason, loan=registry.mark(name, id).loan)
        if state == "enabled" and mark.loan:
            _refuse_quarantined(registry, mark.loan.context, id)
        change = _record(registry, f"{state.capitalize()} {id} in {name}", id, {name: mark})
        borrowers = [other for other in registry.contexts if _lent_by(registry.mark(other, id), name)]
    for context in (name, *borrowers) if state == "quarantined" else ():
        _revoke_approvals(home, context, id)
    return change


def hand_over(home: Path, id: str, origin: str, target: str, loan: Loan | None, *, move: bool) -> Change | None:
    """Make an ability usable in `target`, through `loan` unless that has it anyway. A move takes it out of `origin`."""
    with editing(home) as registry:
        for name in (origin, target, *([loan.context] if loan else [])):
            _refuse_quarantined(registry, name, id)
        held = registry.mark(origin, id)
        if held.state == "moved":
            raise CapabilityError("NOT_FOUND", f"{id} was moved from {origin} to {held.to}.", f"Use --from {held.to}.")
        marks = {target: Mark(loan=loan)}
        if move:
            marks[origin] = Mark() if held.loan else Mark(state="moved", to=target)
        summary = f"Moved {id} from {origin} to {target}" if move else f"Shared {id} from {origin} with {target}"
        return _record(registry, summary, id, marks)


def undo(home: Path) -> Change:
    """Take back the newest change to an ability, and return it. Raises NOT_FOUND."""
    with editing(home) as registry:
        if not registry.history:
            raise CapabilityError("NOT_FOUND", "There is nothing to undo.")
        change = registry.history.pop()
        for name, marks in change.before.items():
            for id, mark in marks.items():
                _put(registry, name, id, mark)
        return change


def _record(registry: Registry, summary: str, id: str, marks: Mapping[str, Mark]) -> Change | None:
    if all(registry.mark(name, id).document() == mark.document() for name, mark in marks.items()):
        return None
    change = Change(summary=summary, at=timestamp(), before={name: {id: registry.mark(name, id)} for name in marks})
    for name, mark in marks.items():
        _put(registry, name, id, mark)
    registry.history = [*registry.history, change][-_UNDO_STEPS:]
    return change


def _put(registry: Registry, name: str, id: str, mark: Mark) -> None:
    abilities = registry.get(name).abilities
    if mark.state == "enabled" and not mark.loan:
        abilities.pop(id, None)
    else:
        abilities[id] = mark


def _refuse_quarantined(registry: Registry, name: str, id: str) -> None:
    if registry.mark(name, id).state == "quarantined":
        remedy = f"Release it first with `cap context enable {id} --context {name}`."
        raise CapabilityError("PERMISSION_DENIED", f"{id} is quarantined in {name}.", remedy)


def _lent_by(mark: Mark, name: str) -> bool:
    return mark.loan is not None and mark.loan.context == name


def _involves(change: Change, name: str) -> bool:
    marks = (mark for held in change.before.values() for mark in held.values())
    return name in change.before or any(_lent_by(mark, name) for mark in marks)


def _revoke_approvals(home: Path, name: str, id: str | None) -> None:
    """Withdraw a context's requests and grants: those for one ability, or all."""
    with closing(Store(home)) as store, store.transaction():
        binding = store.bindings.get(id) if id and id.startswith("binding_") else None
        for approval in (*store.approvals.live("pending"), *store.approvals.live("approved")):
            named = id in {artifact.name.lower() for subject in approval.subjects for artifact in subject.artifacts}
            bound = binding and any(subject.scope == binding.scope for subject in approval.subjects)
            if (approval.context or DEFAULT) == name and (id is None or named or bound):
                store.approvals.revoke(approval.id)
