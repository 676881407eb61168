"""Node under the profile, and that nothing outlives its owner."""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from support.sandboxes import unavailable

from capability._model.errors import CapabilityError
from capability._sandbox import Launch

NODE_PROGRAM = """
const fs = require("fs"), [secret, port] = process.argv.slice(2);
const works = (action) => { try { action(); return true } catch { return false } };
require("net").connect(+port, "127.0.0.1").on("error", () => console.log(JSON.stringify({
  echo: fs.readFileSync(0, "utf8"),
  scratch: works(() => fs.writeFileSync("note", "x")),
  wasm: works(() => new WebAssembly.Memory({ initial: 1 })),
  random: require("crypto").randomBytes(4).length,
  secret: works(() => fs.readFileSync(secret)),
  mount: works(() => fs.writeFileSync(__filename, "x")),
}))).on("connect", () => process.exit(9));
process.exitCode = 7;
"""

OWNER = """
import sys, time
from capability._sandbox import Launch, choose_sandbox
from capability._system.settings import Settings

stubborn = "import signal, time; signal.signal(15, signal.SIG_IGN); print('up', flush=True); time.sleep(600)"
process = choose_sandbox(Settings.from_environment()).start(Launch("python", ["-c", stubborn, sys.argv[1] + "-guest"]))
print(process.read(time.monotonic() + 60).decode().strip(), flush=True)
sys.stdin.read()
"""


def test_node_runs_confined(sandbox, tmp_path):
    if not sandbox.node:
        unavailable("Node is not installed")
    (code := tmp_path / "code").mkdir()
    (code / "main.cjs").write_text(NODE_PROGRAM)
    (secret := tmp_path / "secret").write_text("private")
    deadline = time.monotonic() + 60
    with socket.create_server(("127.0.0.1", 0)) as server:
        launch = Launch("node", [code / "main.cjs", str(secret), str(server.getsockname()[1])], [code])
        with sandbox.start(launch) as process:
            process.write("héllo".encode(), deadline)
            process.close_input()
            output = b"".join(iter(lambda: process.read(deadline), b""))
            assert process.wait(deadline) == 7, process.errors
    expected = {"echo": "héllo", "scratch": True, "wasm": True, "random": 4, "secret": False, "mount": False}
    assert json.loads(output) == expected
    assert sandbox.isolation("node").runtime == f"node {sandbox.node.version}"


def guests(mark):
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [command] if f"{mark}-guest".encode() in command.read_bytes() else []
    return found


def leftovers(mark, backend, scratch):
    found = [*guests(mark), *scratch.iterdir()]
    if backend == "docker":
        import docker

        with docker.APIClient(os.environ["DOCKER_HOST"]) as api:
            found += [container["Id"] for container in api.containers(all=True) if mark in container["Command"]]
    return found


@pytest.mark.parametrize("ending", ["killed", "exits without closing"])
def test_nothing_outlives_its_owner(backend, tmp_path, ending):
    mark = uuid.uuid4().hex
    command, environment = [sys.executable, "-c", OWNER, mark], {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as owner:
        assert owner.stdout.readline() == b"up\n"
        assert leftovers(mark, backend, tmp_path)
        if ending == "killed":
            owner.kill()
    deadline = time.monotonic() + 60
    while leftovers(mark, backend, tmp_path) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert leftovers(mark, backend, tmp_path) == []


def test_a_read_times_out_and_closing_ends_the_program(sandbox, backend, tmp_path):
    mark = uuid.uuid4().hex
    process = sandbox.start(Launch("python", ["-c", "import time; time.sleep(600)", f"{mark}-guest"]))
    with pytest.raises(CapabilityError) as raised:
        process.read(time.monotonic() + 0.1)
    assert raised.value.code == "TIMEOUT"
    sandbox.close()
    assert process.read(time.monotonic() + 1) == b""
    assert leftovers(mark, backend, tmp_path) == []
