"""Undoing a run through its rollback hook."""

from dataclasses import replace

from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.receipt import Receipt
from capability._model.resolution import Resolution
from capability._model.selection import Chosen
from capability._run.calls import Invocation
from capability._run.terms import Terms
from capability._run.trials import Trials
from capability._session.session import Session
from capability._store import Store, undo
from capability._workflows.receipts.selection import one


def roll_back(session: Session, receipt_id: str, *, approved: bool) -> Resolution:
    """Run the hook, at most once for a run unless it fails. Raises NOT_FOUND, ROLLBACK_UNAVAILABLE or Refused."""
    store = session.host.store
    receipt, ran = _run(store, receipt_id)
    _, record = undo.values_of(store, receipt)
    given = {"receipt": receipt.receipt_id, "input": record["input"], "output": record["output"]}
    need = Need(intent=f"roll back {receipt.receipt_id}", input=given, has_input=True)
    contract = ran.contract.replace(input=None, output=None, positional=None)
    binding = ran.replace(contract=contract, details=ran.details | {"rollback": True})
    hook = Invocation(
        Chosen.of(session.sources.of(binding), binding, "named"), need, "rollback", {"undoes": receipt.receipt_id}
    )

    def work(trials: Trials) -> Resolution:
        put_back, run = undo.take(store, receipt), None
        try:
            run = session.runtime.run(hook, trials)
        finally:
            if run is None or run.error:
                put_back()
        advice = "The run may be partly undone. Repeat this to try again." if run.error else None
        return replace(session.lifecycle.finished(need, hook.chosen, run), next=advice)

    return session.lifecycle.attend(need, Terms(execute=True, approved=approved), work)


def _run(store: Store, receipt_id: str) -> tuple[Receipt, Binding]:
    receipt = Receipt.model_validate(one(store, receipt_id))
    if receipt.steps:
        remedy = f"Roll back its steps, last first: {', '.join(reversed(receipt.steps))}."
        raise CapabilityError("ROLLBACK_UNAVAILABLE", f"{receipt_id} is a composite's receipt.", remedy)
    binding = receipt.binding and store.bindings.get(receipt.binding.digest)
    if not binding or "rollback" not in binding.details.get("functions", ()):
        raise CapabilityError("ROLLBACK_UNAVAILABLE", f"{receipt.capability.id} has no rollback hook.")
    return receipt, binding
