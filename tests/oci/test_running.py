import base64
import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest
from protocol.conforming import assert_conforms

from capability import Resolver
from capability._model import limits

pytestmark = [pytest.mark.docker, pytest.mark.usefixtures("engine")]


@pytest.fixture
def resolver():
    with Resolver() as opened:
        yield opened


@pytest.fixture
def run(resolver, box):
    def call(input, image=box, **options):
        options = {"execute": True, "approved": True} | options
        return resolver.need("run a command", packages=[f"oci:{image}"], input=input, **options)

    return call


def shell(script, **more):
    return {"args": ["sh", "-c", script], **more}


def containers(engine, image):
    return [c for c in engine.containers(all=True) if c["Labels"].get("id") == image]


def test_the_command_line_runs_the_digest_after_approval(cap, registry, engine):
    digest = registry.push(image := f"{registry.name()}:1")["digest"]
    words = ("oci-run", image, "tr", "-d", "l", "--stdin", "-")
    waiting = cap(*words, stdin="hello")
    assert (waiting.code, waiting.json["approval"]["subjects"][0]["contained"]) == (3, True)
    assert not engine.images(filters={"label": f"id={image}"})

    cap("approvals", "approve", waiting.json["approval"]["id"])
    done = cap(*words, stdin="hello").json
    pinned = f"{image[:-2]}@{digest}"
    assert done["result"] == {"exitCode": 0, "stdout": "heo", "stderr": ""}
    assert done["binding"]["locator"] == f"oci:{pinned}"
    assert done["receipt"]["isolation"] == {"kind": "docker", "image": pinned, "network": False}
    assert not containers(engine, image)


def test_after_the_tag_is_moved_the_old_binding_runs_the_old_bytes(run, resolver, registry, engine):
    registry.push(image := f"{registry.name()}:stable", says="old")
    old = run({}, image)
    registry.push(image, says="new")
    assert (old.result["stdout"], run({}, image).result["stdout"]) == ("old", "new")

    engine.remove_image(old.receipt.isolation.image)
    assert resolver.need("again", id=old.binding.id, input={}, execute=True, approved=True).result["stdout"] == "old"
    assert old.ability("cat", "/version")["stdout"] == "old"


def test_an_approval_does_not_follow_a_moved_tag(cap, run, registry):
    registry.push(image := f"{registry.name()}:stable", says="old")
    cap("approvals", "approve", run({}, image, approved=False).approval.id)
    registry.push(image, says="new")
    assert run({}, image, approved=False).status == "approval_required"


def test_an_index_runs_this_platform_and_records_both_digests(run, registry):
    name = registry.name()
    other, own = registry.push(f"{name}:a", says="other", architecture="s390x"), registry.push(f"{name}:b", says="own")
    index = registry.index(f"{name}:all", [other, own])
    done = run({}, f"{name}:all")
    assert done.result["stdout"] == "own"
    assert [artifact.digest for artifact in done.receipt.binding.artifacts] == [index["digest"], own["digest"]]


def test_the_container_is_hardened(run, monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "kept-out")
    script = """
        id -u; grep -E 'CapEff|CapBnd|NoNewPrivs|Seccomp:' /proc/self/status; ls /sys/class/net; env
        awk '$2 ~ /^\\/(|data|tmp|work)$/ { print $2, $3 == "tmpfs" ? "tmpfs" : substr($4, 1, 2) }' /proc/mounts
        cp /bin/busybox /tmp/true && /tmp/true 2>&- || echo noexec
        echo a > made && echo b > /tmp/made && cat made /tmp/made
    """
    lines = run(shell(script)).result["stdout"].splitlines()
    assert lines[:6] == ["65534", f"CapEff:\t{'0' * 16}", f"CapBnd:\t{'0' * 16}", "NoNewPrivs:\t1", "Seccomp:\t2", "lo"]
    assert {"/ ro", "/data tmpfs", "/tmp tmpfs", "/work tmpfs", "noexec", "a", "b"} <= set(lines)
    assert "kept-out" not in "".join(lines)


def test_arguments_stdin_and_files_arrive_as_they_were_given(run):
    Path("-notes.txt").write_text("from a file")
    given = {
        "args": ["sh", "-c", 'printf "%s|" "$1" "$2"; cat "$3" in/a.txt -; echo warned >&2; ! rm in/a.txt 2>&-'],
        "stdin": b"\xff\x00",
        "files": {"in/a.txt": "é"},
    }
    given["args"] += ["sh", "$(id); two words", 7, {"$file": "-notes.txt"}]
    stdout = base64.b64encode("$(id); two words|7|from a fileé".encode() + b"\xff\x00").decode()
    assert run(given).result == {"exitCode": 0, "stdout": {"$bytes": stdout}, "stderr": "warned\n"}


def test_a_folder_is_mounted_and_streams_are_not_held_whole(run, monkeypatch):
    Path("in").mkdir()
    Path("in/.a").write_bytes(data := bytes(range(256)) * 50_000)
    monkeypatch.setattr(limits, "FILE_BYTES", limits.MIB)
    monkeypatch.setattr(limits, "OUTPUT_BYTES", 8 * limits.MIB)
    given = {"args": ["cat", "-", "in/.a"], "stdin": {"$file": "in/.a"}, "files": [{"$file": "in"}]}

    assert run(given, out="twice").files[0].bytes == 2 * len(data)
    assert Path("twice").read_bytes() == 2 * data
    assert run(given, out="many/").error.code == "INVALID_INPUT"


def test_it_is_called_like_a_function(run):
    done = run(["echo", "listed"])
    assert done.result["stdout"] == "listed\n"
    assert done.ability("wc", "-c", stdin="x" * 3_000_000)["stdout"] == "3000000\n"


def test_files_lie_in_the_images_own_working_folder(run, registry):
    registry.push(image := f"{registry.name()}:1", WorkingDir="/bin")
    done = run(shell("ls; cat a.txt", files={"a.txt": "given"}), image)
    assert done.result["stdout"] == "a.txt\nbusybox\ngiven"


@pytest.mark.parametrize("script", ["printf 'r\\377'", "echo chatter; printf 'r\\377' > made.bin"])
def test_out_takes_the_named_file_or_else_the_output(run, script):
    assert run(shell(script), out="made.bin").status == "executed"
    assert Path("made.bin").read_bytes() == b"r\xff"


def test_a_non_zero_exit_fails_with_bounded_output_and_writes_nothing(run):
    done = run(shell("yes | head -c 100000; echo broke >&2; exit 3"), out="made.bin")
    assert (done.status, done.receipt.status) == ("failed", "failed")
    assert done.error.message.endswith("exited with status 3: broke")
    assert done.error.details == {"exitCode": 3, "stdout": "y\n" * 8192, "stderr": "broke\n", "truncated": True}
    assert not Path("made.bin").exists()


def test_a_program_that_is_not_in_the_image_is_named(run, registry):
    registry.push(image := f"{registry.name()}:1", Entrypoint=None)
    done = run(["absent"], image)
    assert (done.status, done.error.code) == ("failed", "EXECUTION_FAILED")
    assert '"absent": executable file not found' in done.error.message


@pytest.mark.parametrize(("args", "code"), [(["yes"], "OUTPUT_TOO_LARGE"), (["sleep", "600"], "TIMEOUT")])
def test_a_command_past_a_limit_is_ended(run, box, engine, monkeypatch, args, code):
    monkeypatch.setattr(limits, "CALL_SECONDS", 0.5 if code == "TIMEOUT" else 60)
    assert run(args).error.code == code
    assert not containers(engine, box)


def test_a_container_does_not_outlive_a_killed_owner(registry, engine):
    registry.push(image := f"{registry.name()}:1")
    command = [sys.executable, "-m", "capability", "oci-run", image, "sleep", "600", "--approve"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as owner:
        while not containers(engine, image):
            assert owner.poll() is None
            time.sleep(0.1)
        owner.kill()
    deadline = time.monotonic() + 60
    while containers(engine, image):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_the_network_is_an_effect_with_its_own_approval(cap, box, run, tmp_path):
    cap("approvals", "approve", run({"args": ["true"]}, approved=False).approval.id, "--standing")
    waiting = cap("oci-run", box, "true", "--network")
    [subject] = waiting.json["approval"]["subjects"]
    assert (waiting.code, subject["contained"], "network.connect" in subject["effects"]) == (3, False, True)

    done = run(["true"], f"{box}#network")
    assert (done.status, done.receipt.isolation.network) == ("executed", True)
    assert cap("replay", done.receipt.receipt_id, "--approve").json["error"]["code"] == "NOT_REPLAYABLE"
    with Resolver(policy={"deny": ["network.connect"]}) as strict:
        denied = strict.need("run", packages=[f"oci:{box}#network"], input=["true"], execute=True, approved=True)
    assert (denied.status, denied.receipt) == ("unresolved", None)


def test_a_private_image_is_pulled_with_the_users_login_which_is_kept_nowhere(cap, private_registry, configure, home):
    private_registry.push(image := f"{private_registry.name()}:1", says="private")
    assert cap("oci-run", image, "--approve").json["error"]["code"] == "PERMISSION_DENIED"

    configure(login=private_registry.host)
    done = cap("oci-run", image, "--approve")
    assert done.json["result"]["stdout"] == "private"
    kept = [
        path.read_bytes()
        for top in (home, Path(os.environ["CAPABILITY_CACHE"]))
        for path in top.rglob("*")
        if path.is_file()
    ]
    assert not any(private_registry.password.encode() in data for data in (*kept, (done.stdout + done.stderr).encode()))


def test_an_image_that_only_the_engine_has_is_bound_by_its_id(run, registry, engine, tmp_path):
    with tarfile.open(tmp_path / "root.tar", "w") as archive:
        archive.add(shutil.which("busybox"), "busybox")
    name = registry.name()
    engine.import_image_from_file(str(tmp_path / "root.tar"), repository=name, tag="built")
    identifier = engine.inspect_image(f"{name}:built")["Id"]
    done = run(["/busybox", "echo", "local"], f"{name}:built")
    assert (done.result["stdout"], done.binding.locator) == ("local\n", f"oci:{identifier}")
    assert "no registry was asked" in json.dumps(done.notes)
    engine.remove_image(identifier, force=True)


def test_it_conforms_to_the_protocol(box):
    example = (["echo", "hi"], {"exitCode": 0, "stdout": "hi\n", "stderr": ""})
    assert_conforms("oci", package=f"oci:{box}", example=example)


def test_an_image_with_no_zones_of_its_own_runs_in_the_users_region(cap, box):
    words = (
        "oci-run",
        box,
        "--approve",
        "--",
        "sh",
        "-c",
        "date -d @1700000000 +%H; date -d @650000000 +%z; echo $LANG",
    )
    done = cap(*words, env={"TZ": "Asia/Shanghai", "LANG": "de_DE.UTF-8"}).json
    assert done["result"]["stdout"].split() == ["06", "+0900", "de_DE.UTF-8"]  # it had summer time in 1990
    assert done["receipt"]["isolation"]["timeZone"] == "Asia/Shanghai"


@pytest.mark.parametrize(
    ("script", "limit"),
    [
        ("dd if=/dev/zero of=/data/file bs=1M count=9", "8 MiB of scratch space"),
        ("for n in $(seq 100); do sleep 60 & done", "64 threads and processes"),
        ("paste $(yes /version | head -n 1100)", "1024 open files"),
    ],
)
def test_a_command_that_meets_a_limit_is_told_which(run, monkeypatch, script, limit):
    monkeypatch.setattr(limits, "SCRATCH_BYTES", 8 * limits.MIB)
    assert f"limit is {limit}" in run(shell(script)).error.message
