"""Other engines and kernels. The test run's engine stands in, made to answer and refuse as their manuals say."""

import json
import os
import platform
import subprocess
import uuid
from contextlib import closing, suppress
from pathlib import Path

import docker
import pytest
from support.sandboxes import use_backend
from support.wheels import build_wheel

from capability import Resolver
from capability._sandbox import Grants, PythonWorker, choose_sandbox, engine_address
from capability._sandbox.backends import seccomp
from capability._sandbox.backends.docker.containers import Container, Engine
from capability._sandbox.backends.linux import runtimes
from capability._sandbox.backends.linux import sandbox as embedded
from capability._sandbox.backends.linux.launcher import supervise
from capability._system.settings import Settings


class Created(Exception):
    """Holds what the engine was asked to create."""


@pytest.fixture
def asked(docker_engine, monkeypatch):
    """What `start` asks of an engine that describes itself with these fields."""
    real = docker_engine.info()

    def refuse(self, image, **fields):
        raise Created(fields)

    def ask(start, **info):
        monkeypatch.setattr(docker.APIClient, "info", lambda self: real | info)
        monkeypatch.setattr(docker.APIClient, "create_container", refuse)
        with pytest.raises(Created) as created:
            start()
        return created.value.args[0]

    return ask


@pytest.mark.docker
def test_on_a_mac_a_first_need_pulls_its_images_and_mounts_only_the_cache(docker_engine, tmp_path, monkeypatch):
    base, create, pulled = os.environ["CAPABILITY_IMAGE"], docker.APIClient.create_container, []
    images = {name: f"127.0.0.1:1/{uuid.uuid4().hex}" for name in ("CAPABILITY_IMAGE", "CAPABILITY_NODE_IMAGE")}
    for name, value in (images | {"CAPABILITY_SANDBOX": "auto", "CAPABILITY_CACHE": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)

    def pull(self, reference, auth_config=None, **how):
        if auth_config is None:
            raise docker.errors.DockerException("docker-credential-desktop not installed or not available in PATH")
        pulled.append(reference)
        self.tag(base, reference)
        return []

    def in_a_virtual_machine(self, image, **fields):
        assert all(Path(one["Source"]).is_relative_to(tmp_path / "cache") for one in fields["host_config"]["Mounts"])
        return create(self, image, **fields)

    monkeypatch.setattr(embedded, "MACHINES", ())
    monkeypatch.setattr(docker.APIClient, "pull", pull)
    monkeypatch.setattr(docker.APIClient, "create_container", in_a_virtual_machine)
    Path("a.txt").write_text("hello")
    wheel = build_wheel(tmp_path, "kit", "def read(path):\n    return open(path).read()")
    need = {"packages": [str(wheel)], "symbol": "read", "input": [{"$file": "a.txt"}]}
    try:
        with Resolver() as resolver:
            done = resolver.need("read", **need, execute=True, approved=True)
        assert (done.result, done.receipt.isolation.kind, len(pulled)) == ("hello", "docker", 1)
        with closing(choose_sandbox(Settings.from_environment())) as sandbox:
            assert sandbox.node and pulled == list(images.values())
    finally:
        for name in pulled:
            docker_engine.remove_image(name)


@pytest.mark.docker
def test_each_engine_is_asked_in_its_own_terms(asked):
    profile = seccomp.docker_profile(network=False)

    def start():
        with closing(Engine(Settings.from_environment())) as engine:
            engine.run(Container(os.environ["CAPABILITY_IMAGE"], seccomp=profile))

    podman = asked(start, BuildahVersion="1.28")["host_config"]
    assert json.loads(Path(podman["SecurityOpt"][1].removeprefix("seccomp=")).read_text()) == profile
    assert "uid=" not in str(podman["Tmpfs"])
    fedora = asked(start, SecurityOptions=["name=selinux"], CpuCfsQuota=False)["host_config"]
    assert "label=disable" in fedora["SecurityOpt"] and "NanoCpus" not in fedora
    plain = asked(start)["host_config"]
    assert "label=disable" not in plain["SecurityOpt"] and plain["NanoCpus"]


@pytest.mark.docker
def test_a_rootless_engine_reaches_granted_folders_as_its_user_zero(asked, handler, tmp_path, monkeypatch):
    def start():
        with closing(choose_sandbox(Settings.from_environment())) as sandbox:
            monkeypatch.setattr(os, "getegid", lambda: 1000)
            list(PythonWorker(sandbox, handler=handler, setup="", grants=Grants(write=(tmp_path,))).ask("", seconds=9))

    assert asked(start, SecurityOptions=["name=rootless"])["user"] == "0:0"
    assert asked(start)["user"].endswith(":1000")


def test_a_rootless_engines_socket_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(engine_address, "_SYSTEM_SOCKET", str(tmp_path / "absent"))
    (tmp_path / "podman").mkdir()
    (socket := tmp_path / "podman/podman.sock").touch()
    environ = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    assert engine_address.for_engine(environ)["DOCKER_HOST"] == f"unix://{socket}"


def test_only_a_container_may_call_openat2_as_its_runtime_must(worker, backend):
    source = """import ctypes
libc = ctypes.CDLL(None, use_errno=True)
emit(libc.syscall(437, -100, b"/dev/null", bytes(24), ctypes.c_size_t(24)) >= 0)"""
    assert list(worker().ask(source, seconds=60)) == [backend == "docker"]


@pytest.mark.parametrize("mode", ["namespaces", "landlock"])
def test_on_aarch64_a_guest_can_count_the_processors(mode, handler, monkeypatch):
    use_backend(mode, monkeypatch)
    monkeypatch.setattr(runtimes, "platform", type("Arm", (), {**vars(platform), "machine": lambda: "aarch64"}))
    with closing(choose_sandbox(Settings.from_environment())) as sandbox:
        source = "emit(open('/sys/devices/system/cpu/possible').read()[0])"
        assert list(PythonWorker(sandbox, handler=handler, setup="").ask(source, seconds=60)) == ["0"]


def test_every_process_is_counted_on_a_kernel_that_lists_no_children(monkeypatch):
    read = supervise._read
    monkeypatch.setattr(supervise, "_LISTS_CHILDREN", False)
    monkeypatch.setattr(supervise, "_read", lambda path: None if path.endswith("/children") else read(path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", "sh -c 'echo $$; read a; :'; :"], **pipes) as guest, suppress(BrokenPipeError):
        child = int(guest.stdout.readline())
        plan = {"owner": 0, "bounds": {}, "signalling": [], "own_root": False}
        assert supervise.Supervisor(guest.pid, plan, "")._tasks().keys() == {guest.pid, child}


def test_the_doctor_says_that_landlock_mode_is_weaker(cap):
    checks = cap("doctor", env={"CAPABILITY_LINUX_MODE": "landlock"}).json["checks"]
    assert "weaker" in next(check["detail"] for check in checks if check["name"] == "linux")
