"""Contexts: named sets of providers, policy and secrets. They only fill in a resolver's options."""

from dataclasses import replace
from pathlib import Path

from capability._options import Configuration, Options
from capability._session.contexts.standing import DEFAULT, Standing, registry_path

VARIABLE = "CAPABILITY_CONTEXT"


def chosen(options: Options) -> str:
    """The name of the context that the options, else the environment, else `cap context use` select."""
    if name := (options.context or options.settings.environ.get(VARIABLE, "")).strip():
        return name.lower()
    if not registry_path(options.settings.home).exists():
        return DEFAULT
    from capability._store.context_registry import read

    return read(options.settings.home).current


def applied(options: Options) -> Options:
    """The options as the chosen context completes them, for one session. Raises NOT_FOUND or INVALID_CONFIG.

    Providers that the caller names replace the context's. A policy that the caller names applies beside the context's.
    """
    name = chosen(options)
    standing = Standing(options.settings, name)
    options = replace(
        options, context=None if name == DEFAULT else name, hidden=standing.hidden, borrowed=standing.borrowed
    )
    if (context := standing.context()) is None:
        return options
    from capability._session.contexts.environment import overlaid

    # A context that names no providers has none, lest it pick up those of the shell or of the working directory.
    own: Configuration = context.providers or (None if name == DEFAULT else {"providers": []})
    return replace(
        options,
        settings=overlaid(options.settings, context.env_file),
        providers=own if options.providers is None else options.providers,
        context_policy=context.policy,
    )


def files(home: Path, *, private_only: bool = False) -> list[Path]:
    """Every providers, policy and environment file that a context relies on, or only the last kind."""
    if not registry_path(home).exists():
        return []
    from capability._store.context_registry import read

    contexts = read(home).contexts.values()
    if private_only:
        return [Path(one.env_file) for one in contexts if one.env_file]
    named = [path for one in contexts for path in (one.providers, one.policy, one.env_file)]
    named += [mark.loan.file for one in contexts for mark in one.abilities.values() if mark.loan]
    return [Path(path) for path in named if path]
