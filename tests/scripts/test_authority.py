"""What lets a script run, and what a person is shown first."""

import json
from contextlib import closing

import pytest

from capability import CapabilityError, Resolver
from capability._options import Options
from capability._providers.script.languages import read_script
from capability._resolve.intake import build_need
from capability._run.requests import describe
from capability._run.terms import Terms
from capability._session.session import Session


@pytest.fixture
def status(run):
    """How a script ends under a policy, with nobody's consent unless that is given."""

    def ask(script, approved=False, **policy):
        with Resolver(policy=policy) as resolver:
            return run(script, on=resolver, approved=approved).status

    return ask


def test_approval_shows_the_whole_script_with_its_packages_and_grants(run, header, index):
    index.publish("kit", "", requires=["base"])
    index.publish("base", "")
    script = (
        header("kit", tools=["shop/list"], hosts=["a.example"], seconds=90) + "x = 1\n" * 500 + "if x:\n    last = 2"
    )
    rows = describe(run(script, approved=False, remember=True).approval)
    assert [text.partition(" | ")[2] for label, text in rows if label == "script"] == script.split("\n")
    assert {("packages", "pypi:kit 1.0, pypi:base 1.0"), ("remember", "true")} <= set(rows)
    grants = " ".join(text for label, text in rows if label == "grants")
    assert all(word in grants for word in ("shop/list", "a.example", "90 seconds"))


def test_no_character_hides_code_from_the_approver(run):
    script = "# safe\rhidden = 1\n'\x1b[2K\u202e\u2028\x0c\u200d\u3164'\nx = 1;" + " " * 500 + "far = 2"
    assert [text for label, text in describe(run(script, approved=False).approval) if label == "script"] == [
        "1 | # safe",
        "2 | hidden = 1",
        r"3 | '\x1b[2K\u202e\u2028\x0c\u200d\u3164'",
        "4 | x = 1; [500 spaces] far = 2",
    ]
    assert run("# coding: utf-7\nx = 1 # +AAo-x = 2\nx").result == 1


def test_an_approval_covers_one_script_although_workers_are_shared(run, cap):
    asked = run("1", approved=False)
    assert cap("approvals", "approve", asked.approval.id, "--standing").code == 0
    assert run("1", approved=False).result == 1
    assert run("2", approved=False).status == "approval_required"


def test_a_rule_on_a_package_or_licence_denies_a_script_but_never_allows_one(status, header, index):
    index.publish("kit", "", requires=["base"])
    index.publish("base", "", license="GPL-3.0-only")
    script = header("Kit>=1") + "1"
    for rule in ("package:kit", "source:pypi", "source:script"):
        assert status(script, True, deny=[rule]) == "unresolved"
    assert index.requests == []
    for rule in ("package:base", "license:GPL-3.0"):
        assert status(script, True, deny=[rule], allow=["source:script"]) == "unresolved"
    assert status(script, allow=["package:*", "license:*", "source:pypi"]) == "approval_required"
    assert status(script, allow=["source:script"], requireApproval=["package:base"]) == "approval_required"
    assert status(script, allow=["source:script"], deny=["license:unknown"]) == "executed"


def test_only_a_rule_on_a_host_allows_it(run, header):
    def is_let_through(host, approved=False, **policy):
        with Resolver(policy=policy) as resolver:
            return run(header(hosts=[host]) + "1", on=resolver, approved=approved).receipt is not None

    assert not is_let_through("a.invalid", allow=["source:script"])
    assert not is_let_through("a.invalid", allow=["*"])
    assert not is_let_through("a.invalid", allow=["host:a.invalid"])
    assert is_let_through("a.invalid:8443", allow=["source:script", "host:a.invalid"])
    assert is_let_through("x.a.invalid", allow=["source:script", "host:*.a.invalid"])
    assert not is_let_through("*.a.invalid", allow=["source:script", "host:x.a.invalid"])
    assert not is_let_through("xa.invalid", allow=["source:script", "host:*.a.invalid"])
    assert is_let_through("a.invalid", True)
    assert not is_let_through("*.a.invalid:443", True, deny=["host:x.a.invalid"])


def test_a_denied_tool_denies_the_script_that_lists_it(status, header):
    assert status(header(tools=["shop/refund"]) + "1", True, deny=["tool:shop/refund"]) == "unresolved"


def test_the_callers_consent_covers_hosts_only_of_a_script_in_that_call(run, header):
    given = run(header(hosts=["a.invalid"]) + "1")
    assert given.receipt.approval.by == "caller"
    assert run(None, id=given.binding.id).status == "approval_required"


def test_approve_sandboxed_starts_a_script_with_tools_but_not_one_with_hosts(header):
    with closing(Session(Options(approve_sandboxed=True))) as session:

        def is_started(text):
            need = build_need("job", script=read_script(text))
            return session.lifecycle.resolve(need, Terms(execute=True)).receipt is not None

        assert is_started("1") and is_started(header(tools=["shop/list"]) + "1")
        assert not is_started(header(hosts=["a.invalid"]) + "1")


@pytest.mark.parametrize("grant", [{"tools": ["shop/list"]}, {"hosts": ["a.invalid"]}])
def test_a_script_that_can_act_outside_is_not_tried_on_examples(run, header, grant):
    untried = run(header(**grant) + "def run(n): return n", examples=[([1], 2)])
    assert (untried.status, untried.assurance, untried.receipt) == ("ready", "named", None)
    assert any("not tried" in note for note in untried.notes)
    assert not untried.binding.authority.contained


def test_no_acquire_refuses_a_callers_dependencies(run, header, index):
    index.publish("kit", "")
    with Resolver(acquire=False) as resolver:
        assert run("import json\n1", on=resolver).result == 1
        for script in (header("kit") + "1", "import PIL"):
            assert "acquiring packages is turned off" in run(script, on=resolver).next
        assert index.requests == []
        assert run(None, on=resolver, id=run(header("kit") + "1").binding.id).status == "unresolved"


def test_a_script_that_holds_a_configured_secret_is_not_stored(run, index, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2-hunter2")
    shop = {"type": "mcp", "id": "shop", "url": index.url, "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}}
    with Resolver(providers={"providers": [shop]}) as resolver, pytest.raises(CapabilityError) as caught:
        run("token = 'hunter2-hunter2'", on=resolver)
    assert "secret" in caught.value.message and "hunter2" not in json.dumps(caught.value.document())
