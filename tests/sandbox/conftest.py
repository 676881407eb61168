import pytest

from capability._sandbox import PythonWorker, choose_sandbox
from capability._system.settings import Settings

HANDLER = """
import os, sys, time

def setup(source):
    exec(source, globals())

def handle(source, emit):
    exec(source, {**globals(), "emit": emit})
"""


@pytest.fixture
def handler(tmp_path):
    """A handler whose setup and requests are Python source."""
    folder = tmp_path / "handler"
    folder.mkdir()
    (folder / "handler.py").write_text(HANDLER)
    return folder


@pytest.fixture
def sandbox(backend):
    sandbox = choose_sandbox(Settings.from_environment())
    yield sandbox
    sandbox.close()


@pytest.fixture
def worker(sandbox, handler):
    """Make a worker on the current back end."""
    return lambda setup="", **options: PythonWorker(sandbox, handler=handler, setup=setup, **options)
