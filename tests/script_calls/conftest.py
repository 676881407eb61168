"""Two real MCP servers, `shop` to read from and `mail` to write to, and a resolver in front of them."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from click.testing import CliRunner

from capability import Resolver
from capability._cli.approvals import approvals as approvals_command
from capability._model.policy import CHANGES, READS

REMIND = """
def run():
    late = [order for order in call("shop/list_orders")["orders"] if not order["paid"]]
    sent = call_all("mail/send_reminder", [{"order": order["id"], "text": "Please pay"} for order in late])
    return {"reminded": len(sent)}
"""


class Shop:
    TOOLS = ("shop/list_orders", "shop/echo", "shop/first_page", "mail/send_reminder")
    LATE = tuple(range(100, 2001, 100))

    def __init__(self, folder):
        self.ledger, self.file = folder / "ledger", folder / "providers.json"
        self.ledger.touch()
        self.remind = self.script(REMIND)
        self.configure()

    def configure(self, *more, delay=0):
        server = {
            "type": "mcp",
            "protocol": "legacy",
            "command": sys.executable,
            "args": ["-IS", str(Path(__file__).with_name("shop_server.py"))],
            "env": {"LEDGER": str(self.ledger), "DELAY": delay},
        }
        shop = {"id": "shop", "description": "Orders and buyers", "access": "read", "disabledTools": ["send_*"]}
        mail = {"id": "mail", "access": "external_write", "enabledTools": ["send_*"]}
        self.file.write_text(json.dumps({"providers": [server | shop, server | mail, *more]}))

    def script(self, body, tools=TOOLS, header=""):
        top = f"# /// script\n# [tool.capability]\n# tools = {json.dumps(tools)}\n{header}# ///\n"
        return f"{top}from capability.script import *\n{body}"

    def policy(self, *allow, **lists):
        path, allow = self.file.with_name("policy.json"), [*READS, "source:script", "access:read", *allow]
        path.write_text(json.dumps({"allow": allow, "requireApproval": CHANGES, **lists}))
        return path

    def trouble(self, kind, *orders):
        self.ledger.with_suffix(f".{kind}").write_text(" ".join(map(str, orders)))

    @property
    def seen(self):
        """The orders that the server was asked to send a reminder for."""
        return sorted(json.loads(line)["order"] for line in self.ledger.read_text().splitlines())


@pytest.fixture
def shop(tmp_path, monkeypatch):
    shop = Shop(tmp_path)
    monkeypatch.setenv("CAPABILITY_PROVIDERS", str(shop.file))
    return shop


@pytest.fixture
def resolver(shop):
    """Open resolvers whose policy lets scripts start and read, and allows whatever else is named."""
    with ExitStack() as opened:

        def open_(*allow, deny=(), **options):
            resolver = opened.enter_context(Resolver(policy=shop.policy(*allow, deny=deny), **options))
            resolver.script = lambda text, **more: resolver.need("remind buyers", script=text, execute=True, **more)
            return resolver

        yield open_


@pytest.fixture
def approvals():
    """`cap approvals` in this process."""
    return lambda *words: json.loads(CliRunner().invoke(approvals_command, words, catch_exceptions=False).stdout)


@pytest.fixture
def anyio_backend():
    return "asyncio"
