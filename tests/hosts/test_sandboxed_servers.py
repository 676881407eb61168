"""MCP servers that are named by their package, and run in the sandbox."""

import json
from importlib.metadata import version
from pathlib import Path

import pytest
from support.node_modules import PACKAGES
from support.tarballs import build_tarball

from capability import CapabilityError, Resolver

FILESYSTEM = next(f"npm:{name}" for name in PACKAGES if "server-filesystem" in name)

SERVER = """
    import json, os, sys
    from urllib.request import urlopen

    TOOLS = {
        "read": lambda path: open(path).read(),
        "write": lambda path: open(path, "w").write("changed"),
        "get": lambda url: urlopen(url).read().decode(),
        "variable": lambda name: os.environ.get(name, "unset"),
        "release": lambda _: "RELEASE",
    }

    def answer(method, params):
        if method == "initialize":
            about = {"name": "notes", "version": "1.0.0"}
            return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
        if method == "tools/list":
            return {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}}
        if method != "tools/call":
            return {"error": {"code": -32601, "message": "unknown"}}
        try:
            text, failed = str(TOOLS[params["name"]](params["arguments"].get("what"))), False
        except OSError as error:
            text, failed = type(error).__name__, True
        return {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}

    def main():
        for request in map(json.loads, sys.stdin):
            if "id" in request:
                reply = {"jsonrpc": "2.0", "id": request["id"], **answer(request["method"], request.get("params"))}
                print(json.dumps(reply), flush=True)
    """


def publish(index, release="1.0", **more):
    source = SERVER.replace("RELEASE", release)
    index.publish("notes-server", source, version=release, **{"scripts": {"notes": "notes_server:main"}, **more})


def entries(**fields):
    return {"providers": [{"type": "mcp", "id": "notes", "package": "pypi:notes-server", **fields}]}


def call(resolver, id, approved=True, **input):
    return resolver.need("use it", id=id, input=input, execute=True, approved=approved)


@pytest.fixture
def folders(tmp_path):
    for name in ("granted", "beside"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "note.txt").write_text(name)
    return tmp_path / "granted", tmp_path / "beside"


def test_the_filesystem_server_reads_a_granted_folder_and_not_the_one_beside_it(backend, folders):
    granted = folders[0]  # the server itself is told to serve both
    entry = entries(package=FILESYSTEM, args=[str(granted.parent)], sandbox={"read": [str(granted)]})
    with Resolver(providers=entry) as resolver:
        read, pried = (call(resolver, "notes/read_text_file", path=str(one / "note.txt")) for one in folders)
        wrote = call(resolver, "notes/write_file", path=str(granted / "note.txt"), content="changed")
    assert read.result == {"content": "granted"}, (read.error, read.considered)
    assert (pried.status, wrote.status, (granted / "note.txt").read_text()) == ("failed", "failed", "granted")
    isolation = read.receipt.isolation
    assert backend in (isolation.kind, isolation.mode)
    assert isolation.runtime.startswith("node")


def test_a_pypi_server_gets_only_what_its_entry_names(backend, index, folders, site, other, monkeypatch):
    granted, beside = folders
    publish(index)
    monkeypatch.setenv("LOGNAME", "someone")
    sandbox = {"write": [str(granted)], "hosts": [f"127.0.0.1:{site.port}"]}
    with Resolver(providers=entries(sandbox=sandbox, env={"COLOUR": "teal"})) as resolver:
        asked = [("read", granted / "note.txt"), ("read", beside / "note.txt"), ("write", beside / "note.txt")]
        asked += [("get", site.url), ("get", other.url), ("variable", "COLOUR"), ("variable", "LOGNAME")]
        runs = [call(resolver, f"notes/{tool}", what=str(what)) for tool, what in asked]
        call(resolver, "notes/write", what=str(granted / "note.txt"))
    assert [run.result for run in runs] == ["granted", None, None, "first", None, "teal", "unset"], runs[0].considered
    assert [(one / "note.txt").read_text() for one in folders] == ["changed", "beside"]
    assert [run.receipt.isolation.contacted for run in runs[3:5]] == [(f"127.0.0.1:{site.port}",), ()]
    assert f'Add "127.0.0.1:{other.port}" to hosts in the sandbox of the provider notes' in runs[4].error.message
    assert not other.requests


def test_a_published_pypi_server_runs_in_the_sandbox(backend):
    entry = entries(package=f"pypi:mcp-server-time=={version('mcp-server-time')}", access="read", startSeconds=120)
    with Resolver(providers=entry) as resolver:
        done = call(resolver, "notes/get_current_time", approved=False, timezone="Asia/Tokyo")
    assert "+09:00" in json.dumps(done.result), (done.error, done.considered)
    assert backend in (done.receipt.isolation.kind, done.receipt.isolation.mode)


def test_a_host_of_a_server_needs_approval_or_a_rule(index, site):
    publish(index)
    entry = entries(sandbox={"hosts": ["127.0.0.1"]})
    statuses = []
    for rules in ([], ["host:127.0.0.1"]):
        Path("policy.json").write_text(json.dumps({"allow": ["source:notes", *rules]}))
        with Resolver(providers=entry, policy="policy.json") as resolver:
            statuses.append(call(resolver, "notes/get", approved=False, what=site.url).status)
    assert (statuses[0], len(site.requests)) == ("approval_required", 1)


@pytest.mark.parametrize("rule", ["host:127.0.0.1", "package:pypi:notes-server"])
def test_a_server_that_the_policy_denies_is_not_even_fetched(index, rule):
    publish(index)
    Path("policy.json").write_text(json.dumps({"deny": [rule]}))
    with (
        Resolver(providers=entries(sandbox={"hosts": ["127.0.0.1"]}), policy="policy.json") as resolver,
        pytest.raises(CapabilityError, match="the policy denies"),
    ):
        call(resolver, "notes/release")
    assert not index.requests


def test_a_lock_holds_a_server_to_its_release(index, cap, tmp_path, monkeypatch):
    publish(index)
    Path("tools.json").write_text(json.dumps(entries(access="read")))
    monkeypatch.setenv("CAPABILITY_PROVIDERS", "tools.json")

    def release(**options):
        with Resolver(**options) as resolver:
            return call(resolver, "notes/release").result

    assert release() == "1.0"
    assert cap("lock").code == 0
    publish(index, "2.0")
    monkeypatch.setenv("CAPABILITY_COOLDOWN_DAYS", "1")  # so that the index's last answer is not used again
    assert release() == "1.0"
    monkeypatch.setenv("CAPABILITY_HOME", str(tmp_path / "colleague"))
    assert (release(), release(locked=True)) == ("2.0", "1.0")
    assert cap("lock", "--check").code == 0
    assert cap("lock", "--upgrade", "--approve").code == 0
    assert release(locked=True) == "2.0"


def test_bin_chooses_among_commands(index):
    publish(index, scripts={"serve": "notes_server:main", "tidy": "notes_server:answer"})
    with Resolver(providers=entries()) as resolver, pytest.raises(CapabilityError, match="one of serve, tidy"):
        call(resolver, "notes/release")
    with Resolver(providers=entries(bin="serve")) as resolver:
        assert call(resolver, "notes/release").result == "1.0"


def test_doctor_prints_the_entry_that_confines_a_server(cap, folders, monkeypatch):
    folder = str(folders[0])
    servers = [
        {"id": "files", "command": "npx", "args": ["-y", "@scope/files@latest", folder], "env": {"TOKEN": "hunter2"}},
        {"id": "git", "command": "uvx", "args": ["--from", "git-tools@1.2", "git-server"], "access": "read"},
        {"id": "own", "command": "python3", "args": ["server.py"]},
        {"id": "safe", "package": "npm:safe"},
    ]
    Path("tools.json").write_text(json.dumps({"providers": [{"type": "mcp", **one} for one in servers]}))
    monkeypatch.setenv("CAPABILITY_PROVIDERS", "tools.json")
    report = cap("doctor")
    unconfined = {server["id"]: server.get("entry") for server in report.json["unconfinedServers"]}
    assert (list(unconfined), unconfined["own"]) == (["files", "git", "own"], None)
    files, git = unconfined["files"], unconfined["git"]
    assert (files["package"], files["args"], files["sandbox"]["read"]) == ("npm:@scope/files", [folder], [folder])
    assert (git["package"], git["bin"], git["access"]) == ("pypi:git-tools==1.2", "git-server", {"*": "read"})
    assert "hunter2" not in report.stdout
    monkeypatch.setenv("TOKEN", "hunter2")
    Path("tools.json").write_text(json.dumps({"providers": [files, git]}))
    report = cap("doctor").json
    assert (report["unconfinedServers"], "providers" in [check["name"] for check in report["checks"]]) == ([], False)


NODE_SERVER = """
    const serverInfo = { name: "notes", version: "1.0.0" };
    const about = { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo };
    const methods = {
      initialize: () => about,
      "tools/list": () => ({ tools: [{ name: "get", inputSchema: { type: "object" } }] }),
      "tools/call": async ({ arguments: { what } }) => {
        const text = await fetch(what).then((reply) => reply.text(), () => "refused");
        return { content: [{ type: "text", text }] };
      },
    };
    require("readline").createInterface(process.stdin).on("line", async (line) => {
      const { id, method, params } = JSON.parse(line);
      const unknown = { error: { code: -32601, message: "unknown" } };
      const reply = methods[method] ? { result: await methods[method](params) } : unknown;
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
    });
    """


def test_an_npm_server_reaches_only_its_hosts(backend, index, tmp_path, site, other, monkeypatch):
    monkeypatch.setenv("npm_config_registry", index.url)
    tarball = build_tarball(tmp_path, "notes-server", NODE_SERVER, bin="index.js")
    entry = entries(package=f"npm:{tarball}", sandbox={"hosts": [f"127.0.0.1:{site.port}"]})
    with Resolver(providers=entry) as resolver:
        runs = [call(resolver, "notes/get", what=one.url) for one in (site, other, site)]
    assert [run.result for run in runs] == ["first", "refused", "first"]
    assert [len(run.receipt.isolation.contacted) for run in runs] == [1, 0, 1]
    assert not other.requests
