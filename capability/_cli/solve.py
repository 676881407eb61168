"""`cap solve` and `cap metabolize`: `cap need` under its 1.x names and flags."""

from pathlib import Path
from typing import Any

import click

from capability._cli.catalogue import index_option
from capability._cli.common import F, approve_option, command_terms, finish, open_session, resolve, session_options
from capability._cli.need import example_option, input_option, read_examples, read_input
from capability._cli.outputs import binding_option
from capability._model.resolution import Resolution
from capability._resolve.intake import build_need, named_software
from capability._system import disk


def _shared(command: F) -> F:
    external = click.option("--external", is_flag=True, help="Skip prepared tools.")
    for option in (session_options, approve_option, index_option, external, example_option, input_option):
        command = option(command)
    return click.argument("query")(command)


def _resolved(flags: dict[str, Any], prefer: str | None = None, **software: Any) -> Resolution:
    packages, input = named_software(read_input(flags["input_"]), **software)
    need = build_need(flags["query"], input=input, examples=read_examples(flags["examples"]), packages=packages)
    with open_session(indexes=flags["indexes"]) as session:
        need = need.replace(external_only=flags["external"], prefer=prefer)
        return resolve(session, need, command_terms(need, flags["approve"]))


@click.command()
@_shared
@binding_option
@click.option("--allow-unverified-source", is_flag=True, hidden=True, help="Only `cap forge` compares sources.")
def solve(directory: Path | None, **flags: Any) -> None:
    """Meet a need from a prepared tool or an npm package. Without Node, other packages serve."""
    resolution = _resolved(flags, prefer="npm")
    if directory and resolution.binding:
        disk.write_document(directory / "binding.json", resolution.binding.document())
    finish(resolution)


@click.command()
@_shared
@click.option("--python", metavar="NAME", help="Use this PyPI package.")
@click.option("--python-version", metavar="VERSION", help="Use this release of it.")
@click.option("--oci", metavar="IMAGE", help="Use this image.")
@click.option("--oci-arg", "oci_args", multiple=True, metavar="ARG", help="An argument for the image.")
def metabolize(**flags: Any) -> None:
    """Meet a need from whatever serves, or from the Python package or image that is named."""
    finish(_resolved(flags, **{name: flags[name] for name in ("python", "python_version", "oci", "oci_args")}))
