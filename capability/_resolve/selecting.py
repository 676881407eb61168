"""The order in which places are looked in: the lock, an id or a script; else a chain, tools, memory and packages."""

from collections.abc import Sequence

from capability._model.chains import steps_of
from capability._model.errors import CapabilityError
from capability._model.lock import Entry
from capability._model.need import Need
from capability._model.selection import Ambiguous, Chosen, Selection, Unmet, Waiting, either
from capability._resolve import packages, prepared, rejecting, scripts
from capability._resolve.catalogue import Catalogue
from capability._run.trials import Trials


def select(catalogue: Catalogue, trials: Trials, lock: Sequence[Entry] | None, *, recall: bool) -> Selection:
    """What serves the need of `trials`. Without `recall`, nothing remembered counts."""
    need, caller = trials.need, trials.terms.caller
    need = rejecting.with_rejections(catalogue, need, caller) if lock is None or need.reject else need
    return rejecting.honoured(catalogue, need, _select(catalogue, need, trials, lock, recall), caller)


def _select(catalogue: Catalogue, need: Need, trials: Trials, lock: Sequence[Entry] | None, recall: bool) -> Selection:
    if need.script and (need.id or need.symbol or need.call):
        raise CapabilityError("INVALID_INPUT", "A script can't go with an id, a symbol or a call.", "Give one of them.")
    if denial := catalogue.bars_files(need):
        return Unmet(denial)
    if lock is not None:
        from capability._resolve import locked

        return locked.select(catalogue, need, trials, lock)
    if need.id:
        picked = prepared.pick(catalogue, need, trials, need.id)
        if isinstance(picked, Chosen) and picked.binding.is_own_script:
            return scripts.picked(picked, need, trials)
        return picked
    if need.script:
        return scripts.given(catalogue, need, trials)
    if not (recall and (known := scripts.recall(catalogue, need, trials))):
        return _search(catalogue, need, trials, recall)
    return (
        either(known, _search(catalogue, need, trials, recall))
        if isinstance(known, Unmet) and not known.denial
        else known
    )


def _search(catalogue: Catalogue, need: Need, trials: Trials, recall: bool) -> Selection:
    if not (need.symbol or need.call) and len(steps := steps_of(need.intent, asked=need.is_chain)) > 1:
        return _chain(catalogue, need, trials, steps, recall)
    selection: Selection = Unmet()
    if not (need.packages or need.symbol or need.call):
        selection = prepared.select(catalogue, need, trials)
        if not _settles(selection, need):
            selection = either(selection, prepared.barred(catalogue, need))
    if _settles(selection, need):
        return selection
    return either(selection, packages.select(catalogue, need, trials, recall=recall))


def _chain(catalogue: Catalogue, need: Need, trials: Trials, steps: list[str], recall: bool) -> Selection:
    """One tool that resembles part of a chain would do half the job, so it counts only if it is proven whole."""
    from capability._resolve.chain import plan_chain

    selection = Unmet() if need.packages else prepared.select(catalogue, need, trials, verbatim_only=True)
    if isinstance(selection, Unmet) and not selection.denial:
        selection = plan_chain(catalogue, need, trials, steps).after(selection.report)
    if not isinstance(selection, Unmet) or selection.denial or not need.examples:
        return selection
    whole = packages.select(catalogue, need, trials, recall=recall)
    is_guess = isinstance(whole, Chosen) and whole.assurance != "examples"
    return either(selection, Unmet(report=whole.report) if is_guess else whole)


def _settles(selection: Selection, need: Need) -> bool:
    """Reading matter, such as a skill, can't take an input; then it is the answer only if nothing else is."""
    match selection:
        case Chosen(candidate=candidate):
            return candidate.executable or not need.has_data
        case Ambiguous(rivals=rivals, is_weak=is_weak):
            return not (is_weak or need.examples) and any(rival.executable or not need.has_data for rival in rivals)
        case Waiting():
            return True
        case Unmet(denial=denial):
            return bool(denial)
