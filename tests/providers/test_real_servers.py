"""The reference servers, and the SDK's own server over HTTP in both protocol eras."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import support
from support.http import Response, Server
from support.node_modules import server_script

from capability._model import json_values

BILLING = str(Path(next(iter(support.__path__))) / "billing_server.py")
TIME = {"type": "mcp", "id": "time", "command": sys.executable, "args": ["-m", "mcp_server_time"]}


def node(node_modules, name, *args):
    return {"type": "mcp", "id": name, "command": "node", "args": [server_script(node_modules, name), *args]}


def meet(tools, intent, **input):
    return tools.need(intent, input=input, execute=True, approved=True)


def state(resolution):
    return next(entry for entry in resolution.considered if entry.provider == "billing")


class Billing:
    """The port stays ours while the server behind it is replaced."""

    def __init__(self, ledger):
        self.ledger, self.process = ledger, None
        self.socket = socket.create_server(("127.0.0.1", 0))

    def start(self, transport="http"):
        self.stop()
        command = [sys.executable, "-P", BILLING, str(self.socket.fileno()), transport]
        self.process = subprocess.Popen(command, pass_fds=[self.socket.fileno()], env={"LEDGER": str(self.ledger)})

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def entry(self, path="/mcp", **fields):
        url = f"http://127.0.0.1:{self.socket.getsockname()[1]}{path}"
        signed_in = {"bearerToken": "right-token", "headers": {"X-Tenant": "acme"}}
        return {"type": "mcp", "id": "billing", "url": url, **signed_in, **fields}


@pytest.fixture
def billing(tmp_path):
    server = Billing(tmp_path / "ledger")
    yield server
    server.stop()
    server.socket.close()


def test_server_everything_returns_every_kind_of_content(node_modules, resolver, run):
    tools = resolver(node(node_modules, "everything"))
    added = meet(tools, "sum of two numbers", a=2, b=40)
    assert (added.call, added.result) == ("everything/get-sum", "The sum of 2 and 40 is 42.")
    image = run(tools, "everything/get-tiny-image").result[1]
    assert (image["mimeType"], json_values.as_bytes(image["data"])[:4]) == ("image/png", b"\x89PNG")
    weather = run(tools, "everything/get-structured-content", location="Chicago")
    assert (weather.result.keys(), weather.notes) == ({"temperature", "conditions", "humidity"}, ())
    assert run(tools, "everything/get-resource-links", count=1).result[1]["type"] == "resource_link"
    blob = run(tools, "everything/get-resource-reference", resourceType="Blob", resourceId=2).result[1]["blob"]
    assert json_values.as_bytes(blob).startswith(b"Resource 2")

    heard = []
    slow = {"id": "everything/trigger-long-running-operation", "input": {"duration": 0.8, "steps": 2}}
    tools.need("x", **slow, execute=True, approved=True, progress=heard.append)
    assert "trigger-long-running-operation: 1 of 2" in heard


def test_needs_end_at_the_right_tool_among_filesystem_time_and_billing(node_modules, resolver, run, tmp_path):
    note = tmp_path / "note.txt"
    billing = {"type": "mcp", "id": "billing", "command": sys.executable, "args": ["-P", BILLING], "priority": 30}
    tools = resolver(node(node_modules, "filesystem", str(tmp_path)) | {"priority": 1}, TIME, billing)

    assert run(tools, "filesystem/write_file", path=str(note), content="héllo").status == "executed"
    assert run(tools, "filesystem/read_text_file", path=str(note)).result == {"content": "héllo"}
    assert "ENOENT" in run(tools, "filesystem/read_text_file", path=str(tmp_path / "absent")).error.message

    now = meet(tools, "get current time", timezone="Asia/Tokyo")
    assert (now.call, now.result["timezone"]) == ("time/get_current_time", "Asia/Tokyo")
    invoice = meet(tools, "get an invoice", id="inv_7")
    assert (invoice.call, invoice.result) == ("billing/get_invoice", {"id": "inv_7", "total": 42})
    delete = meet(tools, "delete a file", path=str(note))
    assert delete.status in ("unresolved", "ambiguous")
    assert (delete.receipt, note.read_text()) == (None, "héllo")


@pytest.mark.parametrize(("protocol", "era"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_an_http_server_killed_mid_write_fails_once_and_then_works(billing, resolver, run, protocol, era):
    billing.start()
    tools = resolver(billing.entry(protocol=protocol))
    long = run(tools, "billing/get_invoice", id="long")
    assert (len(long.result["lines"]), long.receipt.metadata["protocolVersion"]) == (3_000_000, era)
    assert "network.connect" in long.receipt.effects and "process.spawn" not in long.receipt.effects

    failed = run(tools, "billing/create_invoice", customer="fatal", total=1)
    assert (failed.status, failed.receipt.status) == ("failed", "failed")
    billing.start()
    done = run(tools, "billing/create_invoice", customer="Ada", total=1)
    assert done.result == {"id": "inv_1"}
    assert billing.ledger.read_text().split() == ["fatal", "Ada"]
    assert "right-token" not in json.dumps([failed.document(), done.document()])

    refused = resolver(billing.entry(protocol=protocol, bearerToken="wrong-token")).need("get an invoice")
    assert "HTTP 401" in state(refused).detail


def test_the_older_sse_transport_works(billing, resolver, run):
    billing.start("sse")
    assert run(resolver(billing.entry("/sse")), "billing/get_invoice", id="a").result == {"id": "a", "total": 42}


def test_a_closed_port_is_unreachable(billing, resolver):
    entry = billing.entry()
    billing.socket.close()
    assert state(resolver(entry).need("get an invoice")).state == "unreachable"


def test_credentials_do_not_follow_a_redirect_elsewhere(billing, resolver):
    with Server() as elsewhere:
        moved = Response(status=307, headers={"Location": f"http://127.0.0.1:{elsewhere.port}/mcp"})
        with Server(moved) as first:
            answer = resolver(billing.entry(url=f"http://127.0.0.1:{first.port}/mcp")).need("get an invoice")
    assert "not followed" in state(answer).detail
    assert elsewhere.requests == []
