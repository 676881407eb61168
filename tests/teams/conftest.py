"""The web service of docs/teams.md, running on loopback, and a resolver with one function that has effects."""

import json
import re
import threading
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from capability import Resolver

PAGE = Path(__file__).parents[2] / "docs/teams.md"


@pytest.fixture
def service():
    """Send a request as a user, and get the status and the reply. `refunds` is what was really done."""
    names = {"__name__": "service"}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1], names)
    server = names["ThreadingHTTPServer"](("127.0.0.1", 0), names["Handler"])
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def post(user, path, **body):
        request = Request(f"http://127.0.0.1:{server.server_port}{path}", json.dumps(body).encode(), {"X-User": user})
        try:
            return json.load(build_opener(ProxyHandler({})).open(request))
        except HTTPError as error:
            return json.load(error)

    post.refunds = names["refunds"]
    yield post
    server.shutdown()
    server.server_close()
    names["resolver"].close()


class Shop(Resolver):
    def __init__(self, **options):
        super().__init__(acquire=False, **options)
        self.sent = []

        @self.register(effects=["database.write"], access="write")
        def refund(customer: int, note: str = "") -> dict:
            """Refund a customer."""
            self.sent.append(customer)
            return {"number": len(self.sent), "note": note}

    def refund(self, customer=42, note="", intent="refund a customer", **terms):
        return self.need(intent, id="app/refund", input={"customer": customer, "note": note}, execute=True, **terms)


@pytest.fixture
def shop():
    made = []
    yield lambda **options: made.append(Shop(**options)) or made[-1]
    for one in made:
        one.close()


@pytest.fixture
def run():
    """`cap` in this process, for its JSON."""
    from click.testing import CliRunner

    from capability._cli import backups, receipts, tokens

    commands = {
        "receipts": receipts.receipts,
        "token": tokens.token,
        "backup": backups.backup,
        "restore": backups.restore,
    }

    def invoke(name, *words):
        done = CliRunner().invoke(commands[name], list(map(str, words)), catch_exceptions=False)
        return json.loads(done.stdout)

    return invoke
