"""`cap compose-intent`."""

import click

from capability._cli.catalogue import engine_with, index_option
from capability._cli.common import approve_option, engine_options, finish, resolve
from capability._cli.need import example_option, input_option, package_option, read_examples, read_input
from capability._job import Job
from capability._resolve.intake import build_need


@click.command("compose-intent")
@click.argument("intent")
@input_option
@example_option
@package_option
@click.option("--no-acquire", is_flag=True, help="Use prepared tools only.")
@index_option
@approve_option
@engine_options
def compose_intent(
    intent: str,
    input_: str | None,
    examples: tuple[tuple[str, str], ...],
    packages: tuple[str, ...],
    no_acquire: bool,
    indexes: tuple[str, ...],
    approve: bool,
) -> None:
    """Chain steps, joined by "then", "and then", "->", "→" or "|>". A step is an intent or a candidate's id."""
    need = build_need(intent, input=read_input(input_), examples=read_examples(examples), packages=packages)
    with engine_with(indexes, acquire=not no_acquire) as engine:
        finish(resolve(engine, Job(need, execute=need.has_input or bool(examples), approved=approve, chain=True)))
