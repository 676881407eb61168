"""`cap compose-intent`."""

import click

from capability._cli.catalogue import index_option
from capability._cli.common import approve_option, command_terms, finish, open_session, resolve, session_options
from capability._cli.need import example_option, input_option, package_option, read_examples, read_input
from capability._resolve.intake import build_need


@click.command("compose-intent")
@click.argument("intent")
@input_option
@example_option
@package_option
@click.option("--no-acquire", is_flag=True, help="Use prepared tools only.")
@index_option
@approve_option
@session_options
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
    with open_session(indexes=indexes, acquire=not no_acquire) as session:
        finish(resolve(session, need.replace(is_chain=True), command_terms(need, approve)))
