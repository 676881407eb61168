"""Choosing a back end, and `cap doctor`."""

import os
import platform
import subprocess
import sys
import uuid
from contextlib import closing

import pytest
from support.sandboxes import use_backend

from capability._model.errors import CapabilityError
from capability._sandbox import choose_sandbox
from capability._sandbox.backends import seccomp
from capability._sandbox.base import uv_platform
from capability._system.settings import Settings

# Runs on a machine that refuses the system calls named in its arguments, as containers and distributions do.
ON_STRICTER_MACHINE = """
import json, platform, struct, sys
from pathlib import Path
from capability._model.errors import CapabilityError
from capability._sandbox import PythonWorker, choose_sandbox
from capability._sandbox.backends import seccomp
from capability._sandbox.backends.linux.launcher import confine
from capability._system.settings import Settings

handler, *refused = sys.argv[1:]
machine = platform.machine()
numbers = {"unshare": {"x86_64": 272, "aarch64": 97}[machine], "landlock": 444}
code = [(0x20, 0, 0, 0)]
for name in numbers.keys() & refused:
    code += [(0x15, 0, 1, numbers[name]), (0x06, 0, 0, 0x50001)]
program = b"".join(struct.pack("=HBBI", *step) for step in [*code, (0x06, 0, 0, 0x7FFF0000)])
confine.call("prctl", 38, 1, 0, 0, 0)
confine.enforce_filter(program, seccomp.number("seccomp", machine), listen="listener" in refused)
try:
    worker = PythonWorker(choose_sandbox(Settings.from_environment()), handler=Path(handler), setup="calls = []")
    counts = [list(worker.ask("calls.append(1); emit(len(calls))", seconds=60)) for _ in range(2)]
    print(worker.isolation.mode, counts)
except CapabilityError as error:
    print(error.code, error)
"""


@pytest.fixture(autouse=True)
def nothing_remembered(home, tmp_path, monkeypatch):
    monkeypatch.setenv("CAPABILITY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CAPABILITY_SANDBOX", "auto")


def chosen(**variables):
    with closing(choose_sandbox(Settings.from_environment({**os.environ, **variables}))) as sandbox:
        return sandbox.isolation()


def test_auto_follows_what_the_machine_allows_even_after_remembering(handler, monkeypatch):
    for mode in ("namespaces", "landlock"):
        use_backend(mode, monkeypatch)
    monkeypatch.delenv("CAPABILITY_LINUX_MODE")
    monkeypatch.setenv("CAPABILITY_SANDBOX", "auto")

    def refusing(*calls):
        return subprocess.check_output([sys.executable, "-c", ON_STRICTER_MACHINE, handler, *calls], text=True)

    assert refusing() == refusing("landlock") == "namespaces [[1], [1]]\n"
    assert refusing("unshare") == refusing("unshare", "listener") == "landlock [[1], [1]]\n"
    assert refusing("unshare", "landlock").startswith("NO_SANDBOX")
    refusal = refusing("unshare", "landlock")
    assert "Start Docker" in refusal and "Landlock enabled" in refusal
    assert refusing() == "namespaces [[1], [1]]\n"


def test_a_damaged_memory_is_found_out_again(tmp_path):
    before = chosen()
    for path in (tmp_path / "cache/sandbox").iterdir():
        path.write_text("[")
    assert chosen() == before


@pytest.mark.docker
def test_auto_takes_docker_only_with_an_engine_and_an_image(docker_engine, tmp_path):
    image = docker_engine.inspect_image(os.environ["CAPABILITY_IMAGE"])
    assert chosen(CAPABILITY_SANDBOX="auto").image in (image["Id"], *image["RepoDigests"])
    assert chosen(CAPABILITY_SANDBOX="auto", CAPABILITY_IMAGE=image["Id"]).kind == "docker"
    assert chosen(CAPABILITY_SANDBOX="auto", CAPABILITY_IMAGE="127.0.0.1:1/absent").kind == "linux"
    (tmp_path / "dead.sock").touch()
    assert chosen(CAPABILITY_SANDBOX="auto", DOCKER_HOST=f"unix://{tmp_path}/dead.sock").kind == "linux"
    with pytest.raises(CapabilityError) as raised:
        chosen(CAPABILITY_IMAGE="127.0.0.1:1/absent", CAPABILITY_OFFLINE="1")
    assert raised.value.code == "OFFLINE"


@pytest.mark.docker
def test_auto_runs_node_embedded_when_docker_has_no_image_for_it(docker_engine):
    variables = {**os.environ, "CAPABILITY_SANDBOX": "auto", "CAPABILITY_NODE_IMAGE": "127.0.0.1:1/absent"}
    with closing(choose_sandbox(Settings.from_environment(variables))) as sandbox:
        assert (sandbox.isolation("python").kind, sandbox.isolation("node").kind) == ("docker", "linux")


@pytest.mark.docker
def test_an_image_stays_pinned_when_its_tag_goes(docker_engine):
    name = f"127.0.0.1:1/{uuid.uuid4().hex}"
    docker_engine.tag(os.environ["CAPABILITY_IMAGE"], name)
    try:
        first = chosen(CAPABILITY_IMAGE=name)
    finally:
        docker_engine.remove_image(name)
    assert chosen(CAPABILITY_IMAGE=name, CAPABILITY_OFFLINE="1") == first


@pytest.mark.parametrize(
    ("libc", "expected"),
    [
        ("glibc 2.27", "manylinux_2_17"),
        ("glibc 2.30", "manylinux_2_28"),
        ("glibc 2.36", "manylinux_2_36"),
        ("glibc 2.43", "manylinux_2_40"),
        ("", "unknown-linux-musl"),
    ],
)
def test_the_platform_is_one_that_uv_knows(libc, expected):
    assert uv_platform("aarch64", libc) == f"aarch64-{expected}"


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_every_allowed_call_has_a_number_of_its_own(machine):
    rules = seccomp.allow_list(own_root=False, counted_forks=False, network=True)
    numbers = [number for name in rules if (number := seccomp.number(name, machine)) is not None]
    assert len(set(numbers)) == len(numbers)
    assert len(seccomp.program(rules, machine)) <= 8 * 4096


def test_doctor_reports_what_it_launched(cap):
    done = cap("doctor")
    assert (done.code, done.json["ok"], done.json["dockerAvailable"]) == (0, True, False)
    assert (done.json["sandbox"]["kind"], done.json["python"]) == ("linux", platform.python_version())


def test_doctor_fails_with_the_remedy(cap, tmp_path):
    done = cap("doctor", "--index", tmp_path / "absent.json", env={"CAPABILITY_SANDBOX": "docker"})
    failed = {check["name"]: check["detail"] for check in done.json["checks"] if check["required"] and not check["ok"]}
    assert (done.code, list(failed), done.json["indexReachable"]) == (1, ["sandbox", "index"], False)
    assert "Start Docker" in failed["sandbox"]
