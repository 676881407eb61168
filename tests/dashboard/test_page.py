"""The page, in headless Chromium. Each test is one visit, with one home and one dashboard."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

import mcp
from anyio.from_thread import start_blocking_portal
from playwright.sync_api import expect

from capability import Resolver

MARKUP = "<img src=x onerror=alert(1)></script><b>bold</b>"
WRITES = """\
# /// script
# [tool.capability]
# tools = ["office/send_email", "office/die"]
# ///
from capability.script import call, call_all
call_all("office/send_email", [{"to": "first"}, {"to": "second"}])
call("office/die", {"last": True})
"""


@contextmanager
def agent(*flags):
    """The official client on a thread of its own, connected to `cap mcp-serve`."""
    server = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "capability", "mcp-serve", *flags], env=dict(os.environ)
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(mcp.Client(server)) as client:
        yield lambda **arguments: portal.call(client.call_tool, "capability_need", arguments).structured_content


def follow(page, words):
    page.get_by_role("link").filter(has_text=words).first.click()


def shows(page, *texts):
    for text in texts:
        expect(page.get_by_role("main")).to_contain_text(text)


def test_a_new_user_is_welcomed_approves_an_agents_call_and_keeps_their_place(office, serve, page):
    dashboard, requests = serve(), []
    page.context.on("request", lambda request: requests.append(request))
    page.goto(dashboard.origin)
    expect(page.get_by_role("alert")).to_contain_text("Open the whole address")
    page.goto(dashboard.url)
    shows(page, "Nothing has run yet.", "cap mcp-config")

    call = {"query": "only look", "id": "office/send_email", "input": {"to": "ada@example.org"}, "execute": True}
    with agent("--context", "office") as need:
        assert need(**call)["status"] == "approval_required"
        expect(page).to_have_title("(1) Overview · Capability")
        follow(page, "Review")
        expect(page.get_by_role("heading", level=1)).to_have_text("Run mcp:office/send_email")
        shows(page, "Its effects are unknown", "only look", '{"to":"ada@example.org"}')
        assert office.events("call") == []
        page.get_by_role("button", name="Approve").dblclick()  # the second click lands on Revoke, or on nothing
        expect(page.get_by_role("status")).to_contain_text("Approved.")
        assert (need(**call)["status"], office.events("call")) == ("executed", ["send_email"])

    follow(page, "Runs")
    follow(page, "only look")
    page.reload()
    second = page.context.new_page()
    second.goto(page.url)
    for tab in (page, second):
        shows(tab, "through dashboard", "Verified")
    assert re.fullmatch(rf"{dashboard.origin}/#/runs/receipt_[\w-]+", page.url)
    assert page.evaluate("[localStorage.length, document.cookie]") == [0, ""]
    for request in requests:
        assert request.url.startswith(f"{dashboard.origin}/")
        assert dashboard.token not in request.url.partition("#")[0] + request.headers.get("referer", "")
    follow(page, "Providers")
    page.get_by_role("combobox").select_option("office")
    page.reload()
    expect(page.get_by_role("combobox")).to_have_value("office")
    shows(page, "3 tools")
    dashboard.process.terminate()
    expect(page.get_by_role("alert")).to_contain_text("The dashboard has stopped.")


def test_a_list_of_writes_is_approved_and_an_uncertain_one_is_settled(office, need, serve, page):
    def chase(**more):
        return need("chase the payers", script=WRITES, caller="billing-agent", labels={"batch": "7"}, **more)

    def approve(request, *texts):
        page.goto(f"{dashboard.origin}/#/approvals/{request.id}")
        shows(page, request.id, *texts)
        page.get_by_role("button", name="Approve").click()
        shows(page, "Approved.")

    page.goto((dashboard := serve()).url)
    approve(chase().approval, "The script can call office/send_email, office/die", 'call("office/die"', "batch=7")
    approve(chase().approval, "mcp:office/send_email 2 times", '{"to":"first"}', '{"to":"second"}')
    assert chase(approved=True).error.code == "UNCERTAIN"

    follow(page, "Overview")
    follow(page, "Nobody knows whether 1 write took effect")
    shows(page, '{"last":true}', '{"to":"second"}')
    page.get_by_label("It took effect").check()
    page.get_by_label("as JSON").fill("{ok")
    page.get_by_role("button", name="Settle").click()
    expect(page.get_by_role("alert").filter(has_text="The result is not valid JSON")).to_be_visible()
    page.get_by_label("as JSON").fill('{"ok": 1}')
    page.keyboard.press("Enter")
    shows(page, "This run can go on")
    done = chase(approved=True)
    assert (done.result, office.events("call")) == ({"ok": 1}, ["send_email", "send_email", "die"])

    page.goto(f"{dashboard.origin}/#/runs/{done.receipt.receipt_id}")
    shows(page, "Writes 3", "earlier attempt", "billing-agent", "from capability.script import")
    follow(page, "Failed 1")
    shows(page, "The call may have taken effect")
    expect(page.get_by_role("link", name="Failed 1")).to_be_focused()
    follow(page, "batch=7")
    expect(page.get_by_label("Label")).to_have_value("batch=7")

    need("try once more", script=WRITES, approved=True)
    follow(page, "Approvals")
    follow(page, "try once more")
    for name in ("Discard…", "Discard"):
        page.get_by_role("button", name=name, exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Approvals")
    expect(page.get_by_role("main")).not_to_contain_text("try once more")


def test_foreign_text_stays_text_in_every_view_by_keyboard_on_a_narrow_window(need, send, serve, page):
    asked = {"intent": MARKUP, "subject": f"{MARKUP}\u202egpj.exe", "body": "x" * 5_000 + "the end"}
    assert send(**asked).status == "approval_required"
    need(MARKUP, script=f"raise ValueError({MARKUP!r} + ' and so on' * 60 + ' until THE' + ' END')", approved=True)
    with Resolver(acquire=False) as resolver:
        resolver.need(MARKUP)
        list(resolver.need("slug", id="text/slugify").ability.map({"text": "a"} for _ in range(50)))
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(serve("--context", "office").url)

    def check(*texts):
        shows(page, *texts)
        assert page.locator("main img, main b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    check(MARKUP)
    follow(page, "Gaps")
    follow(page, "1 time")
    check(MARKUP, "cap build-gap gap/img-src")
    follow(page, "Runs")
    follow(page, "Older")
    check(MARKUP, "There are no older ones.")
    page.keyboard.press("/")
    page.keyboard.type("ONERROR")
    expect(page).to_have_url(re.compile(r"#/runs\?search=ONERROR$"))
    expect(page.get_by_role("listitem")).to_have_count(1)
    follow(page, "Failed")
    check(MARKUP, "until THE END")
    page.go_back()
    expect(page.get_by_label("Search runs")).to_have_value("ONERROR")

    follow(page, "Approvals")
    follow(page, "Review")
    check(MARKUP, "\\u202egpj.exe", "the end")
    for _ in range(2):  # past the long value
        page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Deny")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_be_focused()
    assert "a person denied this call" in send(**asked).next

    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("email someone")
    check("Nearest to “email someone”", "Send an email <b>message</b>")
    held = []
    page.route("**/api/tools?*", lambda route: held.append(route))
    page.keyboard.type(" else")
    assert page.get_by_role("listitem").count() == 0
    shows(page, "Loading")
    page.unroute_all(behavior="ignoreErrors")

    page.goto(page.url.partition("#")[0] + "#/tools?q=email")
    follow(page, "office/send_email")
    check("Who gets it", "required", "Its effects are unknown")
    page.get_by_role("button", name="Copy the command").click()
    command = f'cap() {{ "$0" -m capability "$@"; }}; {page.evaluate("navigator.clipboard.readText()")} --approve'
    ran = subprocess.run(["bash", "-c", command, sys.executable], capture_output=True, check=True)
    assert json.loads(ran.stdout)["result"] == {"to": 'O\'Hara "$HOME"'}
