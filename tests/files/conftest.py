from pathlib import Path
from textwrap import dedent

import pytest

from capability import Resolver


@pytest.fixture
def resolver():
    """Ask for `backend` before it."""
    with Resolver(acquire=False) as made:
        yield made


@pytest.fixture
def run(resolver):
    """Run a script on some arguments with the caller's consent. `on` is another resolver."""

    def run_(script, *args, on=resolver, **more):
        text = "from pathlib import Path\n" + dedent(script)
        return on.need(
            "do the job", script=text, **{"input": {"args": args}, "execute": True, "approved": True, **more}
        )

    return run_


@pytest.fixture
def tree():
    """Write files by name, or with no argument but a folder, read all that it holds."""

    def tree_(folder, files=None):
        for name, text in (files or {}).items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        return {str(path.relative_to(folder)): path.read_text() for path in Path(folder).rglob("*") if path.is_file()}

    return tree_
