from textwrap import dedent

import pytest

from capability import Resolver


@pytest.fixture
def resolver(index):
    """One whose only index is the test's own. Ask for `backend` before it."""
    with Resolver() as made:
        yield made


@pytest.fixture
def run(resolver):
    """Run a script with the caller's consent. `on` is another resolver."""

    def run_(script=None, intent="do the job", *, on=resolver, **more):
        given = {"script": dedent(script).lstrip("\n")} if isinstance(script, str) else {"script": script}
        return on.need(intent, **{"execute": True, "approved": True, **given, **more})

    return run_


@pytest.fixture
def header():
    """Write a header from its dependencies and the keys of [tool.capability]."""

    def write(*dependencies, **own):
        lines = ["/// script", f"dependencies = {list(dependencies)!r}", "[tool.capability]"]
        return "".join(f"# {line}\n" for line in [*lines, *(f"{key} = {value!r}" for key, value in own.items()), "///"])

    return write
