"""Every test gets its own home and none of the developer's configuration; downloads are shared."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import pytest
from support import forked_cap

pytest_plugins = ["support.index", "support.sandboxes"]

CACHE = Path(os.environ.get("CAPABILITY_TEST_CACHE") or platformdirs.user_cache_dir("capability-tests"))
REAL_HOME = Path.home()
REGION = {"TZ": "UTC", "LANG": "C.UTF-8"}


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """CAPABILITY_HOME, inside a new HOME that keeps only the package managers' configuration."""
    user = tmp_path_factory.mktemp("user")
    for name in (".npmrc", ".pip", ".config/pip", ".config/uv", ".pyenv"):
        if (REAL_HOME / name).exists():
            (user / name).parent.mkdir(exist_ok=True)
            (user / name).symlink_to(REAL_HOME / name)
    for name in list(os.environ):
        if name.startswith("CAPABILITY_") and not name.startswith("CAPABILITY_TEST_"):
            monkeypatch.delenv(name)
        if name.startswith(("LANG", "LC_")):
            monkeypatch.delenv(name)
    for name, value in REGION.items():
        monkeypatch.setenv(name, value)
    for name in (
        "CODEX_HOME",
        "HERMES_HOME",
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
        "GITHUB_TOKEN",
        "GH_TOKEN",
        "GITHUB_API_URL",
        "DOCKER_CONFIG",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE / "tools"))
    monkeypatch.setenv("npm_config_cache", str(CACHE / "tools/npm"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{user}/no-engine.sock")
    monkeypatch.setenv("CAPABILITY_HOME", str(user / "capability"))
    monkeypatch.setenv("CAPABILITY_CACHE", str(CACHE / "capability"))
    monkeypatch.setenv("CAPABILITY_SANDBOX", "linux")
    monkeypatch.setenv("CAPABILITY_DEBUG", "1")
    monkeypatch.chdir(tmp_path_factory.mktemp("project"))
    return user / "capability"


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)


@pytest.fixture(scope="session")
def run_cap():
    usual = {name: value for name, value in os.environ.items() if not name.startswith(("LANG", "LC_", "CAPABILITY_"))}
    with forked_cap.serving(usual | REGION) as run:
        yield run


@pytest.fixture
def cap(run_cap):
    """Run `cap` in a new process. Arguments that are lists or dicts are passed as JSON."""

    def run(*args, stdin=None, env=None, cwd=None):
        words = [json.dumps(arg) if isinstance(arg, list | dict) else str(arg) for arg in args]
        done = Finished(*run_cap(words, stdin or "", cwd, {**os.environ, **(env or {})}))
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        return done

    return run
