"""Providers files, ours and other clients', and trust in them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.scripted_server import TOOLS, tool

from capability import CapabilityError

NAME = "capability.providers.json"
SERVER = {"type": "mcp", "id": "a", "command": "x"}


def write(path, content):
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def launch(scripted, *more):
    return {"command": sys.executable, "args": [*scripted.entry()["args"], *more]}


def states(tools):
    return {entry.provider: entry for entry in tools.need("echo").considered}


def test_yaml_variables_and_paths_relative_to_the_file(scripted, resolver, run, tmp_path, monkeypatch):
    monkeypatch.setenv("GIVEN", 'a "b" ${NOT_AGAIN}')
    monkeypatch.setenv("EMPTY", "")
    write(
        tmp_path / "config/bin/serve", f'#!/bin/sh\nexec {" ".join([sys.executable, *scripted.entry()["args"]])} "$@"'
    )
    (tmp_path / "config/bin/serve").chmod(0o755)
    text = """\ufeffproviders:
      - type: mcp
        id: mine
        command: ./bin/serve
        args: ["${GIVEN}", "${UNSET:-b:-c}", "${EMPTY:-d}", "${UNSET:-${EMPTY:-e}}", "$GIVEN", "$${GIVEN}", 8080, no]
        env:
    """
    seen = run(resolver(file=write(tmp_path / "config/tools.yaml", text)), "mine/environment").result
    assert seen["args"] == ['a "b" ${NOT_AGAIN}', "b:-c", "d", "e", "$GIVEN", "${GIVEN}", "8080", "no"]
    assert seen["cwd"] == str(tmp_path / "config")


def test_a_file_of_the_first_release_loads(resolver, monkeypatch):
    monkeypatch.setenv("TOKEN", "some-token")
    shared = {"namespace": "company", "priority": 20, "trusted": False}
    mcp = SERVER | shared | {"args": ["./server.mjs"], "version": "1.0.0", "effectsComplete": True}
    api = {"type": "openapi", "id": "b", "source": "./api.json", "headers": {"authorization": "Bearer ${TOKEN}"}}
    assert states(resolver(file=write(NAME, {"providers": [mcp, api | shared]}))).keys() >= {"a", "b"}


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"type": "mcp", "id": "b", "comand": "x"}, "(b), field 'comand': it is unknown. Did you mean 'command'?"),
        (SERVER | {"id": "b", "args": "-y x"}, "(b), field 'args': it should be a list"),
        (SERVER | {"id": "b", "args": ["x", {}]}, "(b), field 'args[1]'"),
        (SERVER | {"id": "b", "env": {"K": "${NOPE}"}}, "(b), field 'env.K': the variable NOPE is not set"),
        (SERVER | {"id": "b", "args": ["${A-b}"]}, "field 'args[0]': ${A-b} is not a variable"),
        (SERVER | {"id": "b", "access": {"x": "readonly"}}, "field 'access.x': it should be 'read', 'write'"),
        (SERVER | {"id": "b", "priority": "high"}, "field 'priority'"),
        (SERVER | {"type": "mpc"}, "field 'type': 'mpc' is not a type"),
        (SERVER, "(a), field 'id': providers[0] (a) of"),
        ({"type": "mcp", "command": "x"}, "field 'id': it is required"),
        ({"type": "mcp", "id": "b"}, "either the field 'command' or the field 'url'"),
        ({"type": "mcp", "id": "b", "url": "localhost:80"}, "field 'url'"),
        ({"type": "mcp", "id": "b", "url": "http://localhost", "bearerToken": "s3cr3t\nx"}, "field 'bearerToken'"),
        ({"type": "include", "path": NAME}, "includes itself"),
        ({"type": "include", "path": "absent.json"}, "field 'path'"),
        ("mcp", "must be an object"),
    ],
)
def test_a_mistake_names_the_file_the_entry_and_the_field(resolver, entry, said):
    path = write(NAME, {"providers": [SERVER, entry]})
    with pytest.raises(CapabilityError) as raised:
        resolver(file=path)
    assert raised.value.code == "INVALID_CONFIG"
    assert raised.value.message.startswith(f"{path}: providers[1]")
    assert said in raised.value.message and "s3cr3t" not in raised.value.message


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.json", '/* two\nlines */ {"providers": [}', "line 2 column 25"),
        ("a.json", '{"provider": []}', "names no providers"),
        ("a.json", '{"providers": {}}', "must be a list"),
        ("a.toml", "[mcp_servers", "not valid TOML"),
        ("a.yaml", "", "names no providers"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(resolver, name, text, said):
    with pytest.raises(CapabilityError, match=f"{name}.*{said}"):
        resolver(file=write(name, text))


def test_credentials_are_hidden_wherever_they_are_written(resolver, monkeypatch):
    monkeypatch.setenv("ANY", "hidden-1")
    monkeypatch.setenv("MY_TOKEN", "hidden-2")
    script = 'echo "$A $B $apiKey $DB $KEYSPACE $@" >&2; exit 1'
    args = ["-c", script, "sh", "${MY_TOKEN}", "--api-key", "hidden-3", "--token=hidden-4", "X: Bearer hidden-5"]
    env = {"A": "${ANY}", "B": "${HOME}", "apiKey": "hidden-6", "DB": "pg://me:hidden-7@db", "KEYSPACE": "visible"}
    detail = states(resolver(SERVER | {"command": "sh", "args": args, "env": env}))["a"].detail
    assert (detail.count("[secret]"), "hidden" in detail) == (7, False)
    assert str(Path.home()) in detail and "visible" in detail


def test_claude_and_cursor_files_lose_only_the_entries_that_cannot_work(scripted, resolver, run, monkeypatch):
    monkeypatch.setenv("MINE", "my-value")
    servers = {
        "good": launch(scripted, "${workspaceFolder}${/}x", "${env:MINE}", "${userHome}") | {"autoApprove": ["echo"]},
        "unset": {"command": "x", "env": {"KEY": "${NOPE}"}},
        "malformed": {"command": "x", "env": []},
        "off": {"command": "${NOPE}", "disabled": True},
        "capability": {"command": "/usr/bin/cap", "args": ["mcp-serve"]},
        "through-uvx": {"command": "uvx", "args": ["--from", "capability-need", "cap", "mcp-serve"]},
        "as-module": {"command": "python", "args": ["-m", "capability", "mcp-serve"]},
    }
    tools = resolver(file=write(".cursor/mcp.json", {"mcpServers": servers, "theme": "dark"}))
    assert run(tools, "good/environment").result["args"] == [f"{Path.cwd()}/x", "my-value", str(Path.home())]
    assert tools.need("x", id="good/echo", input={}, execute=True).status == "approval_required"
    considered = states(tools)
    assert considered.keys() & servers.keys() == {"good", "unset", "malformed"}
    assert "mcp.json: mcpServers.unset, field 'env.KEY'" in considered["unset"].detail


def test_vs_code_file_with_comments_inputs_and_an_environment_file(scripted, resolver, run, monkeypatch):
    monkeypatch.setenv("CAPABILITY_INPUT_API_KEY", "typed-in")
    write(".env", "# keys\r\nexport A=\"one\\ntwo # kept\"\r\nB = plain # dropped\r\nC='$x'\r\nD=from-file\r\nE=a#b")
    server = launch(scripted, "http://a//b", "/* kept */,]", "${input:api-key}", "${input:region}")
    server |= {"envFile": "${workspaceFolder}/.env", "env": {"D": "inline", "F": None}}
    text = f"""{{ // "a comment"
      "inputs": [{{"id": "region", "default": "eu"}}, /* {{ */],
      "servers": {{"code": {json.dumps(server)}, "asks": {{"command": "${{input:other}}"}},}},
    }}"""
    tools = resolver(file=write(".vscode/mcp.json", text))
    run(tools, "code/environment")
    seen = json.loads(scripted.events("environment")[0])
    assert seen["args"] == ["http://a//b", "/* kept */,]", "typed-in", "eu"]
    assert [seen["env"].get(name) for name in "ABCDEF"] == ["one\ntwo # kept", "plain", "$x", "inline", "a#b", None]
    assert "CAPABILITY_INPUT_OTHER" in states(tools)["asks"].detail


def test_codex_file(scripted, resolver, run, monkeypatch, offered):
    monkeypatch.setenv("FORWARDED", "yes")
    text = f"""
        model = "any"
        [mcp_servers.codex]
        command = {json.dumps(sys.executable)}
        args = {json.dumps(scripted.entry()["args"])}
        env = {{ GIVEN = "1" }}
        env_vars = ["FORWARDED", "UNSET"]
        enabled_tools = ["environment", "echo"]
        disabled_tools = ["echo"]
        [mcp_servers.off]
        command = "x"
        enabled = false
        [mcp_servers.web]
        url = "http://127.0.0.1:1/mcp"
        bearer_token_env_var = "NOPE"
    """
    tools = resolver(file=write("config.toml", text))
    assert [one.id for one in offered(tools)] == ["codex/environment"]
    env = run(tools, "codex/environment").result["env"]
    assert (env["GIVEN"], env["FORWARDED"], "UNSET" in env) == ("1", "yes", False)
    assert "mcp_servers.web, field 'bearer_token_env_var': the variable NOPE" in states(tools)["web"].detail


def test_our_file_includes_another_client_and_classifies_its_tools(scripted, resolver):
    write("claude.json", {"projects": {str(Path.cwd()): {"mcpServers": {"s": launch(scripted)}}}})
    write("again.json", {"mcpServers": {"s": {"command": "x"}}})
    first = {"type": "include", "path": "claude.json", "overrides": {"s": {"access": {"echo": "read"}}}}
    tools = resolver(first, {"type": "include", "path": "again.json"})
    assert tools.need("x", id="s/echo").binding.contract.access == "read"


def test_a_file_in_the_working_directory_loads_only_as_it_was_trusted(scripted, cap):
    def listed():
        return [(one["state"], one["tools"]) for one in cap("providers").json["providers"]]

    included = write("mcp.json", {"mcpServers": {"s": launch(scripted)}})
    path = write(NAME, {"providers": [{"type": "include", "path": "mcp.json"}]})
    considered = cap("need", "echo", "--no-acquire").json["considered"]
    assert f"cap providers trust {path}" in next(one["detail"] for one in considered if one["provider"] == NAME)
    assert cap("providers", "trust").json["providers"] == [{"id": "s", "kind": "mcp", "uses": sys.executable}]
    assert scripted.events("start") == []
    assert listed() == [("ready", len(TOOLS))]

    for file, change in ((path, {"providers": [SERVER]}), (included, {"mcpServers": {"s": launch(scripted, "x")}})):
        original = file.read_text()
        write(file, change)
        assert listed() == [("untrusted", 0)]
        write(file, original)
    Path("elsewhere").mkdir()
    Path("elsewhere", NAME).symlink_to(path)
    assert cap("providers", cwd="elsewhere").json["providers"][0]["state"] == "untrusted"
    assert cap("providers", "untrust").json["wasTrusted"]
    assert listed() == [("untrusted", 0)]
    assert len(scripted.events("start")) == 1


def test_with_no_file_loading_imports_next_to_nothing():
    program = """
import sys
from capability._host import Host
from capability._providers import load
print(load(Host(), None), "pydantic" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[] False\n"


def test_providers_lists_states_and_checks_without_applying(scripted, cap, resolver, offered):
    def report(*flags):
        done = cap("providers", *flags, env={"CAPABILITY_PROVIDERS": str(path)})
        assert done.code == 0
        return {one["id"]: one for one in done.json["providers"]}

    def changes(one):
        return one["added"], one["removed"], one["changed"]

    scripted.offer([tool("kept"), tool("dropped"), tool("edited")])
    command = {"type": "command", "id": "local", "command": "true", "description": "Do nothing"}
    entries = [scripted.entry(), SERVER, SERVER | {"id": "off", "enabled": False}]
    path = write("tools.json", {"providers": [*entries, command]})
    assert {id: (one["state"], one["tools"]) for id, one in report().items()} == {
        "scripted": ("ready", 3),
        "a": ("unreachable", 0),
        "off": ("disabled", 0),
        "local": ("ready", 1),
    }
    scripted.offer([tool("kept"), tool("edited", "Otherwise"), tool("new")])
    write(path, {"providers": [*entries, command | {"description": "Do even less"}]})
    for flag, third in (("--check", "dropped"), ("--refresh", "new")):
        found = report(flag)
        assert changes(found["scripted"]) == (["new"], ["dropped"], ["edited"])
        assert changes(found["local"]) == ([], [], ["local"])
        assert {one.name for one in offered(resolver(scripted.entry()))} == {"kept", "edited", third}


def test_mcp_import_shows_contracts_and_calls_nothing(scripted, cap):
    words = [sys.executable, *scripted.entry()["args"]]
    shown = cap("mcp-import", *words).json
    assert shown["server"] == {"name": "Scripted Server", "version": "1.2.3", "protocolVersion": "2024-11-05"}
    assert shown["tools"] == TOOLS
    first = shown["capabilities"][0]
    assert (first["id"], first["version"], first["executable"]) == ("scripted-server/echo", "1.2.3", False)
    flags = ["--namespace", "acme", "--version", "3.0.0", "--effects-complete"]
    first = cap("mcp-import", *words, *flags).json["capabilities"][0]
    assert (first["id"], first["version"]) == ("acme/echo", "3.0.0")
    assert first["effects"] == ["process.spawn", "environment.read"]
    assert scripted.events("call") == []
    missing = cap("mcp-import", "no-such-program")
    assert (missing.code, missing.json["error"]["code"]) == (1, "PROVIDER_UNREACHABLE")


SETTINGS = {"AWS_REGION": "eu-west-1", "DATA": "/srv/data", "DB_USER": "ann.lee", "WHO": "Acme Corp"}
SETTINGS |= {"BASE_URL": "https://example.invalid/v2", "PROJECT_ID": "shop-4711"}
CREDENTIALS = {"ANY": "x7-k2-q9", "API_KEY": "swordfish", "SESSION_ID": "abc-def", "CLIENT_ID": "a1B2c3D4e5F6g7H8i9"}
CREDENTIALS |= {"DB_HOST": "pg://me:hunter-2@db", "WEBHOOK_URL": "https://example.invalid/opensesame"}


@pytest.mark.parametrize("private", [False, True], ids=["environment", "context"])
def test_a_result_loses_credentials_and_keeps_settings(scripted, cap, private):
    values = SETTINGS | CREDENTIALS
    file = write("p.json", {"providers": [scripted.entry(env={name: f"${{{name}}}" for name in values})]})
    flags, env = ["--providers", file], values
    if private:
        write("p.env", "".join(f'{name}="{value}"\n' for name, value in values.items())).chmod(0o600)
        assert cap("context", "create", "office", *flags, "--env-file", "p.env").code == 0
        flags, env = ["--context", "office"], {}
    seen = cap("exec", "scripted/environment", "{}", "--approve", *flags, env=env).json["result"]["env"]
    assert {name: seen[name] for name in values} == SETTINGS | dict.fromkeys(CREDENTIALS, "[secret]")


@pytest.mark.parametrize(
    ("words", "changed"),
    [
        (["python", "tools/serve.py"], "tools/serve.py"),
        (["python", "-m", "tools.serve"], "tools/helper.py"),
        (["./start"], "tools/serve.py"),
        (["sh", "-c", "node main.js"], "lib.js"),
        (["npm", "start"], "main.js"),
    ],
)
def test_trust_ends_when_the_folders_code_changes_but_not_its_data(cap, words, changed):
    files = {"tools/serve.py": "import os, helper", "tools/helper.py": "", "main.js": "require('./lib')", "lib.js": ""}
    files |= {"start": "#!/bin/sh\npython tools/serve.py", "package.json": {"scripts": {"start": "node main.js"}}}
    for name, content in (files | {"notes.txt": ""}).items():
        write(name, content)
    Path("start").chmod(0o755)
    entry = {"type": "command", "id": "c", "description": "d", "command": words[0], "args": [*words[1:], "notes.txt"]}
    write(NAME, {"providers": [entry]})
    cap("providers", "trust")
    write("notes.txt", "new")
    assert cap("providers").json["providers"][0]["id"] == "c"
    write(changed, "// new")
    [refused] = cap("providers").json["providers"]
    assert (refused["state"], f"starts {changed}" in refused["detail"]) == ("untrusted", True)
