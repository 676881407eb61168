"""`cap dashboard` in a process of its own, a real provider behind it, and Chromium in front."""

import json
import os
import shutil
import subprocess
import sys
import time

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from support.scripted_server import Scripted, tool

from capability import Resolver
from capability._store.context_registry import Context
from capability._workflows.contexts import changes

expect.set_options(timeout=30_000)


@pytest.fixture
def office(tmp_path, home):
    """The context `office`. Its provider `office` is given the secret `office-token-c04d28`."""
    scripted = Scripted(tmp_path / "office", [tool("send_email", "Send an email <b>message</b> to a recipient")])
    (providers := tmp_path / "providers.json").write_text(
        json.dumps({"providers": [scripted.entry("office", env={"TOKEN": "${TOKEN}"})]})
    )
    (secrets := tmp_path / "office.env").write_text("TOKEN=office-token-c04d28\n")
    secrets.chmod(0o600)
    changes.create(home, "office", Context(providers=str(providers), env_file=str(secrets)))
    return scripted


@pytest.fixture
def send(office):
    """Ask to send an email, and return the resolution."""
    with Resolver(context="office", acquire=False) as resolver:
        yield lambda intent="send it", **input: resolver.need(intent, id="office/send_email", input=input, execute=True)


class Dashboard:
    def __init__(self, flags):
        command, pipe = [sys.executable, "-m", "capability", "dashboard", *flags], subprocess.PIPE
        self.process = subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True)
        self.url = json.loads("".join(self.process.stdout.readline() for _ in range(3)))["url"]
        self.origin, self.token = self.url.split("/#token=")
        self.http = httpx.Client(
            base_url=self.origin, headers={"Authorization": f"Bearer {self.token}"}, trust_env=False, timeout=60
        )

    def state(self, wanted=lambda state: True, **query):
        deadline = time.monotonic() + 60
        while not wanted(state := self.http.get("/api/state", params=query).json()):
            assert time.monotonic() < deadline, state
            time.sleep(0.1)
        return state


@pytest.fixture
def serve():
    """Start dashboards that end with the test, having written nothing but their address."""
    started = []

    def start(*flags):
        started.append(Dashboard(flags))
        return started[-1]

    yield start
    for dashboard in started:
        dashboard.http.close()
        dashboard.process.terminate()
        assert (dashboard.process.communicate(timeout=30), dashboard.process.returncode) == (("", ""), 0)


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CAPABILITY_TEST_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*flags, "--disable-sync", "--no-first-run"])


@pytest.fixture
def page(browser):
    """A tab that must raise no error, break no rule of the content security policy and open no dialog."""
    tab, faults = browser.new_page(), []
    tab.on("pageerror", faults.append)
    tab.on("dialog", faults.append)
    tab.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    yield tab
    tab.context.close()
    assert not faults
