"""`cap need`."""

from typing import Any

import click

from capability._cli.common import (
    approve_option,
    command_terms,
    finish,
    open_session,
    read_value,
    resolve,
    session_options,
)
from capability._model.need import ABSENT, Example, FiledExample
from capability._resolve.intake import build_need
from capability._run.budget import Budget

input_option = click.option(
    "--input", "input_", metavar="JSON|@FILE|-", help="The input. Giving one asks for execution."
)
example_option = click.option(
    "--example",
    "examples",
    nargs=2,
    multiple=True,
    metavar="INPUT OUTPUT",
    help="Two JSON values. Two examples are best.",
)
package_option = click.option(
    "--package",
    "packages",
    multiple=True,
    metavar="REF",
    help="Consider only this: NAME[==V], a wheel, python:MODULE, npm:NAME[@V], github:OWNER/REPO[@REF] or oci:IMAGE.",
)


def read_input(text: str | None) -> Any:
    """The value of --input."""
    return ABSENT if text is None else read_value(text, "--input")


def read_examples(pairs: tuple[tuple[str, str], ...]) -> list[Example]:
    """The values of --example."""
    return [
        (FiledExample if any(text.startswith("@") or text == "-" for text in (given, wanted)) else Example)(
            input=read_value(given, f"Example {number}'s input"),
            output=read_value(wanted, f"Example {number}'s output"),
        )
        for number, (given, wanted) in enumerate(pairs, 1)
    ]


@click.command()
@click.argument("intent")
@input_option
@example_option
@package_option
@click.option("--symbol", metavar="NAME", help="Use this function.")
@click.option("--call", metavar="EXPR", help="Use this call, as in 'PIL.Image.open(a).resize(b).save(out)'.")
@click.option("--id", "candidate", metavar="ID", help="Use a candidate that was offered earlier.")
@click.option("--out", metavar="FILE", help="Write the result to a file.")
@click.option(
    "--effect", "effects", multiple=True, metavar="EFFECT", help="Allow only these effects outside a sandbox."
)
@click.option("--no-acquire", is_flag=True, help="Use prepared tools only.")
@click.option("--live-search", is_flag=True, help="Also send the intent to npm's and GitHub's search.")
@click.option("--idempotency-key", metavar="KEY", help="Run at most once, however often this is repeated.")
@click.option("--keep-values", is_flag=True, help="Put the input and output in the receipt.")
@click.option("--task", metavar="NAME", help="Count this call against a named task's budget.")
@click.option("--max-calls", type=click.IntRange(0), metavar="N", help="The task's budget of calls.")
@click.option("--max-seconds", type=click.FloatRange(0), metavar="S", help="The task's budget of run time.")
@click.option(
    "--each", type=click.File("rb"), metavar="FILE|-", help="Run every line of a JSON Lines file as an input."
)
@click.option("--workers", type=click.IntRange(1), metavar="N", help="With --each: how many sandboxes to use.")
@click.option("--share-process", is_flag=True, help="With --each: let items share a process, which is faster.")
@click.option("--cluster", metavar="ADDRESS", help="With --each: run on this Dask scheduler's workers.")
@approve_option
@session_options
def need(intent: str, input_: str | None, examples: tuple[tuple[str, str], ...], **flags: Any) -> None:
    """Ask for an outcome: get a result and a receipt, or a gap.

    Exits 0 if executed or ready, 1 if failed, 2 if unresolved, 3 if approval is required, 4 if ambiguous.
    """
    batch = {name: flags[name] for name in ("workers", "share_process", "cluster")}
    if flags["each"] and (input_ or flags["out"] or flags["idempotency_key"]):
        raise click.UsageError("--each can't go with --input, --out or --idempotency-key.")
    if any(batch.values()) and not flags["each"]:
        raise click.UsageError("--workers, --share-process and --cluster go with --each.")
    asked = build_need(
        intent,
        input=read_input(input_),
        examples=read_examples(examples),
        effects=flags["effects"] or None,
        id=flags["candidate"],
        **{name: flags[name] for name in ("packages", "symbol", "call", "out")},
    )
    budget = Budget(calls=flags["max_calls"], seconds=flags["max_seconds"], task=flags["task"])
    terms = command_terms(asked, flags["approve"], idempotency_key=flags["idempotency_key"], budget=budget)
    with open_session(
        acquire=not flags["no_acquire"], live_search=flags["live_search"], keep_values=flags["keep_values"]
    ) as session:
        if flags["each"]:
            from capability._cli.each import run_each

            run_each(session, asked, terms, flags["each"], **batch)
        else:
            finish(resolve(session, asked, terms))
