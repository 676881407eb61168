"""A provider that can't be reached is left alone for a while."""

import json
import time

import pytest
from support.http import Response, Server

from capability._options import Options
from capability._workflows.providers import survey


@pytest.fixture
def later(monkeypatch):
    now = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: now() + seconds)


@pytest.fixture
def api(tmp_path):
    """A service whose description is on disk, and its entry."""
    with Server(Response({"ok": True})) as server:
        paths = {"/stock": {"get": {"operationId": "stock", "responses": {"200": {"description": "The stock"}}}}}
        file = tmp_path / "shop.json"
        file.write_text(json.dumps({"openapi": "3.1.0", "info": {"title": "Shop", "version": "1"}, "paths": paths}))
        yield server, {"type": "openapi", "id": "shop", "source": str(file), "baseUrl": server.url}


def state(resolution, provider):
    return next(entry for entry in resolution.considered if entry.provider == provider)


def health(entry, mode="list"):
    return survey(Options(providers={"providers": [entry]}), mode)[0]


def test_a_service_that_drops_calls_rests_and_is_tried_again(api, resolver, run, later):
    server, entry = api
    tools = resolver(entry)
    assert run(tools, "shop/stock").result == {"ok": True}
    server.default = None
    for _ in range(3):
        assert "It is down" not in run(tools, "shop/stock").error.message
    sent = len(server.requests)
    skipped = run(resolver(entry), "shop/stock")
    assert (skipped.error.code, state(skipped, "shop").state, len(server.requests)) == (
        "UNREACHABLE",
        "unreachable",
        sent,
    )
    report = health(entry)
    assert report.state == "down"
    for words in ("broke before its reply", "last seen at 20", "tried again in"):
        assert words in report.detail
        assert words in state(skipped, "shop").detail

    later(16)
    assert "It is down" not in run(tools, "shop/stock").error.message
    server.default = Response({"ok": True})
    later(32)
    assert "It is down" in run(tools, "shop/stock").error.message
    assert health(entry, "refresh").state == "ready"
    assert run(tools, "shop/stock").result == {"ok": True}


def test_errors_of_a_tool_start_no_rest(api, resolver, run):
    server, entry = api
    tools, server.default = resolver(entry), Response({"error": "no stock"}, 500)
    assert {run(tools, "shop/stock").error.code for _ in range(4)} == {"EXECUTION_FAILED"}
    assert health(entry).state == "ready"


def test_a_server_that_keeps_crashing_is_not_started_while_others_work(api, scripted, resolver, run, later):
    scripted.behave("crash")
    tools = resolver(api[1], scripted.entry(protocol="legacy"))
    for _ in range(3):
        tools.search("echo")
    starts = len(scripted.events("start"))
    scripted.behave("")
    done = tools.need("stock", input={}, execute=True, approved=True)
    assert (done.result, len(scripted.events("start"))) == ({"ok": True}, starts)
    assert "It is down" in state(done, "scripted").detail
    later(16)
    assert run(tools, "scripted/echo", a=1).result == {"a": 1}
