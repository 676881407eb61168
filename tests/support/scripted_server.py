"""A handshake-era MCP server over stdio that can misbehave in the ways that real ones do.

It lists the tools in FOLDER/tools.json, two a page, and appends what happens to FOLDER/events.
Tests describe it with `Scripted`.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path


def tool(name, description="", **fields):
    return {"name": name, "description": description or name, "inputSchema": {"type": "object"}, **fields}


TOOLS = [tool(name) for name in ("echo", "reply", "environment", "hold", "release", "die", "wedge", "spawn", "flood")]


class Scripted:
    def __init__(self, folder, tools=TOOLS):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.offer(tools)

    def offer(self, tools):
        (self.folder / "tools.json").write_text(json.dumps(tools))

    def page(self, pages):
        """Answer each cursor as given, and any other as `first`."""
        (self.folder / "pages.json").write_text(json.dumps(pages))

    def behave(self, how):
        """From its next start: `hang`, `crash`, `stubborn`, `old`, `capability` or nothing."""
        (self.folder / "behaviour").write_text(how)

    def entry(self, id="scripted", **fields):
        args = ["-S", __file__, str(self.folder)]
        return {"type": "mcp", "id": id, "command": sys.executable, "args": args, **fields}

    def events(self, kind):
        path = self.folder / "events"
        lines = path.read_text().splitlines() if path.exists() else []
        return [line.partition(" ")[2] for line in lines if line.partition(" ")[0] == kind]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class _Server:
    def __init__(self, folder):
        self.folder, self.released, self.writing = folder, threading.Event(), threading.Lock()
        self.behaviour = (folder / "behaviour").read_text() if (folder / "behaviour").exists() else ""

    def note(self, kind, value):
        with (self.folder / "events").open("a") as events:
            events.write(f"{kind} {value}\n")

    def send(self, **message):
        with self.writing:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def serve(self):
        self.note("start", os.getpid())
        print("A banner that is not JSON", flush=True)
        if self.behaviour == "crash":
            sys.exit(f"cannot log in with {os.environ.get('TOKEN')}")
        if self.behaviour == "hang":
            time.sleep(120)
        if self.behaviour == "stubborn":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for line in sys.stdin:
            self.dispatch(json.loads(line))
        time.sleep(120 if self.behaviour == "stubborn" else 0)

    def dispatch(self, request):
        method, params = request.get("method"), request.get("params", {})
        if method is None:  # an answer to one of its own requests
            return
        if method == "initialize":
            info = {"name": "capability" if self.behaviour == "capability" else "Scripted Server", "version": "1.2.3"}
            result = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": info}
            self.send(id=request["id"], result=result)
        elif method == "tools/list" and (self.folder / "pages.json").exists():
            self.note("list", params.get("cursor"))
            pages = json.loads((self.folder / "pages.json").read_text())
            self.send(id=request["id"], **pages.get(params.get("cursor", "first"), pages["first"]))
        elif method == "tools/list":
            tools, start = json.loads((self.folder / "tools.json").read_text()), int(params.get("cursor", 0))
            more = {"nextCursor": str(start + 2)} if start + 2 < len(tools) else {}
            self.send(id=request["id"], result={"tools": tools[start : start + 2], **more})
        elif method == "tools/call":
            self.note("call", params["name"])
            time.sleep(120 if params["name"] == "wedge" else 0)
            threading.Thread(target=self.call, args=(request["id"], params), daemon=True).start()
        elif method == "notifications/cancelled":
            self.note("cancelled", params["requestId"])
        elif "id" in request and self.behaviour == "old":
            sys.exit("unknown method")
        elif "id" in request:
            self.send(id=request["id"], error={"code": -32601, "message": "Method not found"})

    def call(self, id, params):
        name, value = params["name"], params.get("arguments")
        if name == "reply":
            return self.send(id=id, **value)
        if name == "raw":  # JSON that Python's writer would not produce
            return print(f'{{"jsonrpc": "2.0", "id": {json.dumps(id)}, "result": {value["result"]}}}', flush=True)
        if name == "announce":
            self.send(method="notifications/tools/list_changed")
        if name == "pester":
            for number in range(value["count"]):
                self.send(id=f"mine {number}", method="ping")
        if name in ("spawn", "die"):  # the helper inherits the pipes
            self.note("helper", subprocess.Popen(["sleep", "120"]).pid)
        if name == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if name == "hold":
            self.released.wait(120)
        if name == "release":
            self.released.set()
        if name == "flood":
            value = {"text": "x" * value["size"]}
        if name == "environment":
            value = {"env": dict(os.environ), "cwd": str(Path.cwd()), "args": sys.argv[2:]}
            self.note("environment", json.dumps(value))  # a result hides the secrets in it
        return self.send(id=id, result={"content": [], "structuredContent": value})


if __name__ == "__main__":
    _Server(Path(sys.argv[1])).serve()
