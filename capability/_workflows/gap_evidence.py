"""Searching for a need in order to write it up as a gap, also when something fits or the search breaks off."""

from dataclasses import replace

from capability._model.errors import CapabilityError
from capability._model.gap import Considered
from capability._model.need import Need
from capability._model.selection import Report, rejected
from capability._run.terms import Terms
from capability._session.session import Session

_OF_THE_SET_UP = ("INVALID_CONFIG", "STORE_ERROR", "STORE_TOO_NEW", "DISK_FULL")


def evidence(session: Session, need: Need, *, approved: bool) -> Report:
    """What was searched and why nothing was taken. Examples are tried only if `approved`; the input is never run."""
    terms = Terms(execute=approved and bool(need.examples), approved=approved, prove_only=True)
    try:
        resolution = session.lifecycle.resolve(need, terms)
    except CapabilityError as error:
        if error.code in _OF_THE_SET_UP:
            raise
        broken = Considered(provider="search", kind="search", state="unavailable", detail=error.message)
        return Report(considered=(broken,), notes=(f"The search ended early: {error.message}",))
    report = replace(resolution.report, notes=())
    untried = "it was not tried on the examples" + " (that needs --approve)" * (not approved)
    for candidate in resolution.candidates:
        report += rejected(candidate, untried if need.examples and not approved else "it is not clearly the right one")
    if best := resolution.candidate:
        why = untried if need.examples else "no example checks it"
        why = "it gives every example's output" if resolution.assurance == "examples" else why
        report += rejected(best, f"not rejected: {resolution.call} may already meet the need; {why}")
        report += Report(notes=(f"{resolution.call} may already meet this need; {why}.",))
    return report
