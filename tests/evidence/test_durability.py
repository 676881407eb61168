import json
import os
import random
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.sandboxes import unavailable

DOUBLE = "def double(number):\n    return number * 2\n"
NEED = ("need", "double", "--symbol", "double", "--input", "[21]", "--approve", "--package")
# What the victim says as each stage begins, and for about how many seconds that stage lasts.
STAGES = [("pid", 0.1), ("Downloading", 0.05), ("Reading", 0.05), ("Examining", 0.15), ("acknowledged", 0.05)]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPABILITY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:9")
    return tmp_path / "cache"


def kill_at_random(index, cap, kills):
    chance, acknowledged = random.Random(kills), set()
    command = [sys.executable, "-P", str(Path(__file__).with_name("victims.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as victims:
        for number in range(kills):
            version = f"1.{number // 2}"  # every second victim meets what the last one left half done
            if number % 2 == 0:
                data = {f"doubler/data/{n}": chance.randbytes(4000) for n in range(60)}
                index.publish("doubler", {"doubler/__init__.py": DOUBLE, **data}, version=version)
            stage, seconds = STAGES[number % len(STAGES)]
            print(version, file=victims.stdin, flush=True)
            pid = None
            while (words := victims.stdout.readline().split())[0] != "gone":
                assert words[0] != "error", words
                pid = int(words[1]) if words[0] == "pid" else pid
                acknowledged |= {words[1]} if words[0] == "acknowledged" else set()
                if pid and words[0] in (stage, "acknowledged"):
                    time.sleep(chance.uniform(0, seconds))
                    os.kill(pid, signal.SIGKILL)
                    pid = None
    stored = {receipt["receiptId"] for receipt in cap("receipts", "list", "--limit", 0).json["receipts"]}
    assert acknowledged and acknowledged <= stored
    assert cap("receipts", "verify").json["ok"]
    assert cap(*NEED, f"doubler=={version}").json["result"] == 42


@pytest.mark.timeout(600)
def test_100_kills_lose_no_receipt_and_leave_no_process(index, cap):
    kill_at_random(index, cap, 100)


@pytest.mark.docker
def test_kills_leave_no_container(index, cap, docker_engine, cache):
    kill_at_random(index, cap, 10)
    assert [c["Id"] for c in docker_engine.containers(all=True) if str(cache) in json.dumps(c["Mounts"])] == []


def test_8_processes_write_one_chain(index, cap):
    index.publish("doubler", DOUBLE)
    program = (
        "from capability import need\n"
        "double = need('double', packages=['doubler'], symbol='double', approved=True).ability\n"
        "assert [double(n) for n in range(200)] == list(range(0, 400, 2))\n"
    )
    writers = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(8)]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert cap("receipts", "verify").json == {"ok": True, "verified": 1600}


def test_a_changed_byte_in_the_cache_never_runs(index, cap, cache):
    index.publish("doubler", DOUBLE)
    cap(*NEED, "doubler")
    [module] = cache.rglob("doubler/__init__.py")
    module.chmod(0o644)
    module.write_text(DOUBLE.replace("2", "3"))
    done = cap(*NEED, "doubler")
    assert (done.json["result"], "changed" in done.stderr) == (42, True)


@pytest.mark.parametrize("variable", ["CAPABILITY_HOME", "CAPABILITY_CACHE"])
@pytest.mark.parametrize("free_kib", [0, 40, 100])
def test_a_full_disk_gives_a_clear_error(index, tmp_path, variable, free_kib):
    index.publish("doubler", {"doubler/__init__.py": DOUBLE, "doubler/data": os.urandom(200_000)})
    disk, private = tmp_path / "disk", ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    disk.mkdir()
    if subprocess.run([*private, "true"]).returncode:
        unavailable("a small disk can't be mounted")
    fill = f"mount -t tmpfs -o size={free_kib + 4}k none {disk} && head -c 4096 /dev/zero > {disk}/filler"
    need = shlex.join([sys.executable, "-m", "capability", *NEED, "doubler"])
    done = subprocess.run(
        [*private, "sh", "-c", f"{fill} && {need}"],
        env={**os.environ, variable: str(disk)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, json.loads(done.stdout or "{}").get("error", {}).get("code")) == (1, "DISK_FULL"), done
