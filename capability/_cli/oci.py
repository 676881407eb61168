"""`cap oci-inspect` and `cap oci-run`."""

from typing import Any

import click

from capability._cli.common import (
    approve_option,
    emit,
    finish,
    open_session,
    resolve,
    session_options,
    table,
    wants_json,
)
from capability._model import json_values, limits
from capability._model.errors import CapabilityError
from capability._model.ports import Inspectable
from capability._model.resolution import Resolution
from capability._model.text import inert
from capability._resolve.intake import build_need
from capability._run.terms import Terms


@click.command()
@click.argument("image")
@session_options
def oci_inspect(image: str) -> None:
    """Resolve an image to its digest, and show how it starts. Nothing is pulled, and Docker is not needed."""
    with open_session() as session:
        source = session.sources.named("oci")
        assert isinstance(source, Inspectable)
        document = source.inspect(_reference(image))
    rows = [
        (name, value if isinstance(value, str) else json_values.dumps(value))
        for name, value in document.items()
        if value
    ]
    emit(document, lambda: table(("Field", "Value"), rows))


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("image")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@click.option("--stdin", type=click.File("rb"), metavar="FILE|-", help="Send this as standard input.")
@click.option("--file", "files", multiple=True, metavar="FILE", help="Put this in the working folder, read-only.")
@click.option("--out", metavar="FILE", help="Save the file of this name that ARGS mention, or else the output.")
@click.option("--network", is_flag=True, help="Let it reach the network. This effect needs approval.")
@approve_option
@session_options
def oci_run(image: str, args: tuple[str, ...], **flags: Any) -> None:
    """Run an image by its digest: as nobody, read-only, with no network. Exits as `cap need` does.

    ARGS replace the image's CMD. Put -- before them if one has the name of an option below.
    """
    given: dict[str, Any] = {"args": args}
    if flags["stdin"]:
        given["stdin"] = _text_or_bytes(flags["stdin"].read(limits.INPUT_BYTES + 1))
    if flags["files"]:
        given["files"] = [{"$file": path} for path in flags["files"]]
    if image.startswith("-"):
        raise CapabilityError("USAGE", f"There is no option {image}.", "See `cap oci-run --help`.")
    reference = _reference(image).removesuffix("#network") + "#network" * flags["network"]
    need = build_need(f"run {image}", input=given, packages=[reference], out=flags["out"])
    with open_session() as session:
        resolution = resolve(session, need, Terms(execute=True, approved=flags["approve"]))
    streams, ran = _streams(resolution), _ran(resolution)
    if not wants_json() and resolution.receipt and isinstance(streams.get("stdout"), str):
        click.echo(inert(streams["stdout"]), nl=False)
        if not resolution.error:
            click.echo(inert(streams["stderr"]), nl=False, err=True)
            for line in (*resolution.notes, f"{resolution.receipt.receipt_id} ({ran['immutableReference']})"):
                click.secho(inert(line), dim=True, err=True)
            return
    finish(resolution, substrate="oci", image=image, args=list(args), **streams, **ran)


def _reference(image: str) -> str:
    return image if image.startswith("oci:") else f"oci:{image}"


def _text_or_bytes(data: bytes) -> str | bytes:
    """Text where possible, because the approver is shown only the size and hash of bytes."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def _streams(resolution: Resolution) -> dict[str, Any]:
    ending = (resolution.error.details if resolution.error else resolution.result) or {}
    return {name: ending[name] for name in ("exitCode", "stdout", "stderr") if name in ending}


def _ran(resolution: Resolution) -> dict[str, Any]:
    receipt = resolution.receipt
    if not (receipt and receipt.binding):
        return {}
    pinned = receipt.binding.locator.removeprefix("oci:")
    return {"immutableReference": pinned, "startedAt": receipt.started_at, "finishedAt": receipt.ended_at}
