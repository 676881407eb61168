"""A shop as an MCP server on stdio, written by hand so that it starts at once. Each write is appended to LEDGER.

A reminder fails if the file LEDGER.refuses names its order, and kills the server if LEDGER.dies does.
"""

import json
import os
import sys
import time
from pathlib import Path

LEDGER = Path(os.environ["LEDGER"])


def schema(required=(), **kinds):
    return {"type": "object", "properties": {k: {"type": v} for k, v in kinds.items()}, "required": list(required)}


ORDER = schema(["id", "buyer", "paid"], id="integer", buyer="string", paid="boolean")
TOOLS = {
    "list_orders": ("List the orders.", schema(), {"properties": {"orders": {"type": "array", "items": ORDER}}}),
    "echo": ("Give the arguments back, after `sleep` seconds.", schema(sleep="number"), None),
    "first_page": ("List the first orders.", schema(), None),
    "send_reminder": ("Remind a buyer to pay.", schema(["order"], order="integer", text="string"), None),
}


def names(suffix, order):
    path = LEDGER.with_suffix(suffix)
    return path.exists() and str(order) in path.read_text().split()


def call(name, given):
    if name == "list_orders":
        orders = [{"id": n, "buyer": f"buyer{n}@example.com", "paid": n % 100 != 0} for n in range(1, 2001)]
        return {"structuredContent": {"orders": orders}, "content": []}
    if name == "echo":
        time.sleep(given.get("sleep", 0))
        return {"structuredContent": given, "content": [{"type": "text", "text": "Prices exclude tax."}]}
    if name == "first_page":
        return {"structuredContent": {"orders": [1]}, "content": [], "nextCursor": "2"}
    if names(".refuses", given["order"]):
        return {"isError": True, "content": [{"type": "text", "text": "the mailbox is full"}]}
    with LEDGER.open("a") as ledger:
        ledger.write(json.dumps(given) + "\n")
    if names(".dies", given["order"]):
        os._exit(1)
    time.sleep(float(os.environ.get("DELAY", 0)))
    return {"structuredContent": {"sent": given["order"]}, "content": []}


def answer(method, params):
    if method == "initialize":
        about = {"name": "shop", "version": "1.0.0"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        tools = [
            {"name": name, "description": about, "inputSchema": takes}
            | ({"outputSchema": {"type": "object", **returns}} if returns else {})
            for name, (about, takes, returns) in TOOLS.items()
        ]
        return {"tools": tools}
    return call(params["name"], params.get("arguments", {})) if method == "tools/call" else {}


for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        result = answer(message["method"], message.get("params", {}))
        try:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
        except BrokenPipeError:
            os._exit(0)
