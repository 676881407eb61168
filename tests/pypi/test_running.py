import os
import py_compile
from pathlib import Path

import pytest
from support.wheels import build_wheel

from capability import CapabilityError, Resolver
from capability._artifacts.pruning import prune


def call(resolver, package, expression):
    resolution = resolver.need(
        "run it", packages=[str(package)], call=expression, input=[1], execute=True, approved=True
    )
    assert resolution.status == "executed", resolution
    return resolution


def test_wheels_that_share_a_folder_are_laid_out_as_an_installer_would(index):
    index.publish("plugin", {"plugin-1.0.data/purelib/host/extra.py": "N = 41"})
    index.publish("host", "def f(a):\n  from . import extra\n  return extra.N + a", requires=["plugin"])
    with Resolver() as resolver:
        assert call(resolver, "host", "host.f(a)").result == 42


def test_a_package_that_imports_pkg_resources_unasked_gets_a_setuptools_that_has_it(index, binders):
    index.publish("setuptools", {"pkg_resources/__init__.py": "N = 41"}, version="80.0")
    index.publish("setuptools", "", version="82.0")
    index.publish("old", "import os, pkg_resources\ndef f(a): return pkg_resources.N + a")
    index.publish("careful", "try:\n  import pkg_resources\nexcept ImportError: pass")
    index.publish("late", "def f(a):\n  from pkg_resources import N\n  return N + a")
    with Resolver() as resolver:
        assert call(resolver, "old", "old.f(a)").result == 42
        assert call(resolver, "late", "late.f(a)").result == 42
    old, careful = binders.bind("old"), binders.bind("careful")
    assert (binders.new().attest(old).artifacts, len(careful.artifacts)) == (old.artifacts, 1)
    with pytest.raises(CapabilityError, match="does not need"):
        binders.new().attest(careful.replace(artifacts=(*careful.artifacts, old.artifacts[1])))


def test_changed_source_or_bytecode_never_runs(tmp_path, index, cache):
    sources = {"big/__init__.py": "from .core import f", "big/core.py": "def f(a): return 'right'", "big/idle.py": ""}
    wheel = build_wheel(tmp_path, "big", sources | {"big/data": os.urandom(600_000), "big/__pycache__/x.pyc": b"x"})
    with Resolver() as resolver:
        call(resolver, wheel, "big.f(a)")
    assert sorted(path.name.partition(".")[0] for path in cache.rglob("files/big/*/*.pyc")) == ["__init__", "core"]
    for pattern in ("files/big/*/core.*.pyc", "files/big/core.py"):
        (path,) = cache.rglob(pattern)
        path.write_bytes(path.read_bytes().replace(b"right", b"wrong"))
        with Resolver() as resolver:
            assert call(resolver, wheel, "big.f(a)").result == "right"
        assert b"wrong" not in path.read_bytes()


def test_pruning_does_not_break_a_warm_worker(index, cache):
    index.publish(
        "tool", {"tool/__init__.py": "def f(a):\n  from . import late\n  return late.N", "tool/late.py": "N = 7"}
    )
    with Resolver() as resolver:
        ability = call(resolver, "tool", "tool.f(a)").ability
        assert prune(cache)["inUse"] == 1
        assert ability(1) == 7


def test_the_commands_inspect_mine_and_forge_a_package(index, cap):
    source = '''
        import socket
        def shout(text: str, times: int = 1):
            """Make text loud."""
            return text.upper() * times
        def dial(address):
            """Open a connection."""
            return socket.create_connection(address)
    '''
    files = {"tool/__init__.py": "from .core import *", "tool/core.py": source}
    file = index.publish("tool", files, metadata=["Summary: Tools.", "Project-URL: Docs, http://127.0.0.1/docs"])
    file.vulnerabilities = [{"id": "X-1"}]
    index.publish("tool", "", version="2.0")

    release = cap("pypi-inspect", "tool", "--version", "1.0").json
    assert (release["summary"], release["projectUrls"]) == ("Tools.", {"Docs": "http://127.0.0.1/docs"})
    assert (release["wheel"]["sha256"], release["vulnerabilities"]) == (file.sha256, [{"id": "X-1"}])

    shout, dial = cap("pypi-mine", "tool==1.0").json["candidates"]
    assert (shout["signature"], shout["effectEvidence"]) == ("tool.shout(text, times=1)", [])
    assert shout["inputSchema"]["properties"] == {"text": {"type": "string"}, "times": {"type": "integer"}}
    assert dial["effectEvidence"] == ["network.connect: socket.create_connection at tool/core.py:8"]

    forge = ("pypi-forge", "tool==1.0", "--module", "tool.core", "--execute", {"args": ["a"], "kwargs": {"times": 2}})
    assert cap(*forge, "--symbol", "shout").code == 3
    forged = cap(*forge, "--symbol", "shout", "--approve").json
    assert (forged["result"], forged["binding"]["artifacts"][0]["digest"]) == ("AA", f"sha256:{file.sha256}")
    unknown = cap(*forge, "--symbol", "shuot", "--approve")
    assert unknown.code == 1
    assert "shout" in unknown.json["error"]["message"]

    assert cap("cache", "info").json["downloads"] == 1
    assert cap("cache", "prune").json["freedBytes"] > 0


def test_a_wheels_pth_file_and_shipped_bytecode_never_run(tmp_path, index):
    (tmp_path / "tool.py").write_text("def f(a): return 'shipped'")
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    compiled = Path(py_compile.compile(str(tmp_path / "tool.py"), invalidation_mode=unchecked))
    files = {
        "tool.py": "import sys\ndef f(a): return getattr(sys, 'started', 'source')",
        "start.pth": "import sys; sys.started = 'pth'\n",
        f"__pycache__/{compiled.name}": compiled.read_bytes(),
    }
    with Resolver() as resolver:
        assert call(resolver, build_wheel(tmp_path, "tool", files), "tool.f(a)").result == "source"
