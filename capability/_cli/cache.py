"""`cap cache`."""

import click

from capability._artifacts import pruning, size_text
from capability._cli.options import json_option
from capability._cli.render import emit, table
from capability._system.settings import Settings


@click.group()
def cache() -> None:
    """Show or free the download cache. Everything in it can be fetched or made again."""


@cache.command()
@json_option
def info() -> None:
    """Show where the cache is and what it holds."""
    usage = pruning.usage(Settings.from_environment().cache)

    def readable() -> None:
        table(("Area", "Size"), [(name, size_text(size)) for name, size in usage["areas"].items()], empty="Empty.")
        click.echo(f"{size_text(usage['bytes'])} in {usage['path']}, with {usage['downloads']} downloads.")

    emit(usage, readable)


@cache.command()
@click.option("--older-than", type=click.FloatRange(0), default=0, metavar="DAYS", help="Keep what was used since.")
@click.option("--dry-run", is_flag=True, help="Only say what would be freed.")
@json_option
def prune(older_than: float, dry_run: bool) -> None:
    """Remove downloaded and unpacked packages, except those that a running call uses.

    They are fetched again when needed, so run `cap sync` before working offline.
    """
    done = pruning.prune(Settings.from_environment().cache, unused_seconds=older_than * 86_400, dry_run=dry_run)
    kept = f" Kept {done['inUse']} in use." if done["inUse"] else ""
    emit(done, lambda: click.echo(f"{'Would free' if dry_run else 'Freed'} {size_text(done['freedBytes'])}.{kept}"))
