"""`cap solve`, `cap metabolize` and `cap compose-intent`: `cap need` with some choices made."""

from collections.abc import Sequence
from typing import Any

import click

from capability._cli.catalogue import index_option
from capability._cli.common import (
    approve_option,
    command_terms,
    finish,
    open_session,
    resolve,
    session_options,
    together,
)
from capability._cli.need import example_option, input_option, package_option, read_examples, read_input
from capability._resolve.intake import build_need, named_software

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
    _ask(flags, read_input(flags["input_"]), (), external_only=flags["external"], prefer="npm")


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
    _ask(flags, input, packages, external_only=flags["external"])


@click.command("compose-intent")
@click.argument("query", metavar="INTENT")
@input_option
@example_option
@package_option
@click.option("--no-acquire", is_flag=True, help="Use prepared tools only.")
@index_option
@approve_option
@session_options
def compose_intent(**flags: Any) -> None:
    """Chain steps, joined by "then", "and then", "->", "→" or "|>". A step is an intent or a candidate's id."""
    _ask(flags, read_input(flags["input_"]), flags["packages"], is_chain=True)


def _ask(flags: dict[str, Any], input: Any, packages: Sequence[str], **preset: Any) -> None:
    need = build_need(flags["query"], input=input, examples=read_examples(flags["examples"]), packages=packages)
    with open_session(indexes=flags["indexes"], acquire=not flags.get("no_acquire")) as session:
        finish(resolve(session, need.replace(**preset), command_terms(need, flags["approve"])))
