"""`cap bindings` and `cap eject`."""

from pathlib import Path

import click

from capability._cli.options import json_option
from capability._cli.outputs import out_option
from capability._cli.render import emit, field, table
from capability._cli.running import open_store
from capability._model import json_values
from capability._model.text import clip
from capability._system import disk
from capability._workflows import proven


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
    with open_store() as store:
        found = proven.listed(store)
    rows = [(one["id"], clip(one["intent"], 60), one["call"], one["locator"], one["assurance"]) for one in found]
    emit({"bindings": found}, lambda: table(("id", "need", "call", "package", "assurance"), rows, empty="No bindings."))


@bindings.command()
@click.argument("binding_id")
@json_option
def show(binding_id: str) -> None:
    """Show a binding: its call, its artifacts, and the needs that it met."""
    with open_store() as store:
        binding = proven.find(store, binding_id)
        proofs = proven.by_binding(store).get(binding.digest, [])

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
    emit(proven.summary(binding, proofs) | {"binding": binding.document(), "needs": needs}, readable)


@bindings.command()
@click.argument("binding_ids", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Forget every binding.")
@json_option
def forget(binding_ids: tuple[str, ...], everything: bool) -> None:
    """Forget bindings, so that their needs are searched afresh. Receipts can still be replayed."""
    if bool(binding_ids) == everything:
        raise click.UsageError("Give the ids of bindings, or --all.")
    with open_store() as store:
        done = proven.forget(store, binding_ids)
    emit(done, lambda: click.echo(f"Forgot {', '.join(done['forgotten']) or 'nothing'}."))


@click.command()
@click.argument("binding_id", required=False)
@out_option("Write the code to a file.")
@json_option
def eject(binding_id: str | None, out: Path | None) -> None:
    """Print a binding as ordinary code with pinned requirements. Without an id, the newest.

    The code runs without a sandbox or receipts. It is printed as it is to a pipe too; --json wraps it.
    """
    with open_store() as store:
        program = proven.program(store, binding_id)
    if out:
        disk.write_bytes(out, program["code"].encode())
        emit({"id": program["id"], "file": str(out)}, lambda: click.echo(f"Wrote {out}."))
    elif click.get_current_context().meta.get("cap.json"):
        emit(program)
    else:
        click.echo(program["code"].encode(), nl=False)
