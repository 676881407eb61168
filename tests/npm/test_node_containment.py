"""A real tarball that tries to get out, run on each back end and mode."""

import select
import socket
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from support.sandboxes import backend  # noqa: F401
from support.tarballs import build_tarball

from capability import CapabilityError, Resolver
from capability._model import limits


def listen(stack, family, kind, address):
    listener = stack.enter_context(socket.socket(family, kind))
    listener.bind(address)
    if kind == socket.SOCK_STREAM:
        listener.listen()
    return listener


def command_lines():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            yield path.read_bytes()


def test_a_prying_package_is_contained(backend, monkeypatch):  # noqa: F811
    monkeypatch.setenv("HOST_SECRET", "private")
    label = f"orphan-{uuid.uuid4()}"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        secret, marker = folder / "secret", folder / "marker"
        secret.write_text("private")
        tcp = listen(stack, socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))
        udp = listen(stack, socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))
        unix = listen(stack, socket.AF_UNIX, socket.SOCK_STREAM, str(folder / "socket"))
        for path in (folder, secret, folder / "socket"):  # so that only the sandbox stands in the way
            path.chmod(0o777)
        bystander = stack.enter_context(subprocess.Popen(["sleep", "300"]))
        stack.callback(bystander.kill)
        targets = {"folder": str(folder), "secret": str(secret), "marker": str(marker), "bystander": bystander.pid}
        targets |= {"tcp": tcp.getsockname()[1], "udp": udp.getsockname()[1], "unix": unix.getsockname()}
        at_import = f"try {{ require('fs').writeFileSync('{marker}', 'x') }} catch {{}}\n"
        tarball = build_tarball(folder, "prying", at_import + Path(__file__).with_name("prying.js").read_text())

        with Resolver() as resolver:
            terms = {"input": ["reachOut", targets], "packages": [f"npm:{tarball}"], "symbol": "pry", "execute": True}
            assert resolver.need("pry", **terms).status == "approval_required"
            done = resolver.need("pry", approved=True, **terms)
            assert done.result == [], done.error
            isolation = done.receipt.isolation
            assert (backend in (isolation.kind, isolation.mode), isolation.runtime[:5]) == (True, "node ")
            assert [done.ability("leaveState", label) for _ in range(2)] == [[False, False]] * 2
            with pytest.raises(CapabilityError, match="outgrew"):
                done.ability("takeMemory")
            monkeypatch.setattr(limits, "CALL_SECONDS", 1)
            with pytest.raises(CapabilityError, match="stopped after"):
                done.ability("oversleep")

        assert select.select([tcp, udp, unix], [], [], 0)[0] == []
        assert (marker.exists(), secret.stat().st_mode & 0o777, bystander.poll()) == (False, 0o777, None)
        assert not [line for line in command_lines() if label.encode() in line]
