import json
import os
import signal
import sys
import time
from contextlib import ExitStack

import pytest

from capability import Resolver
from capability._system.process import Program


@pytest.fixture
def cluster(tmp_path, index):
    """A scheduler and two workers on loopback, each worker with a home and cache of its own."""
    file = tmp_path / "scheduler.json"
    common = [
        "--host",
        "127.0.0.1",
        "--scheduler-file",
        str(file),
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    with ExitStack() as stack:

        def start(role, *flags, env=os.environ):
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *common, *flags]
            program = Program(command, env, tmp_path)  # ends with the test run, even if that is killed
            stack.enter_context(program.stdin)
            stack.enter_context(program.stdout)
            stack.callback(program.end)
            return program

        start("scheduler", "--port", "0")
        own = [{"CAPABILITY_HOME": f"{tmp_path}/home{n}", "CAPABILITY_CACHE": f"{tmp_path}/cache{n}"} for n in (1, 2)]
        workers = [start("worker", "--no-nanny", "--nthreads", "1", env={**os.environ, **env}) for env in own]
        while not (file.exists() and file.read_text().endswith("}")):
            time.sleep(0.1)
        yield json.loads(file.read_text())["address"], workers


def test_every_item_is_reported_once_though_a_worker_is_killed(cluster, index, cap):
    address, workers = cluster
    index.publish("echoes", "import time\ndef echo(item):\n    time.sleep(0.01)\n    return item\n")
    results, hosts, killed = [], set(), False
    with Resolver() as resolver:
        ability = resolver.need("echo", packages=["echoes"], symbol="echo", approved=True).ability
        remaining = 200

        def inputs():
            nonlocal remaining
            for number in range(20_000):
                if killed and (remaining := remaining - 1) < 0:
                    return
                sent.append(number)
                yield number

        sent = []
        for resolution in ability.map(inputs(), cluster=address):
            results.append(resolution)
            hosts.add(resolution.receipt.isolation.host)
            if len(hosts) == 2 and not killed:
                os.kill(workers[0]._process.pid, signal.SIGKILL)
                killed = True
    assert killed
    assert [resolution.result for resolution in results] == sent
    assert {resolution.receipt.isolation.kind for resolution in results} == {"linux"}
    assert cap("receipts", "verify").json == {"ok": True, "verified": len(sent)}


def test_a_worker_refuses_bytes_that_differ_from_the_binding(cluster, index):
    file = index.publish("echoes", "def echo(item):\n    return item\n", version="2.0")
    with Resolver() as resolver:
        ability = resolver.need("echo", packages=["echoes==2.0"], symbol="echo", approved=True).ability
        file.content = file.content[:-1] + b"x"
        [resolution] = ability.map([1], cluster=cluster[0])
    assert resolution.error.code == "HASH_MISMATCH"


def test_workers_use_the_callers_time_zone(cluster, index, monkeypatch):
    index.publish("clock", "import time\ndef hour(moment):\n    return time.localtime(moment).tm_hour\n")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    with Resolver() as resolver:
        ability = resolver.need("hour", packages=["clock"], symbol="hour", approved=True).ability
        [done] = ability.map([0], cluster=cluster[0])
    assert (done.result, done.receipt.isolation.time_zone) == (9, "Asia/Tokyo")
