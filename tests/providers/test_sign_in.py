"""Signing in to an MCP server with OAuth."""

import json
import shlex
import threading
import time
import webbrowser
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from click.testing import CliRunner
from support.http import Response, Server
from support.oauth_server import Protected

from capability._cli.contexts import context
from capability._cli.sign_in import login, logout
from capability._system.settings import Settings


@pytest.fixture
def notes():
    with Server() as server, Server() as issuer:
        yield Protected(server, issuer)


@pytest.fixture
def file(notes, tmp_path):
    return write(tmp_path / "tools.json", url=notes.url)


@pytest.fixture(autouse=True)
def opened(monkeypatch):
    """The addresses that a browser was opened at. Its user agrees to whatever is asked."""
    addresses = []
    monkeypatch.setattr(webbrowser, "open", lambda address: (addresses.append(address), visit(address)))
    return addresses


def visit(address):
    httpx.get(address, follow_redirects=True, trust_env=False)


def write(path, **fields):
    path.write_text(json.dumps({"providers": [{"type": "mcp", "id": "notes", **fields}]}))
    return path


def command(which, *args):
    done = CliRunner().invoke(which, list(map(str, args)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def sign_in(file, *args):
    command(login, "notes", "--providers", file, *args)


def test_a_need_names_the_command_and_works_once_the_person_has_run_it(notes, file, resolver, run, opened):
    tools = resolver(file=file)
    told = tools.need("greet", input={}, execute=True, approved=True)
    assert (told.status, opened, notes.issuer.requests) == ("unresolved", [], [])
    words = shlex.split(told.next.split("`")[1])
    assert words == ["cap", "login", "notes", "--providers", str(file)]
    command(login, *words[2:])
    assert run(tools, "notes/greet").result == "hello"

    assert json.loads(command(logout, *words[2:], "--json").stdout)["revoked"]
    assert not notes.refresh
    assert not list(Settings.from_environment().sign_ins.iterdir())
    assert "cap login notes" in tools.need("greet", input={}, execute=True, approved=True).next


def test_without_a_browser_the_address_is_printed(notes, file, resolver, run, opened, monkeypatch):
    def echo(text, **_):
        if "http" in str(text):
            threading.Thread(target=visit, args=(text.split()[-1],)).start()

    monkeypatch.setattr("click.echo", echo)
    sign_in(file, "--no-browser")
    assert (run(resolver(file=file), "notes/greet").result, opened) == ("hello", [])


def test_tokens_are_private_and_secret(notes, file, resolver, run):
    sign_in(file)
    done = run(resolver(file=file, keep_values=True), "notes/leak")
    assert done.result.startswith("you sent ")
    assert not any(token in json.dumps(done.document()) for token in notes.issued)
    settings = Settings.from_environment()
    files = [one for folder in (settings.home, settings.cache / "mcp") for one in folder.rglob("*") if one.is_file()]
    holders = [one for one in files if any(token.encode() in one.read_bytes() for token in notes.issued)]
    assert [(one.parent.parent, one.stat().st_mode & 0o777) for one in holders] == [(settings.sign_ins, 0o600)]


def test_a_token_goes_to_no_other_address_or_origin(notes, file, resolver, run, tmp_path):
    sign_in(file)
    with Server(Response(status=401)) as other:
        resolver(file=write(tmp_path / "moved.json", url=f"{other.url}/mcp")).need("greet")
        notes.server.routes["/mcp"] = Response(status=307, headers={"location": f"{other.url}/mcp"})
        assert resolver(file=file).need("greet").status == "unresolved"
        assert other.requests
        assert not any("authorization" in request.headers for request in other.requests)


def test_a_sign_in_belongs_to_one_context_and_ends_with_it(notes, file, resolver, run):
    command(context, "create", "work", "--providers", file)
    command(login, "notes", "--context", "work")
    assert run(resolver(file=file, context="work"), "notes/greet").result == "hello"
    assert "cap login" in resolver(file=file).need("greet").next
    command(context, "remove", "work")
    command(context, "create", "work", "--providers", file)
    assert "--context work`" in resolver(file=file, context="work").need("greet").next


def test_an_expired_token_is_renewed_until_the_grant_ends(notes, file, resolver, run, opened):
    notes.lifetime = 1
    sign_in(file)
    notes.lifetime = 3600
    time.sleep(1.1)
    tools = resolver(file=file)
    assert (run(tools, "notes/greet").result, notes.refreshes) == ("hello", 1)
    notes.access.clear()
    assert (run(tools, "notes/greet").result, notes.refreshes, len(notes.calls)) == ("hello", 2, 2)
    notes.end_grants()
    ended = run(tools, "notes/greet")
    assert (ended.error.code, len(opened)) == ("SIGN_IN_REQUIRED", 1)
    assert "cap login notes" in ended.error.message


def test_a_write_that_breaks_off_after_a_renewal_is_uncertain(notes, file, resolver, run):
    sign_in(file)
    serve, answers = notes.server.routes["/mcp"], [Response(status=401), None]
    notes.server.routes["/mcp"] = lambda request: answers.pop(0) if b"tools/call" in request.body else serve(request)
    assert (run(resolver(file=file), "notes/greet").error.code, answers) == ("UNCERTAIN", [])


def test_two_processes_renew_a_rotating_token_once(notes, file, cap):
    sign_in(file)
    serve, both, first = notes.server.routes["/mcp"], threading.Barrier(2, timeout=25), notes.issued[0]

    def refuse_both_at_once(request):
        if first in request.headers.get("authorization", ""):
            both.wait()
        return serve(request)

    notes.access.clear()
    notes.server.routes["/mcp"], notes.delay = refuse_both_at_once, 0.5
    with ThreadPoolExecutor() as pool:
        asked = list(pool.map(lambda _: cap("providers", "--providers", file, "--json"), range(2)))
    assert [json.loads(one.stdout)["providers"][0]["state"] for one in asked] == ["ready", "ready"]
    assert (notes.refreshes, len(notes.refresh)) == (1, 1)


def test_a_tool_that_needs_another_scope_names_it(notes, file, resolver, run):
    sign_in(file)
    tools = resolver(file=file)
    refused = run(tools, "notes/erase").error
    assert refused.code == "SIGN_IN_REQUIRED"
    command(login, *shlex.split(refused.message.split("`")[1])[2:])
    assert (run(tools, "notes/erase").result, notes.calls) == ("hello", ["erase"])


def test_a_configured_client_serves_where_none_can_register(notes, file, resolver, run):
    notes.registers = False
    with pytest.raises(Exception, match="clientId"):
        sign_in(file)
    notes.clients["ours"] = {"redirect_uris": ["http://127.0.0.1/back"], "secret": "the-client-secret"}
    client = {"clientId": "ours", "clientSecret": "the-client-secret", "redirectUri": "http://127.0.0.1:0/back"}
    sign_in(write(file, url=notes.url, oauth=client | {"issuer": notes.issuer.url}))
    notes.access.clear()
    assert run(resolver(file=file), "notes/greet").result == "hello"


def test_a_declined_sign_in_says_so(notes, file, resolver):
    notes.consents = False
    with pytest.raises(Exception, match="Signing in to notes failed"):
        sign_in(file)
    assert "cap login" in resolver(file=file).need("greet").next
