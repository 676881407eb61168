"""`cap receipts` and `cap replay`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from capability._cli.options import approve_option, json_option, label_option, read_input, session_options, together
from capability._cli.outputs import out_option
from capability._cli.render import EXIT_CODES, emit, field, headline, judge, show_resolution, table, wants_json
from capability._cli.running import asking, open_session, open_store
from capability._model.receipt import Receipt
from capability._model.text import clip, inert, timestamp
from capability._system import disk
from capability._workflows.receipts import exports, history, retention, selection, tree, verification
from capability._workflows.receipts.replay import replay as run_again


def _moment(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    try:
        moment = datetime.fromisoformat(text) if text else None
    except ValueError:
        raise click.BadParameter(f"{text!r} is not an ISO 8601 time such as 2026-03-01 or 2026-03-01T09:30Z.") from None
    return timestamp(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) if moment else None


_STATUSES = ("succeeded", "failed", "paused", "refused", "rolled_back", "rollback_failed")
_filters = together(
    click.option("--status", type=click.Choice(_STATUSES)),
    click.option("--caller", metavar="NAME", help="Was asked for by this caller."),
    click.option("--approver", metavar="NAME", help="Was approved by this person."),
    label_option("Has this label."),
    click.option("--source", metavar="ID", help="Came from this source."),
    click.option("--capability", metavar="ID", help="Ran this operation. A * may end any name."),
    click.option("--package", help="Ran this package, as a dependency or in a trial too."),
    click.option("--effect", help="Had this effect."),
    click.option(
        "--since", metavar="TIME", callback=_moment, help="Started at or after this time (UTC unless stated)."
    ),
    click.option("--until", metavar="TIME", callback=_moment, help="Started before this time."),
)


@click.group()
def receipts() -> None:
    """List, show, export, verify and archive receipts, or erase their values."""


@receipts.command("list")
@click.option("--limit", type=click.IntRange(0), default=50, show_default=True, help="The newest N; 0 for all.")
@click.option("--search", metavar="WORDS", help="Has these words in its intent, call, caller, labels, hosts or error.")
@_filters
@json_option
def list_(limit: int, **filters: Any) -> None:
    """List receipts, newest first, and calls that began but have none."""
    with open_store() as store:
        found, unfinished = history.newest(store, selection.Filter(**filters), limit or None)
    rows = [
        (u["receiptId"][:16], _time(u), u["state"], u.get("caller", ""), "", u["capability"]["id"]) for u in unfinished
    ]
    for r in found:
        status = selection.status_of(r)
        status += "" if r["purpose"] == "run" else f" ({r['purpose']})"
        consent, call = r.get("approval", {}), r["binding"]["call"] if "binding" in r else r["intent"]
        people = r.get("caller", ""), consent.get("approver") or consent.get("by", "")
        rows.append((r["receiptId"][:16], _time(r), status, *people, clip(call, 80)))
    document = {"receipts": found, "unfinished": unfinished}
    emit(
        document,
        lambda: table(("id", "started (UTC)", "status", "caller", "approved by", "call"), rows, empty="No receipts."),
    )


def _time(receipt: dict[str, Any]) -> str:
    return str(receipt["startedAt"][:19]).replace("T", " ")


@receipts.command()
@click.argument("receipt_id")
@click.option("--tree", "only_tree", is_flag=True, help="Print only the tree, as text, in a pipe too.")
@json_option
def show(receipt_id: str, only_tree: bool) -> None:
    """Print one receipt, and in a terminal the tree of its steps. The start of its id is enough."""
    with open_store() as store:
        receipt = selection.one(store, receipt_id)
        if not only_tree:
            emit(receipt)
        if only_tree or (receipt.get("steps") and not wants_json()):
            for line in tree.drawn(store, receipt):
                click.echo(inert(line))


@receipts.command()
@json_option
def key() -> None:
    """Print the public key that verifies this home's receipts."""
    with open_store() as store:
        signer = store.receipts.key
    emit(
        {"keyId": signer.id, "algorithm": "ed25519", "publicKey": signer.public.hex()},
        lambda: click.echo(signer.public.hex()),
    )


@receipts.command()
@out_option("The file to write; stdout if not given.")
@click.option("--format", "form", type=click.Choice(["jsonl", "in-toto"]), default="jsonl", show_default=True)
@_filters
@json_option
def export(out: Path | None, form: str, **filters: Any) -> None:
    """Write receipts as JSON Lines with a signed head, or as in-toto Statements in DSSE envelopes."""
    with open_store() as store:
        lines = (exports.json_lines if form == "jsonl" else exports.in_toto)(store, selection.Filter(**filters))
        if out is None:
            for line in lines:
                click.echo(inert(line, as_json=True).encode())
            return
        with disk.replacing(out) as file:
            count = sum(bool(file.write(line.encode() + b"\n")) for line in lines) - (form == "jsonl")
        public = store.receipts.existing_key().public.hex()
    document = {"out": str(out), "format": form, "receipts": count, "publicKey": public}
    emit(document, lambda: click.echo(f"Wrote {count} receipts to {out}.\nPublic key: {public}"))


@receipts.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--key", "given", metavar="PUBLIC", help="The signer's public key, or a file that holds it.")
@json_option
def verify(file: Path | None, given: str | None) -> None:
    """Check the store, or an export. Exits 1 and names the first receipt that was changed, dropped or reordered."""
    public = verification.read_public_key(given) if given else None
    document: dict[str, Any] = {}
    if file:
        verdict, used = verification.verify_export(file, public)
        if used and not given:
            document["note"] = (
                f"Checked against the file's own key, {used.hex()}. Anyone can make one: pin it with --key."
            )
    else:
        with open_store() as store:
            verdict = verification.verify_store(store, public)
    broken, summary = verdict.broken, f"{verdict.verified} receipts verified."
    if part := verdict.selection:
        document["selection"] = part
        asked = dict(part["filter"] or {})
        terms = "".join(f" --label {name}={value}" for name, value in asked.pop("labels", {}).items())
        terms += "".join(f" --{name} {value}" for name, value in asked.items())
        summary += f" This is a filtered export{terms and f' ({terms.strip()})'} from a chain of {part['of']}."

    if verdict.archived:
        document["archived"] = verdict.archived
        summary += f" The {verdict.archived} before them are archived."
    if verdict.erased:
        document["erased"] = verdict.erased
        summary += f" The values of {verdict.erased} were erased."

    def readable() -> None:
        headline(inert(broken.message if broken else summary, one_line=True), good=not broken)
        if "note" in document:
            field("note", document["note"])

    counts = {"ok": not broken, "verified": verdict.verified}
    judge(not broken, counts | ({"broken": broken.document()} if broken else {}) | document, readable)


@receipts.command()
@click.option("--before", required=True, metavar="TIME", callback=_moment, help="Move those that started before this.")
@out_option("The new file that takes them.")
@json_option
def archive(before: str, out: Path | None) -> None:
    """Move the oldest receipts into an export. Both it and the store still verify."""
    if out is None:
        raise click.UsageError("Name the archive with --out FILE.")
    with open_store() as store:
        count = retention.archive(store, before, out)
    told = f"Moved {count} receipts to {out}." if count else "No receipt is that old, so nothing was written."
    emit({"archived": count} | ({"out": str(out)} if count else {}), lambda: click.echo(inert(told)))


@receipts.command()
@click.option("--all", "everything", is_flag=True, help="Erase them in every receipt.")
@_filters
@json_option
def erase(everything: bool, **filters: Any) -> None:
    """Erase the inputs and outputs that some receipts keep, for good. Their hashes stay, and the chain verifies."""
    if everything == bool(wanted := selection.Filter(**filters)):
        raise click.UsageError("Give either filters, as for `cap receipts list`, or --all.")
    with open_store() as store:
        count = retention.erase(store, wanted)
    emit({"erased": count}, lambda: click.echo(f"Erased the values of {count} receipts."))


@click.command()
@click.argument("receipt_id")
@click.option("--input", "input_", metavar="JSON|@FILE|-", help="The original input, unless the receipt kept it.")
@approve_option
@session_options
def replay(receipt_id: str, input_: str | None, approve: bool) -> None:
    """Run a receipt's binding again in a sandbox, and compare output hashes. Exits 1 on a difference."""
    with open_session() as session:
        receipt = Receipt.model_validate(selection.one(session.host.store, receipt_id, signed=True))
        given = read_input(input_)
        resolution = asking(session, lambda: run_again(session, receipt, given, approved=approve))
    same = bool(resolution.receipt) and not (resolution.error and resolution.error.code == "REPLAY_DIFFERS")
    emit(resolution.document() | {"replayOf": receipt.receipt_id, "same": same}, lambda: show_resolution(resolution))
    click.get_current_context().exit(0 if same else EXIT_CODES[resolution.status])
