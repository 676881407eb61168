"""Searching approved folders through `need()`."""

import json
import os
from pathlib import Path

import pytest
from protocol.conforming import assert_conforms

from capability import CapabilityError, Resolver
from capability._model import limits

LEAVE = """# Time off

## Holidays

Everyone gets 28 days of paid leave a year, plus public holidays.
Up to five unused days carry over.

## Sickness

Tell your manager before ten. After three days we need a doctor's note.
"""
SECURITY = """Lost devices
============
If your laptop is lost or stolen, call the help desk at once so that it can be wiped.
"""


def providers(**fields):
    return {"providers": [{"type": "documents", "id": "handbook", "path": "handbook", **fields}]}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.fixture(autouse=True)
def resolver():
    write("handbook/people/leave.md", LEAVE)
    write("handbook/security.txt", SECURITY)
    with Resolver(providers=providers(), acquire=False) as resolver:
        yield resolver


def search(resolver, query, **more):
    return resolver.need("search the handbook", input={"query": query, **more}, execute=True)


def places(found):
    return [(one["path"], one["startLine"], one["endLine"]) for one in found.result["passages"]]


def test_a_search_is_a_receipted_read_that_needs_no_approval(resolver):
    found = search(resolver, "vacation allowance", limit=1)
    [passage] = found.result["passages"]
    assert places(found) == [("people/leave.md", 1, 6)]
    assert (passage["heading"], passage["text"]) == ("Time off > Holidays", "\n".join(LEAVE.split("\n")[:6]))
    assert (found.receipt.effects, found.receipt.approval.by) == (("filesystem.read",), "policy")
    assert (found.binding.authority.complete, found.binding.contract.access) == (True, "read")
    assert [one["path"] for one in found.receipt.metadata["documents"]] == ["people/leave.md"]


@pytest.mark.parametrize(
    ("intent", "given"),
    [
        ("when do I need a sick note?", {}),
        ("when do I need a sick note?", {"input": {"limit": 1}}),
        ("search the handbook for illness", {}),
        ("what does the handbook say about being ill?", {}),
        ("doctor's note sickness", {}),
        ("search the handbook", {"input": "being ill"}),
        ("search the docs", {"input": {"query": "being ill"}}),
    ],
)
def test_there_are_many_ways_to_ask(resolver, intent, given):
    assert places(resolver.need(intent, execute=True, **given))[0] == ("people/leave.md", 8, 10)


@pytest.mark.parametrize(
    ("intent", "given"),
    [
        ("what is the capital of France?", {}),
        ("delete the sickness section from the handbook", {}),
        ("how many days of paid leave are left?", {"input": {"taken": 3}}),
        ("wipe a stolen laptop", {}),
    ],
)
def test_other_needs_are_not_answered_with_passages(resolver, intent, given):
    assert resolver.need(intent, execute=True, **given).status in ("unresolved", "ambiguous")


def test_a_tool_that_fits_goes_before_a_passage(resolver):
    @resolver.register(effects=[])
    def get_unused_leave_days():
        """Get how many unused days of paid leave I have."""
        return 12

    assert resolver.need("how many unused days of paid leave do I have?", execute=True).result == 12


def test_a_question_at_the_command_line_gives_the_place_and_then_the_text(cap):
    write("p.json", json.dumps(providers()))
    asked = ("need", "how many vacation days do I get?", "--providers", "p.json", "--no-acquire")
    ready = cap(*asked).json
    assert (ready["status"], "28 days" in str(ready)) == ("ready", False)
    assert "people/leave.md:1-6" in ready["notes"][0]
    assert "28 days" in cap(*asked, "--input", "{}").json["result"]["passages"][0]["text"]


def test_a_policy_that_denies_reading_gets_nothing():
    with Resolver(providers=providers(), policy={"deny": ["filesystem.read"]}, acquire=False) as strict:
        found = strict.need("how many vacation days do I get?", execute=True)
    assert (found.status, "leave.md" in str(found.document())) == ("unresolved", False)


def test_the_question_chooses_among_several_providers():
    write("recipes/bread.md", "Bake the loaf for forty minutes in a hot oven.")
    both = {"providers": [*providers()["providers"], *providers(id="recipes", path="recipes")["providers"]]}
    with Resolver(providers=both, acquire=False) as resolver:
        assert places(resolver.need("how long do I bake bread?", execute=True)) == [("bread.md", 1, 1)]
        assert resolver.need("search the handbook for bread", execute=True).call == "handbook/search"


def test_nothing_unrelated_is_returned_and_edits_count_at_once(resolver):
    found = search(resolver, "volcano geology")
    assert (found.result, found.notes) == ({"passages": []}, ("No passage in 2 documents matches.",))
    write("handbook/trip.md", "\n\nThe team trip goes to a volcano.")
    assert places(search(resolver, "volcano geology")) == [("trip.md", 3, 3)]


def test_a_path_narrows_the_search_and_leads_nowhere_else(resolver):
    assert {path for path, _, _ in places(search(resolver, "laptop or leave", path="people/"))} == {"people/leave.md"}
    assert search(resolver, "leave", path="..").error.code == "NOT_FOUND"
    for wrong in ({"query": " "}, {"query": "leave", "limit": 51}):
        with pytest.raises(CapabilityError, match="does not fit"):
            search(resolver, **wrong)


def test_what_cannot_be_read_is_reported_and_links_stay_inside(resolver, cap):
    secret = "The vault combination is 1234."
    for path in ("outside/vault.md", "handbook/.env", "handbook/.private/vault.md", "handbook/vault.json"):
        write(path, secret)
    write("handbook/old.txt", "café".encode("cp1252"))
    write("handbook/huge.md", "x " * 1_100_000)
    os.mkfifo("handbook/pipe.md")
    links = {"out.md": "../outside/vault.md", "out": "../outside", "env.md": ".env", "loop": ".", "gone.md": "x"}
    for name, target in (links | {"alias.txt": "security.txt"}).items():
        Path("handbook", name).symlink_to(target)
    found = search(resolver, "vault combination or stolen laptop")
    assert places(found) == [("security.txt", 1, 3)]
    assert {one["path"]: one["reason"] for one in found.result["skipped"]} == {
        "out.md": "it is a link that leads out of the folder",
        "out": "it is a link that leads out of the folder",
        "env.md": "it is a link to a file that is left out",
        "loop": "it is a link in a cycle",
        "gone.md": "it is a link that leads nowhere",
        "pipe.md": "it is not a regular file",
        "old.txt": "it is not UTF-8 text; save it as UTF-8",
        "huge.md": "it is larger than the limit of 2 MiB",
    }
    write("p.json", json.dumps(providers()))
    [listed] = cap("providers", "--providers", "p.json").json["providers"]
    assert (listed["documents"], listed["skipped"]) == (2, found.result["skipped"])


def test_several_folders_and_exclusions():
    write("wiki/laptops.ORG", "Laptops are replaced every three years.")
    write("wiki/Drafts/laptops.org", "Laptops are never replaced.")
    entry = providers(path=["handbook", "wiki", "missing"], extensions=["*.org", "md"], exclude="drafts/")
    with Resolver(providers=entry, acquire=False) as resolver:
        result = search(resolver, "replacing laptops").result
    assert [(one["folder"], one["path"]) for one in result["passages"]] == [(f"{Path.cwd()}/wiki", "laptops.ORG")]
    assert result["skipped"] == [{"path": f"{Path.cwd()}/missing", "reason": "it is not a folder"}]


@pytest.mark.parametrize(("start", "newline"), [("\ufeff", "\n"), ("", "\r\n"), ("", "\r")])
def test_line_numbers_are_the_editors(resolver, start, newline):
    write("handbook/people/leave.md", start + LEAVE.replace("year, ", "year,\x0c\u2028").replace("\n", newline))
    assert places(search(resolver, "sick note"))[0] == ("people/leave.md", 8, 10)


def test_a_missing_folder_is_unreachable():
    with Resolver(providers=providers(path="nowhere"), acquire=False) as resolver:
        considered = resolver.need("search the handbook").considered
    assert {one.provider: one.state for one in considered}["handbook"] == "unreachable"


def test_documents_conform():
    assert_conforms("handbook", providers=providers())


def test_credentials_among_the_documents_are_not_searched(resolver, cap):
    write("handbook/passwords.txt", "The vault password is hunter2.")
    write("handbook/vault.md", "The vault password key:\n-----BEGIN PRIVATE KEY-----\n" + "Zq81" * 12)
    write("handbook/office.txt", "VAULT_PASSWORD=hunter2")
    write("handbook/passwords.md", "Keep each password in the vault.")
    Path("handbook/office.txt").chmod(0o600)
    cap("context", "create", "office", "--env-file", "handbook/office.txt")
    found = search(resolver, "vault password")
    assert places(found) == [("passwords.md", 1, 1)]
    assert {one["path"] for one in found.result["skipped"]} == {"passwords.txt", "vault.md", "office.txt"}


def test_a_search_says_where_a_limit_stopped_it(resolver, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", len(SECURITY))
    [skipped] = search(resolver, "laptop").result["skipped"]
    assert (skipped["path"], "limit" in skipped["reason"]) == ("people/leave.md", True)
