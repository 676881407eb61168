"""`cap solve`, `cap metabolize` and `cap compose-intent`: `cap need` with some choices made."""

from typing import Any

import click

from capability._cli.options import (
    approve_option,
    example_option,
    index_option,
    input_option,
    need_options,
    read_input,
    read_need,
    session_options,
    together,
)
from capability._cli.render import finish
from capability._cli.running import command_terms, open_session, resolve
from capability._model.need import Need
from capability._resolve.intake import named_software

_shared = together(
    click.argument("query"),
    input_option,
    example_option,
    click.option("--external", is_flag=True, help="Skip prepared tools."),
    index_option,
    approve_option,
    session_options,
)


@click.command()
@_shared
def solve(**flags: Any) -> None:
    """Meet a need from a prepared tool or an npm package. Without Node, other packages serve."""
    _ask(flags, read_need(flags["query"], flags), external_only=flags["external"], prefer="npm")


@click.command()
@_shared
@click.option("--python", metavar="NAME", help="Use this PyPI package.")
@click.option("--python-version", metavar="VERSION", help="Use this release of it.")
@click.option("--oci", metavar="IMAGE", help="Use this image.")
@click.option("--oci-arg", "oci_args", multiple=True, metavar="ARG", help="An argument for the image.")
def metabolize(**flags: Any) -> None:
    """Meet a need from whatever serves, or from the Python package or image that is named."""
    software = {name: flags[name] for name in ("python", "python_version", "oci", "oci_args")}
    packages, input = named_software(read_input(flags["input_"]), **software)
    need = read_need(flags["query"], flags | {"input_": None}, input=input, packages=packages)
    _ask(flags, need, external_only=flags["external"])


@click.command("compose-intent")
@click.argument("query", metavar="INTENT")
@need_options
@click.option("--no-acquire", is_flag=True, help="Use prepared tools only.")
@index_option
@approve_option
@session_options
def compose_intent(**flags: Any) -> None:
    """Chain steps, joined by "then", "and then", "->", "→" or "|>". A step is an intent or a candidate's id."""
    _ask(flags, read_need(flags["query"], flags), is_chain=True)


def _ask(flags: dict[str, Any], need: Need, **preset: Any) -> None:
    with open_session(indexes=flags["indexes"], acquire=not flags.get("no_acquire")) as session:
        finish(resolve(session, need.replace(**preset), command_terms(need, flags["approve"])))
