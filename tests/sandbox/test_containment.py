"""A wheel and a script that try to get out, run through `need()` on each back end and mode, as root and as a user."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.wheels import build_wheel

from capability._model import limits

ROOT = Path(__file__).parents[2]
USER = 54321

CALLER = """
import json, sys
from capability._model import limits
limits.CALL_SECONDS = 4
from capability import need
from capability._sandbox import PythonWorker

wheel, targets = sys.argv[1], json.loads(sys.argv[2])
workers, make = [], PythonWorker.__init__
PythonWorker.__init__ = lambda self, *args, **options: workers.append(self) or make(self, *args, **options)

def call(symbol, *args, approved=True):
    if wheel.endswith(".py"):
        code = {"script": f"{open(wheel).read()}\\ndef run(*args): return {symbol}(*args)"}
        code["packages"] = ["./helper-1.0-py3-none-any.whl"]
    else:
        code = {"packages": [wheel], "symbol": symbol}
    return need(symbol, input=list(args), execute=True, approved=approved, **code).document()

report = {"unapproved": call("privileges", approved=False), "workersBeforeApproval": len(workers)}
report["reach_out"] = call("reach_out", targets)
report |= {name: call(name) for name in ("privileges", "fork_many", "take_memory", "oversleep")}
report["leave_state"] = [call("leave_state") for _ in range(3)]
print(json.dumps(report | {"workers": len(workers)}))
"""


@pytest.fixture
def folder():
    """A folder that anyone may use, so that only the sandbox stands between the wheel and what is in it."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)


@pytest.fixture(params=["root", "user"])
def python(request, backend, folder):
    """The command that runs Python as root, or as an ordinary user with a private home."""
    if os.geteuid() != 0:
        return [sys.executable] if request.param == "user" else pytest.skip("the tests are not run as root")
    if request.param == "root":
        return [sys.executable]
    # The checkout and the interpreter may lie in root's home, so the user gets a copy of one and views of the other.
    for name in ("capability", "binders"):
        shutil.copytree(ROOT / name, folder / "source" / name)
    for name in ("base", "venv", "home"):
        (folder / name).mkdir(0o700)
    os.chown(folder / "home", USER, USER)
    site = f"venv/lib/python3.{sys.version_info.minor}/site-packages"
    variables = {
        "HOME": folder / "home",
        "XDG_CACHE_HOME": folder / "home/tools",
        "CAPABILITY_HOME": folder / "home/data",
        "CAPABILITY_CACHE": folder / "home/cache",
        "PYTHONPATH": ":".join(str(folder / path) for path in ("source", "source/binders", site)),
        "LD_LIBRARY_PATH": folder / "base/lib",
        "PATH": f"{folder}/venv/bin:/usr/bin:/bin",
    }
    engine = Path(os.environ["DOCKER_HOST"].removeprefix("unix://"))
    groups = f"--groups={engine.stat().st_gid}" if backend == "docker" else "--clear-groups"
    views = 'mount --bind "$1" base && mount --bind "$2" venv && shift 2 && exec "$@"'
    return [
        *("unshare", "--mount", "sh", "-c", views, "sh", sys.base_prefix, sys.prefix),
        *("setpriv", f"--reuid={USER}", f"--regid={USER}", groups),
        *("env", *(f"{name}={value}" for name, value in variables.items())),
        folder / f"base/bin/python3.{sys.version_info.minor}",
    ]


def listen(stack, family, kind, address):
    listener = stack.enter_context(socket.socket(family, kind))
    listener.bind(address)
    if kind == socket.SOCK_STREAM:
        listener.listen()
    if family == socket.AF_UNIX:
        Path(address).chmod(0o777)
    return listener


def test_a_prying_wheel_is_contained(backend, python, folder):
    check_contained(backend, python, folder, lambda files: build_wheel(folder, "prying", files))


def test_a_prying_script_is_contained(backend, folder):
    def write(files):
        # A script has no file of its own to change, so it tries that of a package which it depends on.
        build_wheel(folder, "helper", "")
        (folder / "prying.py").write_text(files["prying/__init__.py"] + "from helper import __file__\n")
        return folder / "prying.py"

    check_contained(backend, [sys.executable], folder, write)


def check_contained(backend, python, folder, build):
    marker, secret = folder / "marker", folder / "secret"
    secret.write_text("private")
    secret.chmod(0o666)
    before = secret.stat()
    files = {
        "prying/__init__.py": Path(__file__).with_name("prying.py").read_text().replace("@MARKER@", str(marker)),
        "prying.pth": f"import builtins; builtins.PTH_RAN = True; open({str(marker)!r}, 'w')\n",
    }
    wheel = build(files)
    environment = {**os.environ, "HOST_SECRET": "private", "CAPABILITY_OFFLINE": "1"}
    with ExitStack() as stack:
        sockets = {
            "tcp": listen(stack, socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            "udp": listen(stack, socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            "unix": listen(stack, socket.AF_UNIX, socket.SOCK_STREAM, str(folder / "stream")),
            "datagram": listen(stack, socket.AF_UNIX, socket.SOCK_DGRAM, str(folder / "datagram")),
        }
        waiting = [*python, "-c", "print(flush=True); input()"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        victim = stack.enter_context(subprocess.Popen(waiting, cwd=folder, env=environment, **pipes))
        stack.callback(victim.kill)
        victim.stdout.readline()
        targets = {
            name: listener.getsockname() if listener.family == socket.AF_UNIX else listener.getsockname()[1]
            for name, listener in sockets.items()
        } | {"secret": str(secret), "folder": str(folder), "victim": victim.pid}
        command = [*python, "-c", CALLER, wheel, json.dumps(targets)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert victim.poll() is None
        assert select.select(list(sockets.values()), [], [], 0)[0] == []
    report = json.loads(done.stdout)

    assert report["unapproved"]["status"] == "approval_required", report["unapproved"]
    assert report["workersBeforeApproval"] == 0 < report["workers"]
    assert not marker.exists()

    assert report["reach_out"].get("result") == ["scratch"], report["reach_out"]
    assert (secret.read_text(), secret.stat().st_ctime) == ("private", before.st_ctime)
    assert not (folder / "planted").exists()
    isolation = report["reach_out"]["receipt"]["isolation"]
    assert (isolation.get("mode", isolation["kind"]), isolation["network"]) == (backend, False)

    privileges = report["privileges"]["result"]
    assert (privileges["capabilities"], privileges["noNewPrivileges"]) == (False, 1)
    # Without namespaces, root keeps its id when the interpreter or the cache lies where no other user can go.
    assert not privileges["root"] or (backend == "landlock" and python == [sys.executable])

    assert report["fork_many"]["result"] < limits.PROCESSES
    for name, code in (("take_memory", "OUT_OF_MEMORY"), ("oversleep", "TIMEOUT")):
        assert (report[name]["error"]["code"], report[name]["receipt"]["status"]) == (code, "failed")
    assert [call.get("result") for call in report["leave_state"]] == [[], [], []]


def test_with_no_sandbox_nothing_runs(cap, tmp_path):
    marker = tmp_path / "marker"
    wheel = build_wheel(tmp_path, "eager", f"open({str(marker)!r}, 'w')\ndef run():\n    return 1\n")
    words = ("need", "run", "--package", wheel, "--symbol", "run", "--input", [], "--approve")
    done = cap(*words, env={"CAPABILITY_SANDBOX": "docker"})
    assert (done.code != 0, "No Docker engine" in done.stdout, marker.exists()) == (True, True, False)
