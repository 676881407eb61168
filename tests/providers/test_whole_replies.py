"""What an MCP tool sends reaches the caller whole, and a list of tools that changes or pages badly stays usable."""

import json
import time

import pytest
from support.http import Response, Server
from support.scripted_server import tool

PIXEL = {"type": "image", "mimeType": "image/png", "data": "AAEC"}
PIXEL_AS_DATA = PIXEL | {"data": {"$bytes": "AAEC"}}
LINK = {"type": "resource_link", "uri": "file:///a.txt", "name": "a"}


def text(words):
    return {"type": "text", "text": words}


def test_only_text_that_repeats_the_value_is_left_out_of_content(scripted, resolver, run):
    tools, value = resolver(scripted.entry()), {"state": "not done", "rows": ["a", {"b": 1}]}
    for sent, kept in [
        ([text(json.dumps(value, indent=1))], []),
        ([text("a"), text('{\n "b": 1\n}')], []),
        ([text("done")], [text("done")]),
        ([text(json.dumps(value)), text("2 of 90."), PIXEL, LINK], [text("2 of 90."), PIXEL_AS_DATA, LINK]),
    ]:
        done = run(tools, "scripted/reply", result={"structuredContent": value, "content": sent})
        assert (done.result, done.document().get("content", []), done.notes) == (value, kept, ())


def test_content_is_scrubbed_receipted_and_kept_for_a_key_and_a_batch(scripted, resolver):
    tools = resolver(scripted.entry(env={"API_KEY": "s3cr3t-value"}))
    given = {"result": {"structuredContent": {}, "content": [text("key s3cr3t-value"), PIXEL]}}
    terms = {"id": "scripted/reply", "input": given, "execute": True, "approved": True, "idempotency_key": "k"}
    first, again = tools.need("x", **terms), tools.need("x", **terms)
    [item] = first.ability.map([given])
    assert first.content == again.content == item.content == (text("key [secret]"), PIXEL_AS_DATA)
    assert first.receipt.metadata["contentHash"] and len(scripted.events("call")) == 2


def test_what_out_does_not_take_is_content(scripted, resolver, tmp_path):
    reply = {"result": {"content": [text("Cropped"), PIXEL], "structuredContent": {"width": 1}}}
    terms = {"id": "scripted/reply", "input": reply, "execute": True, "approved": True}
    done = resolver(scripted.entry()).need("x", out=tmp_path / "a.png", **terms)
    assert done.content == (text('{"width":1}'), text("Cropped"))


def test_an_error_keeps_its_details(scripted, resolver, run):
    tools, long = resolver(scripted.entry()), text("x" * 3000 + " the cause")
    reply = {"isError": True, "content": [long, PIXEL], "structuredContent": {"retry": 3}}
    failed = run(tools, "scripted/reply", result=reply)
    assert (failed.error.details, failed.content) == ({"body": {"retry": 3}}, (long, PIXEL_AS_DATA))
    failed = run(tools, "scripted/reply", error={"code": -32602, "message": "Bad", "data": ["date is wrong"]})
    assert failed.error.details == {"rpcCode": -32602, "body": ["date is wrong"]}


def test_half_an_emoji_costs_only_itself(scripted, resolver, run):
    scripted.offer([tool("raw", "Cut \ud83d")])
    sent = json.dumps({"structuredContent": {"a": "😀\ud83d", "b": "\ude00 \\ud83d"}})
    assert run(resolver(scripted.entry()), "scripted/raw", result=sent).result == {"a": "😀�", "b": "� \\ud83d"}


def page(name, cursor=None, **more):
    return {"result": {"tools": [tool(name)] if name else None, "nextCursor": cursor, **more}}


@pytest.mark.parametrize(
    "pages",
    [
        {"first": page("a", ""), "": page("b")},
        {"first": page("a", "x"), "x": page("b", "")},
        {"first": page("a", "x"), "x": page("b", "x")},
        {"first": page("a", 2), "2": page(None, "3"), "3": page("b")},
        {"first": page("a", "x"), "x": page("b", "y"), "y": {"error": {"code": -32602, "message": "Bad cursor"}}},
    ],
    ids=["empty cursor", "empty for the end", "repeated cursor", "a number and an empty page", "refused page"],
)
def test_a_list_that_pages_badly_is_read(scripted, resolver, offered, pages):
    scripted.page(pages)
    found = offered(resolver(scripted.entry()))
    assert sorted(one.name for one in found) == ["a", "b"]
    assert any("Bad cursor" in notice for notice in found[0].notices) == ("y" in pages)


def test_an_announced_change_is_seen_and_holds_for_that_session_alone(scripted, resolver, run, offered):
    scripted.offer([tool("announce")])
    tools = resolver(scripted.entry())
    run(tools, "scripted/announce")
    scripted.offer([tool("announce"), tool("orders")])
    run(tools, "scripted/announce")
    scripted.offer([tool("orders"), tool("refunds")])  # unannounced, and found when it is asked for
    assert run(tools, "scripted/refunds").status == "executed"
    scripted.offer([tool("announce")])
    assert [one.name for one in offered(resolver(scripted.entry()))] == ["announce"]
    assert sorted(one.name for one in offered(tools)) == ["orders", "refunds"]


def test_a_change_that_a_call_announces_is_seen_by_the_next_need(scripted, resolver, run, offered):
    scripted.offer([tool("announce")])
    tools = resolver(scripted.entry())
    run(tools, "scripted/announce")
    scripted.offer([tool("orders")])
    assert [one.name for one in offered(tools)] == ["orders"]


def test_a_list_lasts_as_long_as_the_server_says(scripted, resolver, offered, monkeypatch):
    scripted.page({"first": page("a", ttlMs=60_000)})
    tools = resolver(scripted.entry())
    offered(tools)
    scripted.page({"first": page("b")})
    assert [one.name for one in offered(tools)] == ["a"]
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert [one.name for one in offered(tools)] == ["b"]


def test_a_server_gets_the_home_folder_and_the_proxy_but_shows_no_password(scripted, resolver, run, monkeypatch):
    monkeypatch.setenv("HOME", home := str(scripted.folder))
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", "/etc/company.pem")
    entry = scripted.entry(env={"DATA": "~/data"})
    entry["args"] += ["~", "--db=~/a.db", "$HOME/b", "a~/b"]
    with Server(Response(status=502)) as proxy:
        monkeypatch.setenv("https_proxy", f"http://me:pr0xy-pass@127.0.0.1:{proxy.port}")
        seen = run(resolver(entry), "scripted/environment").result
    assert seen["args"] == [home, f"--db={home}/a.db", f"{home}/b", "a~/b"]
    assert (seen["env"]["DATA"], seen["env"]["NODE_EXTRA_CA_CERTS"]) == (f"{home}/data", "/etc/company.pem")
    assert "pr0xy" not in json.dumps(seen) and "pr0xy-pass" in scripted.events("environment")[0]


def test_another_clients_entries_mean_what_they_mean_there(scripted, resolver, run, tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    words = [(entry := scripted.entry())["command"], *entry["args"]]
    servers = {
        "line": {"command": " ".join(words)},
        "windows": {"command": "cmd", "args": ["/c", *words]},
        "confined": entry | {"sandboxEnabled": True},
        "off": entry,
    }
    (file := tmp_path / ".claude.json").write_text(
        json.dumps({"projects": {str(project): {"mcpServers": servers, "disabledMcpServers": ["off"]}}})
    )
    tools = resolver(file=file)
    assert [run(tools, f"{id}/environment").result["cwd"] for id in ("line", "windows")] == [str(project)] * 2
    assert {one.source for one in tools.search("echo", limit=100) if one.kind == "mcp"} == {"line", "windows"}
