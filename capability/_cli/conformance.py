"""`cap conformance` and `cap validate`."""

from pathlib import Path
from typing import Any

import click

from capability._cli.options import approve_option, json_option, read_examples, session_options
from capability._cli.render import headline, judge, table
from capability._cli.running import chosen_options, open_session
from capability._model.text import inert
from capability._resolve.intake import build_need
from capability._workflows import checking


@click.command()
@click.argument("names", nargs=-1, metavar="[SOURCE]...")
@click.option(
    "--package", "packages", multiple=True, metavar="REF", help="Check this reference's binder by binding it."
)
@click.option("--tool", metavar="ID", help="Check this tool's provider by binding it.")
@click.option("--example", nargs=2, metavar="INPUT OUTPUT", help="Also call it, if that is harmless.")
@approve_option
@session_options
def conformance(
    names: tuple[str, ...], packages: tuple[str, ...], example: tuple[str, str] | None, **flags: Any
) -> None:
    """Check this installation against the protocol's vectors, and its sources against its rules. Exits 1 on a failure.

    With no SOURCE, --package or --tool, every provider and binder is checked.
    """
    if example and not (packages or flags["tool"]):
        raise click.UsageError("--example needs --package or --tool.")
    need = build_need("check conformance", packages=packages, examples=read_examples((example,) if example else ()))
    with open_session() as session:
        report = checking.conformance(session, names, need, flags["tool"], approved=flags["approve"])
    ok, subjects = report["ok"], [{"source": "vectors", "checks": report["vectors"]}, *report["sources"]]

    def readable() -> None:
        table(("source", "check", "status", ""), [(s["source"], *c.values()) for s in subjects for c in s["checks"]])
        headline("No check failed." if ok else "Not conformant.", good=ok)

    judge(ok, report, readable)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@json_option
def validate(file: Path) -> None:
    """Check a manifest, gap, receipt, binding, index, site or providers file. Exits 1 if it is invalid.

    This checks the format alone: `cap receipts verify` checks signatures, and `cap providers` starts providers.
    """
    kind, issues = checking.validate(file.expanduser(), chosen_options().settings)

    def readable() -> None:
        click.secho(f"{'Not a' if issues else 'A'} valid {kind or 'document'}.", fg="red" if issues else "green")
        for issue in issues:
            click.echo(f"  {inert(issue, one_line=True)}")

    judge(not issues, {"valid": not issues, "kind": kind, "issues": issues}, readable)
