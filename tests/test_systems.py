"""What differs on other systems, as far as this one can stand in for them."""

import ast
import json
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from capability import Resolver
from capability_binders.pypi._pip import pip_options

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = list(map(Requirement, PROJECT["dependencies"]))


def python(code, *words):
    return subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("system", "release", "machine", "newest"),
    [
        ("linux", "6.8.0-1021-azure", "x86_64", 14),
        ("linux", "5.15.22.2-microsoft-standard-WSL2", "aarch64", 14),
        ("darwin", "24.1.0", "arm64", 14),
        ("darwin", "22.6.0", "arm64", 13),
        ("darwin", "24.1.0", "x86_64", 13),
        ("darwin", "21.6.0", "x86_64", 0),
    ],
)
def test_the_embedding_runtime_is_required_only_where_it_has_a_wheel(system, release, machine, newest):
    [marker] = [one.marker for one in REQUIRED if one.name == "onnxruntime"]
    place = {"sys_platform": system, "platform_release": release, "platform_machine": machine}
    wanted = [minor for minor in range(11, 16) if marker.evaluate(place | {"python_version": f"3.{minor}"})]
    assert wanted == list(range(11, newest + 1))


def test_every_import_is_declared():
    declared = {one.name for one in [*REQUIRED, *map(Requirement, PROJECT["optional-dependencies"]["cluster"])]}
    imported = set()
    for path in (path for top in ("capability", "binders", "conformance") for path in (ROOT / top).rglob("*.py")):
        for line in re.findall(r"^ *((?:from \w[\w.]* )?import \w[\w.]*)(?: as \w+|,.*)?$", path.read_text(), re.M):
            [node] = ast.parse(line).body
            imported.add((getattr(node, "module", None) or node.names[0].name).partition(".")[0])
    providers = packages_distributions()
    outside = {name for name in imported & providers.keys() if not name.startswith("capability")}
    assert len(outside) > 20
    assert [name for name in outside if declared.isdisjoint(map(canonicalize_name, providers[name]))] == []


def test_without_the_embedding_runtime_ranking_goes_on_and_the_doctor_says_the_cost():
    code = "import sys; sys.modules['onnxruntime'] = None; from capability._cli import main; main()"
    done = json.loads(python(code, "need", "slugify text", "--no-acquire", "--input", '{"text": "A b"}').stdout)
    assert done["result"] == {"slug": "a-b"}
    report = json.loads(python(code, "doctor").stdout)
    [check] = [check for check in report["checks"] if check["name"] == "embedding"]
    assert (report["ok"], check["ok"]) == (True, False) and "by shared words alone" in check["detail"]


def test_windows_is_told_to_use_wsl():
    windows = "import click, sys; sys.modules.update(fcntl=None, resource=None, pwd=None); "
    command = python(windows + "from capability._cli import main; sys.platform = 'win32'; main()", "doctor")
    assert "inside WSL2" in json.loads(command.stdout)["error"]["message"]
    library = python(windows + "from capability import need; sys.platform = 'win32'; need('anything')")
    assert "CapabilityError: On Windows" in library.stderr


def test_a_batch_runs_where_cores_can_not_be_asked_for(monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    with Resolver(acquire=False) as resolver:
        ability = resolver.need("slugify", id="text/slugify").ability
        assert [item.result for item in ability.map([{"text": "A"}])] == [{"slug": "a"}]


def test_pips_settings_are_found_where_macos_keeps_them(tmp_path, monkeypatch):
    for folder in (".config/pip", "Library/Application Support/pip"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "pip.conf").write_text(f"[global]\nindex-url = {folder}")
    monkeypatch.setattr(sys, "platform", "darwin")
    assert pip_options({"HOME": str(tmp_path)})["index-url"] == "Library/Application Support/pip"
