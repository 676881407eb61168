"""`cap bindings` and `cap eject`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click

from capability import _plans
from capability._cli.common import chosen_options, emit, json_option, table
from capability._cli.outputs import out_option
from capability._cli.render import field
from capability._model import json_values
from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.text import clip
from capability._store import Store
from capability._store import proofs as remembered
from capability._store.proofs import Proof
from capability._store.uses import forget_uses
from capability._system import disk


@contextmanager
def _store() -> Iterator[Store]:
    with closing(Store(chosen_options().settings.home)) as store:
        yield store


def _find(store: Store, reference: str) -> Binding:
    """A binding by its id or digest, a start of either, or the intent that it met."""
    met = {proof.binding for proof in remembered.proofs(store, reference)}
    if len(met) > 1:
        raise CapabilityError("AMBIGUOUS", f"{len(met)} bindings met that need.", "Use an id from `cap bindings list`.")
    wanted = met.pop() if met else reference.strip().removeprefix("binding_")
    if not wanted or not (binding := store.bindings.get(wanted)):
        raise CapabilityError("NOT_FOUND", f"No one binding is called {reference!r}.", "See `cap bindings list`.")
    return binding


def _summary(binding: Binding, proofs: list[Proof]) -> dict[str, Any]:
    latest = proofs[0].document() if proofs else {}
    fields = {"id": binding.id, "digest": binding.digest, "call": binding.call, "locator": binding.locator}
    fields |= {name: latest[name] for name in ("intent", "assurance", "provenAt") if latest}
    return fields | {"intents": list(dict.fromkeys(proof.intent for proof in proofs))}


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def bindings(context: click.Context) -> None:
    """See and forget the calls that were found for your needs."""
    if not context.invoked_subcommand:
        context.invoke(list_)


@bindings.command("list")
@json_option
def list_() -> None:
    """List remembered bindings, newest first."""
    with _store() as store:
        met: dict[str, list[Proof]] = {}
        for proof in remembered.proofs(store):
            met.setdefault(proof.binding, []).append(proof)
        found = [_summary(binding, proofs) for digest, proofs in met.items() if (binding := store.bindings.get(digest))]
    rows = [(one["id"], clip(one["intent"], 60), one["call"], one["locator"], one["assurance"]) for one in found]
    emit({"bindings": found}, lambda: table(("id", "need", "call", "package", "assurance"), rows, empty="No bindings."))


@bindings.command()
@click.argument("binding_id")
@json_option
def show(binding_id: str) -> None:
    """Show a binding: its call, its artifacts, and the needs that it met."""
    with _store() as store:
        binding = _find(store, binding_id)
        proofs = [proof for proof in remembered.proofs(store) if proof.binding == binding.digest]

    def readable() -> None:
        for label, text in (("id", binding.id), ("call", binding.call), ("package", binding.locator)):
            field(label, text)
        for proof in proofs:
            field("need", f"{proof.intent} ({proof.assurance}, {proof.proven_at})")
            for example in proof.examples:
                field(
                    "example",
                    f"{clip(json_values.dumps(example.input), 60)} -> {clip(json_values.dumps(example.output), 60)}",
                )
        for artifact in binding.artifacts:
            field("artifact", f"{artifact.name} {artifact.version or ''} {artifact.digest}")
        for line in (*binding.evidence, *binding.notices):
            field("evidence", line)

    needs = [proof.document() for proof in proofs]
    emit(_summary(binding, proofs) | {"binding": binding.document(), "needs": needs}, readable)


@bindings.command()
@click.argument("binding_ids", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Forget every binding.")
@json_option
def forget(binding_ids: tuple[str, ...], everything: bool) -> None:
    """Forget bindings, so that their needs are searched afresh. Receipts can still be replayed."""
    if bool(binding_ids) == everything:
        raise click.UsageError("Give the ids of bindings, or --all.")
    with _store() as store, store.transaction():
        known = {proof.binding for proof in remembered.proofs(store)}
        digests = sorted(known if everything else {_find(store, one).digest for one in binding_ids})
        if unknown := [digest for digest in digests if digest not in known]:
            raise CapabilityError("NOT_FOUND", f"No need is remembered for binding_{unknown[0][:20]}.")
        needs = sum(remembered.forget(store, digest) for digest in digests)
        forget_uses(store, lambda use: use["binding"] in digests)
    ids = [f"binding_{digest[:20]}" for digest in digests]
    emit({"forgotten": ids, "needs": needs}, lambda: click.echo(f"Forgot {', '.join(ids) or 'nothing'}."))


@click.command()
@click.argument("binding_id", required=False)
@out_option("Write the code to a file.")
@json_option
def eject(binding_id: str | None, out: Path | None) -> None:
    """Print a binding as ordinary code with pinned requirements. Without an id, the newest.

    The code runs without a sandbox or receipts. It is printed as it is to a pipe too; --json wraps it.
    """
    with _store() as store:
        newest = [] if binding_id else remembered.proofs(store)[:1]
        if not binding_id and not newest:
            raise CapabilityError("NOT_FOUND", "No binding is remembered yet.", "Run `cap need` first.")
        binding = _find(store, binding_id or newest[0].binding)
    if not binding.plan:
        raise CapabilityError("INVALID_INPUT", f"{binding.call} is not a library call, so there is no code to print.")
    code = _plans.dialect(binding.plan.language).program(binding)
    if out:
        disk.write_bytes(out, code.encode())
        emit({"id": binding.id, "file": str(out)}, lambda: click.echo(f"Wrote {out}."))
    elif click.get_current_context().meta.get("cap.json"):
        emit({"id": binding.id, "language": binding.plan.language, "code": code})
    else:
        click.echo(code.encode(), nl=False)
