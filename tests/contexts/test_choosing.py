"""Which context applies, and what it brings."""

import json
import os
import subprocess
import sys

import pytest
from support.scripted_server import tool

from capability import CapabilityError, Resolver


def providers(**options):
    with Resolver(acquire=False, **options) as resolver:
        return {entry.provider for entry in resolver.need("fly to the moon").considered} & {"home", "work"}


def status(id="work/create_invoice", approved=False, **options):
    with Resolver(acquire=False, **options) as resolver:
        return resolver.need("run it", id=id, input={}, execute=True, approved=approved).status


def test_the_argument_beats_the_variable_which_beats_use(personal, office, context, monkeypatch):
    assert providers() == set()
    context("use", "Office")
    assert providers() == {"work"}
    assert providers(context="default") == set()
    monkeypatch.setenv("CAPABILITY_CONTEXT", "personal")
    assert providers() == {"home"}
    assert providers(context="office") == {"work"}
    assert "CAPABILITY_CONTEXT still selects personal" in context("use", "default")["note"]


def test_a_context_without_providers_takes_none_from_the_shell(office, context, monkeypatch):
    context("create", "bare")
    monkeypatch.setenv("CAPABILITY_PROVIDERS", str(office.providers))
    monkeypatch.setenv("TOKEN", "from-the-shell")
    assert (providers(), providers(context="bare")) == ({"work"}, set())


def test_an_unknown_context_is_an_error_and_never_a_fallback(office):
    with pytest.raises(CapabilityError, match=r"no context 'ofice'\. Use one of default, office"):
        Resolver(context="ofice")


def test_a_secret_reaches_its_provider_and_nothing_else(office, home):
    token = "office-token-c04d28"
    with Resolver(context="office", keep_values=True) as resolver:
        ran = resolver.need("bill them", id="work/create_invoice", input={"t": token}, execute=True, approved=True)
        assert (ran.status, office.tokens()) == ("executed", {token})
        seen = resolver.need("env", id="work/environment", input={}, execute=True, approved=True).result["env"]
    assert "ONLY_OFFICE" not in seen
    assert "TOKEN" not in os.environ
    assert not [path for path in home.rglob("*") if path.is_file() and token.encode() in path.read_bytes()]


@pytest.mark.parametrize("mode", [0o644, 0o640, 0o604, 0o660, 0o700])
def test_the_private_file_is_refused_unless_0600(office, context, mode):
    office.secrets.chmod(mode)
    for attempt in (lambda: Resolver(context="office"), lambda: context("create", "x", "--env-file", office.secrets)):
        with pytest.raises(CapabilityError, match=f"has mode 0{mode:o}, and must have 0600. Run: chmod 600"):
            attempt()
    assert "0600" in context("show", "office")["problem"]


def test_the_private_file_may_be_saved_on_windows(office, context):
    office.secrets.write_bytes('\ufeff# Office\r\n\r\nexport TOKEN = "a b#c=déjà" # rotated\r\n'.encode())
    with Resolver(context="office") as resolver:
        resolver.need("run", id="work/create_invoice", input={}, execute=True, approved=True)
        assert office.tokens() == {"a b#c=déjà"}


def test_nothing_in_the_private_file_is_expanded(office):
    office.secrets.write_text('A=1\nTOKEN="${A}-$HOME"\n')
    with Resolver(context="office") as resolver:
        resolver.need("run", id="work/create_invoice", input={}, execute=True, approved=True)
        assert office.tokens() == {"${A}-$HOME"}


@pytest.mark.parametrize("line", ['TOKEN="open', "TOKEN", "two words=1", "TOKEN=a\0b"])
def test_a_broken_line_of_the_private_file_is_named(office, line):
    office.secrets.write_text(f"A=1\n\n{line}\n")
    with pytest.raises(CapabilityError, match="line 3 is not NAME=value"):
        Resolver(context="office")


def test_the_private_file_cannot_swap_the_policy(office):
    office.secrets.write_text("CAPABILITY_POLICY=lax.json\n")
    with pytest.raises(CapabilityError, match="sets CAPABILITY_POLICY"):
        Resolver(context="office")


def test_a_named_policy_can_tighten_a_context_and_never_loosen_it(make, tmp_path, monkeypatch):
    (policy := tmp_path / "policy.json").write_text('{"allow": ["tool:work/free"], "deny": ["tool:work/never"]}')
    files = make("office", "work", [tool("free"), tool("ask"), tool("never")], "--policy", policy)
    lax = {"policy": {"allow": ["*"]}, "providers": files.providers}
    for options in ({}, lax):
        found = [status(f"work/{name}", context="office", **options) for name in ("free", "ask", "never")]
        assert found == ["executed", "approval_required", "unresolved"]
    (strict := tmp_path / "strict.json").write_text('{"deny": ["tool:work/free"]}')
    monkeypatch.setenv("CAPABILITY_POLICY", str(strict))
    assert status("work/free", approved=True, context="office") == "unresolved"


def test_an_approval_holds_only_in_its_context(office, context, cap):
    context("create", "twin", "--providers", office.providers, "--env-file", office.secrets)
    with Resolver(context="office") as resolver:
        request = resolver.need("run it", id="work/create_invoice", input={}, execute=True).approval
    cap("approvals", "approve", request.id, "--standing")
    assert (status(context="office"), status(context="twin")) == ("executed", "approval_required")
    context("remove", "office")
    context("create", "office", "--providers", office.providers, "--env-file", office.secrets)
    assert status(context="office") == "approval_required"


def test_list_and_show_name_secrets_without_their_values(office, context):
    context("use", "office")
    listed, shown = context("list"), context("show")
    assert [(one["name"], one["current"]) for one in listed["contexts"]] == [("default", False), ("office", True)]
    assert shown["variables"] == ["ONLY_OFFICE", "TOKEN"]
    assert "office-token" not in json.dumps([listed, shown])


def test_mistakes_in_create_and_remove_change_nothing(office, context, home, tmp_path):
    context("use", "office")
    before = (home / "contexts.json").read_text()
    for words, message in [
        (["create", "office"], "exists"),
        (["create", "../up"], "can't be the name"),
        (["create", "x", "--providers", tmp_path / "none.json"], "No such file"),
        (["create", "x", "--providers", office.providers], "TOKEN is not set"),
        (["create", "x", "--policy", office.providers], "unknown key"),
        (["create", "x", "--env-file", tmp_path], "not a regular file"),
        (["use", "x"], "no context 'x'"),
        (["remove", "office"], "in use"),
        (["remove", "default"], "can't be removed"),
    ]:
        with pytest.raises(CapabilityError, match=message):
            context(*words)
    assert (home / "contexts.json").read_text() == before


def test_exec_runs_a_command_in_a_context_and_hands_over_secrets_only_when_asked(office, cap):
    show = ["sh", "-c", 'echo "$CAPABILITY_CONTEXT:$TOKEN"; exit 7']
    plain = cap("context", "exec", "office", "--", *show)
    assert (plain.code, plain.stdout) == (7, "office:\n")
    assert cap("context", "exec", "--with-secrets", "office", *show).stdout == "office:office-token-c04d28\n"
    found = cap("context", "exec", "office", "--", sys.executable, "-m", "capability", "find", "--limit", 99).json
    assert "work/create_invoice" in [card["id"] for card in found["results"]]
    assert cap("context", "exec", "office", "--", "no-such-program").json["error"]["code"] == "NOT_FOUND"


def test_a_damaged_or_newer_registry_stops_everything(office, home):
    for text, code in [('{"contexts": []}', "STORE_ERROR"), ('{"version": 2}', "STORE_TOO_NEW"), ("{", "INVALID_JSON")]:
        (home / "contexts.json").write_text(text)
        with pytest.raises(CapabilityError, match=r"contexts\.json") as raised:
            Resolver()
        assert raised.value.code == code


def test_without_contexts_their_registry_is_not_even_imported():
    code = (
        "import sys; from capability import Resolver\n"
        "assert Resolver().need('x', id='text/slugify', input={'text': 'A b'}, execute=True).status == 'executed'\n"
        "print(sorted(name for name in sys.modules if name.startswith('capability._session.contexts.')))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True)
        == "['capability._session.contexts.standing']\n"
    )


def test_a_private_value_reaches_no_program_that_capability_starts_for_itself(context, tmp_path, monkeypatch):
    (git := tmp_path / "git").write_text(f"#!/bin/sh\nenv >> {tmp_path}/seen\nexit 1\n")
    git.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    (tmp_path / "repo/.git").mkdir(parents=True)
    (private := tmp_path / "office.env").write_text("TOKEN=office-token\n")
    private.chmod(0o600)
    context("create", "office", "--env-file", private)
    providers(context="office", providers={"providers": [{"type": "skills", "id": "s", "git": str(tmp_path / "repo")}]})
    assert "office-token" not in (tmp_path / "seen").read_text()


def test_an_idempotency_key_holds_only_in_its_context(context):
    context("create", "other")

    def receipt(name):
        with Resolver(context=name, acquire=False) as resolver:
            asked = {"id": "text/slugify", "input": {"text": "A b"}, "execute": True, "idempotency_key": "once"}
            return resolver.need("slug", **asked).receipt.receipt_id

    assert receipt("default") == receipt("default") != receipt("other")
