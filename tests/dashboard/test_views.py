"""What each view is told."""

import json
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.scripted_server import eventually

from capability import Resolver
from capability._model.callers import account
from capability._store.database import Database
from capability._workflows.risk import Reach, of

OPAQUE, STDIO = "custom:external.opaque-effects", ("process.spawn", "environment.read")
SANDBOXED, READ = Reach((OPAQUE,), contained=True), Reach(STDIO, "read")


@pytest.fixture
def service(tmp_path, monkeypatch):
    """The provider `crm`: a described HTTP service, which lists the method and the credential of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append((self.command, self.headers["Authorization"]))
            self.send_response(200 if self.command == "GET" else 404)
            self.end_headers()

        do_HEAD = do_GET

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.stop = [], lambda: (server.shutdown(), server.server_close())
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    paths = {"/notes": {method: {"operationId": method, "responses": {}} for method in ("get", "post", "delete")}}
    (described := tmp_path / "crm.json").write_text(json.dumps({"openapi": "3.1.0", "info": {}, "paths": paths}))
    crm = {"type": "openapi", "id": "crm", "source": str(described), "auth": {"type": "bearer", "token": "crm-token"}}
    crm["baseUrl"] = f"http://127.0.0.1:{server.server_port}"
    (providers := tmp_path / "providers.json").write_text(json.dumps({"providers": [crm]}))
    monkeypatch.setenv("CAPABILITY_PROVIDERS", str(providers))
    yield server
    server.stop()


def slugify(resolver, intent, **more):
    return resolver.need(intent, id="text/slugify", input={"text": "a"}, execute=True, **more)


def test_runs_are_filtered_searched_and_paged_without_loss(read):
    with Resolver(acquire=False) as resolver:
        slugify(resolver, 'Счёт "Über" 100% [a*]', caller="billing-agent", labels={"customer": 42})
        list(resolver.need("slug", id="text/slugify").ability.map({"text": "a"} for _ in range(120)))
    pages = [read("runs")]
    while pages[-1]["older"]:
        pages.append(read("runs", before=pages[-1]["older"]))
    assert [row["sequence"] for page in pages for row in page["rows"]] == list(range(121, 0, -1))
    searches = "счЁт", '"über"', "[a*] 100%", "BILLING", "customer"
    for query in (*({"search": words} for words in searches), {"caller": "billing-agent"}, {"label": "customer=42"}):
        assert [row["sequence"] for row in read("runs", **query)["rows"]] == [1], query
    for query in ({"search": "s_ug"}, {"search": "signature"}, {"status": "failed"}, {"label": "customer=4"}):
        assert read("runs", **query)["rows"] == [], query


def test_no_view_sorts_or_walks_the_receipts_without_an_index(read, home, monkeypatch):
    with Resolver(acquire=False) as resolver:
        id = slugify(resolver, "slug").receipt.receipt_id
    asked, rows = [], Database.rows
    monkeypatch.setattr(Database, "rows", lambda self, *query: asked.append(query) or rows(self, *query))

    def plans(path, **query):
        asked.clear()
        read(path, **query)
        with closing(sqlite3.connect(home / "store.sqlite3")) as store:
            of_receipts = [(text, given) for text, *given in asked if "FROM receipts" in text]
            return [row[3] for text, given in of_receipts for row in store.execute(f"EXPLAIN QUERY PLAN {text}", given)]

    for query in ({"status": "failed"}, {"caller": "a"}, {"label": "a=b"}, {"since": "2020", "search": "x"}):
        assert ["receipts_for_audits" in plan for plan in plans("runs", **query)] == [True]
    found = [*plans("overview"), *plans("runs", before=9), *plans("runs", search="x"), *plans(f"runs/{id}")]
    assert found and all(plan.startswith("SEARCH receipts") for plan in found), found


def test_a_call_shows_while_it_runs_and_after_it_was_cut_off(office, read, tmp_path):
    header = '# /// script\n# [tool.capability]\n# tools = ["office/send_email", "office/hold"]\n# ///\n'
    body = 'from capability.script import call\ncall("office/send_email", {"to": "a"})\ncall("office/hold", {})'
    (script := tmp_path / "job.py").write_text(header + body)
    flags = ["--script", script, "--context", "office", "--approve"]
    with subprocess.Popen([sys.executable, "-m", "capability", "need", "a long job", *flags]) as job:
        try:
            eventually(lambda: "hold" in office.events("call"))
            running = read("runs", status="running")["rows"]
            assert [row["status"] for row in read("overview")["runs"]] == ["running", "running"]
            steps = read(f"runs/{running[1]['id']}")["steps"]["rows"]
            assert [step["call"] for step in steps] == ["office/send_email", "office/hold"]
        finally:
            job.kill()
    cut_off = [(row["id"], "uncertain") for row in running]
    for rows in (read("runs")["rows"], read("runs", status="uncertain")["rows"], read("overview")["wrong"]):
        assert [(row["id"], row["status"]) for row in rows] == cut_off
    assert [(one["sent"], one["uncertain"]) for one in read("pulse")["stopped"]] == [(1, 1)]


def test_a_script_that_reaches_nothing_shows_while_it_runs_too(read):
    with Resolver(acquire=False) as resolver, ThreadPoolExecutor() as pool:
        ended = pool.submit(resolver.need, "nap", script="import time; time.sleep(1)", execute=True, approved=True)
        eventually(lambda: [row["status"] for row in read("runs")["rows"]] == ["running"])
        ended.result()
    assert [row["status"] for row in read("runs")["rows"]] == ["succeeded"]


def test_a_run_names_the_hosts_that_it_contacted(service, read):
    host = f"localhost:{service.server_port}"
    script = f'# /// script\n# [tool.capability]\n# hosts = ["{host}"]\n# ///\nimport socket\n'
    script += f'socket.create_connection(("localhost", {service.server_port})).close()'
    with Resolver(acquire=False) as resolver:
        request = resolver.need("call home", script=script, execute=True).approval
        assert f"can send anything to {host}" in read(f"approvals/{request.id}")["risk"]["headline"]
        resolver.need("call home", script=script, execute=True, approved=True)
    [row] = read("runs", search=host)["rows"]
    assert read(f"runs/{row['id']}")["isolation"]["contacted"] == [host]


@pytest.mark.parametrize("noticed_by", ["a call", "a check"])
def test_a_dead_service_is_down_with_its_cause_and_when_it_was_last_seen(service, read, noticed_by):
    def crm():
        eventually(lambda: not read("pulse")["providers"]["running"])
        return next(row for row in read("pulse")["providers"]["rows"] if row["id"] == "crm")

    with Resolver(acquire=False) as resolver:
        if noticed_by == "a call":
            assert (crm()["state"], service.asked) == ("ready", [("HEAD", None)])
            service.stop()
        resolver.need("read the notes", id="crm/get", execute=True, approved=True)
        service.stop()
    down = crm()
    assert (down["state"], "Connection refused" in down["detail"], bool(down["lastSeen"])) == ("down", True, True)


def test_a_request_names_its_tool_and_who_asks(service, read):
    with Resolver(acquire=False) as resolver:
        shown = read(f"approvals/{resolver.need('add', id='crm/post', execute=True).approval.id}")

    assert shown["runs"][0]["name"].startswith("crm/post (openapi:POST ")
    assert dict(shown["lines"])["caller"] == shown["caller"] == account()


def test_a_headline_follows_the_call_and_not_the_words_of_the_caller(service, read):
    def headline(**call):
        request = resolver.need("just read something", execute=True, **call).approval
        return read(f"approvals/{request.id}")["risk"]["headline"]

    with Resolver(acquire=False) as resolver:
        assert headline(id="crm/get") == "Is classified as a read, which changes nothing."
        assert headline(id="crm/post") == "Can change data in an outside service."
        assert headline(id="crm/delete") == "Can delete or overwrite data."
        assert headline(script="1") == "Runs in a sandbox with no network."
        assert headline(script="1", out="one.txt").startswith("Writes files on this machine.")
        assert headline(id="text/slugify", input={"text": "a"}, out="a.txt") == "Writes files on this machine."


@pytest.mark.parametrize(
    ("parts", "level", "said"),
    [
        ([SANDBOXED, Reach((*STDIO, OPAQUE))], "unknown", "Its effects are unknown"),
        ([READ, Reach(("email.send",))], "changes", "Sends email."),
        ([Reach((OPAQUE, "custom:mcp.destructive"))], "destructive", "overwrite data. Its effects are unknown"),
        ([Reach(("network.connect",))], "unknown", "what it changes there is unknown"),
        ([Reach(("custom:bank.pay",), "read")], "unknown", "custom:bank.pay"),
        ([Reach(("filesystem.write",), "read")], "changes", "Writes files"),
    ],
)
def test_a_headline_never_reassures_about_a_part_of_the_call(parts, level, said):
    risk = of(parts)
    assert (risk.level, said in risk.headline) == (level, True)
    assert "sandbox" not in risk.headline and "changes nothing" not in risk.headline


def test_gaps_come_by_frequency_however_they_were_worded_and_met_ones_last(read, cap):
    intents = ["gcd"] * 5 + ["Fly to the moon!", "fly to the moon"] + [f"refund order #{n}" for n in (7, 18, 209)]
    with Resolver(acquire=False) as resolver:
        for intent in (*intents, "bake by ISO 1", "bake by ISO 2"):
            resolver.need(intent)
    with Resolver() as resolver:
        resolver.need("gcd", packages=["python:math"], call="math.gcd(a, b)", input=[4, 6], execute=True, approved=True)
    rows = read("gaps")["rows"]
    assert [(row["intent"][:4], row["count"], bool(row["met"])) for row in rows] == [
        *[("refu", 3, False), ("fly ", 2, False), ("bake", 1, False), ("bake", 1, False)],
        ("gcd", 5, True),
    ]
    assert [row["id"] for row in rows] == [gap["id"] for gap in cap("gaps").json["gaps"]]
    assert cap(*read("gap", id=rows[0]["id"])["command"].split()[1:]).code == 0
    met = read("tool", id=rows[-1]["met"])
    assert met["call"] == read("tools")["remembered"][0]["call"] == "math.gcd(a, b)"
    assert met["command"] == f"cap exec {rows[-1]['met']} '[0,0]'"


def test_a_search_follows_the_context_and_its_changes(office, read, cap):
    def found(context):
        results = read("tools", q="send an email", context=context)["results"]
        return "office/send_email" in [card["id"] for card in results]

    assert (found("office"), found("default")) == (True, False)
    cap("context", "disable", "office/send_email", "--context", "office")
    assert not found("office")
