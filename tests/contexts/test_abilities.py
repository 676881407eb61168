"""Disabling, quarantining, sharing and moving, and undoing each."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.scripted_server import tool

from capability import CapabilityError, Resolver
from capability._workflows import browse
from capability._workflows.contexts import changes

SLUG = {"id": "text/slugify", "input": {"text": "A b"}, "execute": True}


def listed(resolver):
    cards = browse.find(resolver._session, "", limit=100)["results"]
    return {card["id"] for card in cards if card["source"] != "native"}


def offered(name):
    with Resolver(context=name, acquire=False) as resolver:
        return listed(resolver)


def run(resolver, id, approved=True):
    return resolver.need("run it", id=id, input={}, execute=True, approved=approved)


def test_disabling_needs_no_context_and_stops_a_warm_ability_from_another_process(cap):
    with Resolver(acquire=False) as resolver:
        slugify = resolver.need("slug", **SLUG).ability
        assert cap("context", "disable", "Text/Slugify", "--reason", "too lossy").json["changed"]
        with pytest.raises(CapabilityError, match=r"disabled in the context default \(too lossy\)"):
            slugify(text="A b")
        assert "text/slugify" not in [candidate.id for candidate in resolver.search("slugify text")]
        assert cap("info", "text/slugify").json["error"]["code"] == "NOT_FOUND"
        assert cap("context", "undo").json["undone"] == "Disabled text/slugify in default"
        assert slugify(text="A b") == {"slug": "a-b"}


def test_a_mark_holds_in_one_context_only(office, context):
    context("disable", "text/slugify", "--context", "office")
    with Resolver(context="office") as there, Resolver() as here:
        assert here.need("slug", **SLUG).status == "executed"
        with pytest.raises(CapabilityError, match="no candidate"):
            there.need("slug", **SLUG)
        context("enable", "text/slugify", "--context", "office")
        assert there.need("slug", **SLUG).status == "executed"


def test_a_package_and_a_binding_can_be_disabled(context):
    ask = {"packages": ["python:math"], "call": "math.gcd(a, b)", "input": [12, 18], "execute": True, "approved": True}
    with Resolver() as resolver:
        first = resolver.need("greatest common divisor", **ask)
        for id in ("python:math", first.binding.id[:16]):
            context("disable", id)
            refused = resolver.need("greatest common divisor", **ask)
            assert (refused.status, "disabled in the context default" in refused.next) == ("unresolved", True)
            context("undo")
        assert resolver.need("greatest common divisor", **ask).result == 6


def test_a_disabled_package_is_in_no_search(context, cap):
    with Resolver() as resolver:
        best = next(one.id for one in resolver.search("turn text into a URL slug") if one.kind == "pypi")
        assert context("disable", best.replace("-", "_").upper())["id"] == best
        assert best not in [one.id for one in resolver.search("turn text into a URL slug")]
    assert f'"{best}"' not in cap("atlas", "search", "turn text into a URL slug").stdout


def test_a_package_is_marked_as_its_binder_spells_it(context):
    for typed, id in [
        ("oci:alpine", "oci:docker.io/library/alpine"),
        ("github:Owner/Repo", "github:owner/repo"),
        ("npm:@scope/name", "npm:@scope/name"),
        ("pypi:Zope.Interface", "pypi:zope-interface"),
        ("python:xml.etree.ElementTree", "python:xml.etree.elementtree"),
    ]:
        assert context("disable", typed)["id"] == id
    with Resolver() as resolver:
        assert "python:xml.etree.ElementTree" not in [one.id for one in resolver.search("parse XML", limit=50)]


def test_a_slip_is_refused_rather_than_recorded(office, context):
    for id, message in [
        ("work/create_invoise", "Did you mean work/create_invoice"),
        ("pypi:humanize==4.0", "Name the package alone"),
        ("binding_ffff", "No one binding"),
    ]:
        with pytest.raises(CapabilityError, match=message):
            context("disable", id, "--context", "office")
    with pytest.raises(CapabilityError, match="nothing to undo"):
        context("undo")


def test_a_tool_can_be_quarantined_while_its_provider_is_down(office, context):
    office.server.behave("crash")
    assert "work could not be asked" in context("quarantine", "work/create_invoice", "--context", "office")["note"]
    office.server.behave("")
    assert offered("office") == {"work/environment"}


def test_quarantine_revokes_approvals_and_follows_a_shared_tool(personal, office, context):
    context("share", "home/play_music", "--from", "personal", "--to", "office")
    with Resolver(context="office") as resolver:
        request = run(resolver, "home/play_music", approved=False).approval
        resolver._session.host.store.approvals.approve(request.id, by="cli", standing=True)
        context("quarantine", "home/play_music", "--context", "personal")
        assert "home/play_music" not in listed(resolver)
        with pytest.raises(CapabilityError, match="quarantined in personal"):
            context("share", "home/play_music", "--from", "personal", "--to", "default")
        context("enable", "home/play_music", "--context", "personal")
        assert run(resolver, "home/play_music", approved=False).status == "approval_required"


def test_a_shared_tool_keeps_its_secret_and_hides_the_rest_of_its_provider(personal, office, context):
    with Resolver(context="office") as resolver:
        context("share", "home/environment", "--from", "personal", "--to", "office")
        assert listed(resolver) == {"work/create_invoice", "work/environment", "home/environment"}
        lent, own = run(resolver, "home/environment"), run(resolver, "work/environment")
        assert (personal.tokens(), office.tokens()) == ({"personal-token-7f3a91"}, {"office-token-c04d28"})
        assert "personal" not in json.dumps(own.result["env"]).replace(str(Path.home()), "")
        assert "personal-token" not in json.dumps(lent.receipt.document())
        with pytest.raises(CapabilityError, match="no candidate"):
            run(resolver, "home/read_diary")
        context("undo")
        with pytest.raises(CapabilityError, match="no longer shared with office"):
            lent.ability()
    assert "home/environment" in offered("personal")


def test_the_borrower_cannot_name_the_lenders_variables(personal, office, context):
    context("share", "home/play_music", "--from", "personal", "--to", "office")
    office.providers.write_text(json.dumps({"providers": [office.server.entry("work", env={"X": "${ONLY_PERSONAL}"})]}))
    with pytest.raises(CapabilityError, match="ONLY_PERSONAL is not set"):
        Resolver(context="office")


def test_a_fault_of_the_lender_costs_only_its_tool(personal, office, context):
    context("share", "home/play_music", "--from", "personal", "--to", "office")
    personal.secrets.chmod(0o644)
    with Resolver(context="office") as resolver:
        assert run(resolver, "work/create_invoice").status == "executed"
        with pytest.raises(CapabilityError, match=r"In the context personal: .* must have 0600"):
            run(resolver, "home/play_music")


def test_providers_of_one_name_stay_apart(make, context):
    personal = make("personal", "mail", [tool("send"), tool("archive")])
    office = make("office", "mail", [tool("send")])
    with pytest.raises(CapabilityError, match="another tool called mail/send"):
        context("share", "mail/send", "--from", "personal", "--to", "office")
    context("share", "mail/archive", "--from", "personal", "--to", "office")
    with Resolver(context="office") as resolver:
        assert [run(resolver, id).binding.source for id in ("mail/send", "mail/archive")] == ["mail", "mail@personal"]
    assert (personal.server.events("call"), office.server.events("call")) == (["archive"], ["send"])


def test_moves_go_on_come_back_and_are_undone_in_order(personal, office, context):
    def holders():
        return [name for name in ("personal", "office", "default") if "home/play_music" in offered(name)]

    for origin, target in [("personal", "office"), ("office", "default"), ("default", "personal")]:
        context("move", "home/play_music", "--from", origin, "--to", target)
        assert holders() == [target]
    assert [one["abilities"] for one in context("list")["contexts"]] == [[], [], []]
    for holder in ("default", "office", "personal"):
        context("undo")
        assert holders() == [holder]


def test_a_skill_is_shared_with_its_files(context, tmp_path):
    for name in ("review", "private"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: About {name}\n---\nDo it well.\n")
    (tmp_path / "p.json").write_text(json.dumps({"providers": [{"type": "skills", "id": "team", "path": "."}]}))
    context("create", "office", "--providers", tmp_path / "p.json")
    context("share", "team/review", "--from", "office", "--to", "default")
    with Resolver() as resolver:
        assert listed(resolver) == {"team/review"}
        assert "Do it well." in browse.info(resolver._session, "team/review")["content"]


def test_what_every_context_has_is_moved_without_a_loan(office, context):
    context("move", "text/slugify", "--to", "office")
    assert context("show")["abilities"] == [{"id": "text/slugify", "state": "moved", "to": "office"}]
    assert context("show", "office")["abilities"] == []


def test_removing_a_context_ends_its_loans_and_its_resolvers(personal, office, context):
    context("share", "home/play_music", "--from", "personal", "--to", "office")
    with Resolver(context="personal") as resolver:
        play = run(resolver, "home/play_music").ability
        context("remove", "personal")
        with pytest.raises(CapabilityError, match="no context 'personal'"):
            play()
    assert "home/play_music" not in offered("office")
    assert personal.secrets.exists()


def test_changes_made_at_once_are_all_kept(home, context):
    ids = {f"pypi:package{number}" for number in range(20)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda id: changes.set_state(home, "default", id, "disabled"), ids))
    assert {mark["id"] for mark in context("show")["abilities"]} == ids
