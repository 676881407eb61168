"""What a resolver's owner decides. None of it can come from a need."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from capability._system.settings import Settings

if TYPE_CHECKING:
    from capability._host import Host
    from capability._model.ports import Source

Configuration = str | os.PathLike[str] | Mapping[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `Resolver` for the meaning of the public ones."""

    settings: Settings = field(default_factory=Settings.from_environment)
    providers: Configuration = None
    policy: Configuration = None
    indexes: tuple[str, ...] = ()  # static indexes to look in as well
    acquire: bool = True
    live_search: bool = False
    locked: bool | str | os.PathLike[str] = False
    read_only: bool = False
    approve_sandboxed: bool = False
    keep_values: bool = False
    folders: tuple[Path, ...] | None = None  # where files may be read and written; None is anywhere
    workspaces: tuple[Path, ...] = ()  # those of them in which `approve_sandboxed` also covers files
    context: str | None = None
    context_policy: Configuration = None  # applies beside `policy`; where they differ, the stricter wins
    # Providers that other contexts lend to this one, given the host and its own.
    borrowed: Callable[["Host", Sequence["Source"]], Sequence["Source"]] = lambda host, own: ()
    hidden: Callable[[], Mapping[str, str]] = dict  # ids that may not be found or run now, each with the reason
