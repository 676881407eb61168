"""Each of a sandbox's limits holds, and its refusal names it."""

import errno
import os
import signal
import time
from pathlib import Path

import pytest
from support.tarballs import build_tarball
from support.wheels import build_wheel

from capability import CapabilityError, Resolver
from capability._model import limits

PYTHON = """
    import os, threading, time

    def use(what):
        if what == "files":
            held = [open(os.devnull) for _ in range(300)]
        if what == "threads":
            threading.stack_size(1 << 18)
            for _ in range(100):
                threading.Thread(target=time.sleep, args=[30], daemon=True).start()
        if what == "processes":
            for _ in range(100):
                if not os.fork():
                    break
        if what == "one file":
            open("file", "wb").write(bytes(9 << 20))
        if what == "many files":
            for name in "abc":
                open(name, "wb").write(bytes(3 << 20))
        if what == "memory":
            bytearray(2 << 30)
        if what != "nothing":
            time.sleep(30)
"""
JAVASCRIPT = """
    const fs = require("fs");
    exports.use = (what) => {
      if (what == "files") for (let n = 0; n < 300; n++) fs.openSync("/dev/null");
      if (what == "one file") fs.writeFileSync("file", Buffer.alloc(9 << 20));
      if (what == "many files") for (const name of "abc") fs.writeFileSync(name, Buffer.alloc(3 << 20));
      if (what == "memory") Buffer.alloc(2 ** 31);
      if (what != "nothing") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30000);
    };
"""
NAMED = {
    "files": "256 open files",
    "one file": "8 MiB of scratch space",
    "many files": "8 MiB of scratch space",
    "memory": "1024 MiB of memory",
}
TASKS = dict.fromkeys(["threads", "processes"], "64 threads and processes")

PREPARED = """
import ctypes, socket, tempfile
def filled(file):
    file.write(bytes(3 << 20))
    file.flush()
    return file
def deleted():
    file = open("name", "w+b")
    os.unlink("name")
    return filled(file)
"""
HIDING = {
    "never named": "held = [filled(tempfile.TemporaryFile()) for _ in range(3)]",
    "deleted": "ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); held = [deleted() for _ in range(3)]",
    "only mapped": "for _ in range(3):\n with deleted() as f: ctypes.CDLL(None).mmap(None, 4096, 1, 1, f.fileno(), 0)",
    "in transit": "a, b = socket.socketpair()\nfor _ in 'abc':\n"
    " with deleted() as f: socket.send_fds(a, [b'.'], [f.fileno()])",
    "far down": "for _ in range(30): os.mkdir('d' * 200); os.chdir('d' * 200)\nfor n in 'abc': filled(open(n, 'wb'))",
}


@pytest.fixture(autouse=True)
def little_scratch(monkeypatch):
    monkeypatch.setattr(limits, "SCRATCH_BYTES", 8 * limits.MIB)


@pytest.mark.parametrize("language", ["python", "node"])
def test_a_refusal_names_its_limit(backend, tmp_path, monkeypatch, language):
    if language == "python":
        package, named = str(build_wheel(tmp_path, "greedy", PYTHON)), NAMED | TASKS
    else:
        package, named = f"npm:{build_tarball(tmp_path, 'greedy', JAVASCRIPT)}", NAMED
    with Resolver() as resolver:
        use = resolver.need("use", packages=[package], symbol="use", approved=True).ability
        for what, limit in named.items():
            said = "cannot start processes" if (backend, what) == ("landlock", "processes") else f"limit is {limit}"
            with pytest.raises(CapabilityError, match=said):
                use(what)
        assert use("nothing") is None
        monkeypatch.setattr(limits, "CALL_SECONDS", 0.2)
        with pytest.raises(CapabilityError, match=r"after 0\.2 seconds"):
            use("time")


def test_scratch_counts_files_that_have_no_name(worker):
    warm = worker(PREPARED)
    for source in HIDING.values():
        with pytest.raises(CapabilityError, match="8 MiB of scratch space"):
            list(warm.ask(f"{source}\ntime.sleep(30)", seconds=20))


@pytest.mark.parametrize("backend", ["landlock"], indirect=True)
def test_temporary_files_within_the_limit_are_left_alone(worker):
    source = """
import mmap
views = [mmap.mmap(deleted.fileno(), 0) for deleted in [filled(tempfile.TemporaryFile())]]
filled(open("one", "wb")), os.link("one", "two"), socket.socketpair()
time.sleep(1.5)
emit("fine")
"""
    assert list(worker(PREPARED).ask(source, seconds=30)) == ["fine"]


def test_the_only_sockets_are_a_connected_pair_of_unix_streams(worker):
    source = """
import socket
for make in (socket.socket, socket.socketpair):
    for family in range(1, 46):
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM, socket.SOCK_SEQPACKET):
            try:
                make(family, kind)
                emit([make.__name__, family, kind])
            except OSError as error:
                emit(error.errno)
"""
    outcomes = list(worker().ask(source, seconds=60))
    assert [outcome for outcome in outcomes if outcome != errno.EPERM] == [["socketpair", 1, 1]]


@pytest.mark.parametrize("backend", ["landlock"], indirect=True)
def test_a_call_and_its_scratch_end_with_a_killed_supervisor(worker):
    replies = worker().ask(
        "open('file', 'w'); emit([os.getpid(), os.getppid(), os.getcwd()]); time.sleep(90)", seconds=60
    )
    fork, server, scratch = next(replies)
    os.kill(int(status(server)[1]), signal.SIGKILL)
    with pytest.raises(CapabilityError):
        next(replies)
    deadline = time.monotonic() + 10
    while status(fork)[0] != "Z":
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert not Path(scratch).exists()


def status(process):
    """Its state and its parent. One that is gone counts as dead."""
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2].split()[:2]
    except OSError:
        return ["Z", "0"]
