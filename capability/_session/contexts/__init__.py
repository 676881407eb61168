"""Contexts: named sets of providers, policy and secrets. They only fill in a resolver's options."""

from dataclasses import replace

from capability._options import Configuration, Options
from capability._session.contexts.standing import Standing
from capability._store.context_registry import DEFAULT, read

VARIABLE = "CAPABILITY_CONTEXT"


def chosen(options: Options) -> str:
    """The name of the context that the options, else the environment, else `cap context use` select."""
    if name := (options.context or options.settings.environ.get(VARIABLE, "")).strip():
        return name.lower()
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
        settings=replace(overlaid(options.settings, context.env_file), context=options.context),
        providers=own if options.providers is None else options.providers,
        context_policy=context.policy,
    )
