"""What stays the owner's to decide: files, addresses and budgets."""

import base64
import json
import shutil
import subprocess

import pytest
from support.http import Response, Server
from support.scripted_server import eventually

from capability._mcp.allowances import Allowances
from capability._model.errors import CapabilityError
from capability._options import Options
from capability._resolve.intake import build_need

pytestmark = pytest.mark.anyio


@pytest.fixture
def allowed(policy):
    return policy(allow=["source:office", "out:*"])


@pytest.fixture
def shared(tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/note.txt").write_text("public")
    (tmp_path / "shared-not").mkdir()
    (tmp_path / "shared-not/note.txt").write_text("private")
    (tmp_path / "shared/link").symlink_to(tmp_path / "shared-not")
    return tmp_path / "shared"


async def test_no_folder_is_allowed_by_default(connect, allowed, shared, monkeypatch):
    monkeypatch.chdir(shared)
    async with connect(allowed) as agent:
        assert (await agent.run("send_email", {"a": {"$file": "note.txt"}}))["error"]["code"] == "PERMISSION_DENIED"
        assert (await agent.run("send_email", out="new.txt"))["error"]["code"] == "PERMISSION_DENIED"


async def test_files_are_read_and_written_only_in_allowed_folders(connect, allowed, shared, office):
    async with connect(allowed, "--allow-folder", shared) as agent:
        for folder in (f"{shared}-not", f"{shared}/../shared-not", f"{shared}/link"):
            file = {"$file": f"{folder}/note.txt"}
            for arguments in (
                {"input": {"a": [file]}},
                {"input": f'{{"a": {{"$file": "{folder}/note.txt"}}}}'},
                {"examples": [{"input": file, "output": 1}]},
                {"examples": [{"input": 1, "output": file}]},
                {"out": f"{folder}/new.txt"},
                {"packages": [f"{folder}/tiny-1.0-py3-none-any.whl"]},
                {"packages": [f"github:{folder}"]},
            ):
                reply = await agent.need(id="office/send_email", execute=True, **arguments)
                assert reply["error"]["code"] == "PERMISSION_DENIED", arguments
        assert office.events("call") == []
        reply = await agent.run("send_email", {"a": {"$file": f"{shared}/note.txt"}}, out=f"{shared}/sent.json")
    assert reply["result"] == {"$file": f"{shared}/sent.json"}
    assert base64.b64encode(b"public").decode() in (shared / "sent.json").read_text()


@pytest.mark.parametrize("ending", ["link@main", "link#unverified", "..#unverified", "link /", "link[extra]"])
async def test_an_ending_cannot_hide_where_a_path_leads(connect, shared, ending):
    async with connect("--allow-folder", shared) as agent:
        reply = await agent.call("mine_repository", repository=f"{shared}/{ending}")
    assert "outside the folders" in reply["error"]["message"]


async def test_capabilitys_own_files_stay_out_of_reach_in_an_allowed_folder(connect, allowed, office, home, tmp_path):
    async with connect(allowed, "--allow-folder", tmp_path.parent) as agent:
        for path in (tmp_path / "policy.json", office.file, home / "store.sqlite3", home / "receipts.key"):
            assert "own files" in (await agent.run("send_email", out=str(path)))["error"]["message"]
            assert "own files" in (await agent.run("send_email", {"a": {"$file": str(path)}}))["error"]["message"]


def check_reference(text, hosts=()):
    Allowances(options=Options(folders=()), hosts=hosts).check_reference(build_need("x", packages=[text]).packages[0])


@pytest.mark.parametrize(
    "reference",
    [
        *("inflection", "pypi:python-slugify[unidecode]==8.0.4", "sympy >= 1.12, <2", "python:urllib.parse"),
        *("npm:ms", "npm:ms@^2.1.0", "npm:@scope/a.b@latest", "npm:semver@>=7 <8", "npm:ms@~2.1", "pypi:a===1.0+b"),
        *(
            "github:Owner/repo.js",
            "github:https://github.com/a/b",
            "github:owner/repo@release/1.0",
            "oci:busybox",
            "oci:library/busybox:1.36",
        ),
        *("oci:docker.io/library/busybox", f"oci:busybox@sha256:{'0' * 64}"),
    ],
)
def test_a_name_in_a_configured_registry_needs_no_leave(reference):
    check_reference(reference)


@pytest.mark.parametrize(
    "reference",
    [
        *("oci:registry.invalid/a", "oci:localhost/a", "oci:Registry/a", "oci:registry:5000/a/b:1", "oci:[::1]:1/a"),
        *("github:https://git.invalid/a/b", "github:git@git.invalid:a/b", "github:git.invalid/a/b", "github:a/../b"),
        *("github:ext::sh -c x", "github:a/..", "github:checkout", "pypi:a @ https://files.invalid/a.whl"),
        *("npm:a@https://files.invalid/a", "npm:a@file:x", "npm:a@..", "npm:a@~/x", "npm:a@x/y", "npm:x/y"),
        *("npm:a@x.tar.gz", "npm:a@npm:b", "oci:ok.invalid@registry.invalid/a", "oci:ok.invalid.registry.invalid/a"),
        *("github:https://ok.invalid@git.invalid/a", "github:https://git.invalid\\@ok.invalid/a"),
    ],
)
def test_any_other_place_is_refused(reference):
    with pytest.raises(CapabilityError):
        check_reference(reference, hosts=("ok.invalid",))


def test_the_owner_allows_a_host_or_one_of_its_ports():
    check_reference("oci:ok.invalid:5000/a", hosts=("ok.invalid",))
    check_reference("github:https://OK.invalid:8443/a/b", hosts=("ok.invalid:8443",))
    with pytest.raises(CapabilityError, match=r"--allow-host ok\.invalid:5001"):
        check_reference("oci:ok.invalid:5001/a", hosts=("ok.invalid:5000",))


INDEX = {"indexVersion": "0.1", "generatedAt": "2026-01-01T00:00:00.000Z", "packages": []}


async def test_a_site_is_probed_only_with_leave_and_leads_nowhere_else(connect):
    with Server() as site, Server(Response(INDEX)) as other:
        links = ["/index.json", f"{other.url}/linked.json", "/moved.json"]
        site.routes["/.well-known/capabilities"] = Response({"capabilityDiscoveryVersion": "0.1", "indexes": links})
        site.routes["/index.json"] = Response(INDEX)
        site.routes["/moved.json"] = Response(status=302, headers={"Location": f"{other.url}/moved.json"})
        async with connect() as agent:
            assert "--allow-host" in (await agent.call("probe_site", site=site.url))["error"]["message"]
        assert site.requests == []
        async with connect("--allow-host", site.url) as agent:
            indexes = (await agent.call("probe_site", site=site.url))["indexes"]
        assert [index.get("error", {}).get("code") for index in indexes] == [None, *["PERMISSION_DENIED"] * 2]
        assert other.requests == []


async def test_the_doctor_reads_an_index_only_in_an_allowed_folder(connect, shared):
    for folder in (shared, shared / "link"):
        (folder / "index.json").write_text(json.dumps(INDEX))
    async with connect("--allow-folder", shared) as agent:
        assert (await agent.call("doctor", index=f"{shared}/index.json"))["indexReachable"]
        outside = await agent.call("doctor", index=f"file://{shared}/%2e%2e/shared-not/index.json")
    assert "outside the folders" in outside["indexError"]


async def test_the_owners_index_is_searched(connect, shared):
    (shared / "index.json").write_text(json.dumps(INDEX))
    async with connect("--index", shared / "index.json", "--no-acquire") as agent:
        considered = (await agent.call("search", query=""))["considered"]
    assert {"provider": "index", "kind": "index", "state": "searched", "candidates": 0} in considered


async def test_a_budget_of_calls_outlasts_a_restart_and_no_argument_resets_it(connect, allowed, office):
    flags = (allowed, "--task", "mailing", "--max-calls", 2)
    async with connect(*flags) as agent:
        assert (await agent.run("send_email"))["status"] == "executed"
    async with connect(*flags) as agent:
        assert (await agent.run("send_email"))["status"] == "executed"
        assert (await agent.run("send_email"))["error"]["code"] == "BUDGET_EXCEEDED"
        assert (await agent.call("execute", id="office/release", input={}))["error"]["code"] == "BUDGET_EXCEEDED"
        for owners in ({"task": "another"}, {"maxCalls": 9}, {"liveSearch": True}):
            assert (await agent.run("send_email", **owners))["error"]["code"] == "INVALID_INPUT"
    assert office.events("call") == ["send_email"] * 2


async def test_a_budget_of_time_cuts_a_call_off(connect, allowed, office):
    async with connect(allowed) as agent:
        await agent.call("inspect", id="office/hold")
    async with connect(allowed, "--max-seconds", 2) as agent:
        assert (await agent.run("hold"))["error"]["code"] == "BUDGET_EXCEEDED"
        assert (await agent.run("release"))["error"]["code"] == "BUDGET_EXCEEDED"
        eventually(lambda: len(office.events("cancelled")) >= len(office.events("call")))
    assert "release" not in office.events("call")


@pytest.mark.parametrize("way", ["file", "link", "alternates", "commondir"])
async def test_a_repository_cannot_borrow_commits_from_outside_the_allowed_folders(connect, shared, way):
    private, inside = shared.parent / "private/.git", shared / "inside/.git"
    for folder in (private, inside):
        subprocess.run(["git", "init", "-q", folder.parent], check=True)
    async with connect("--allow-folder", shared) as agent:
        assert (await agent.call("mine_repository", repository=str(inside.parent)))["error"]["code"] == "NOT_FOUND"
        if way in ("file", "link"):
            shutil.rmtree(inside)
            inside.symlink_to(private) if way == "link" else inside.write_text("gitdir: ../../private/.git\n")
        elif way == "alternates":
            (inside / "objects/info/alternates").write_text(f"{private}/objects\n")
        else:
            (inside / "commondir").write_text(f"{private}\n")
        reply = await agent.call("mine_repository", repository=str(inside.parent))
    assert "outside the folders" in reply["error"]["message"]
