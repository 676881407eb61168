"""Whatever is done to a store or an export without the key, verification notices."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from capability import Resolver
from capability._store import Store
from capability._workflows.receipts import exports
from capability._workflows.receipts.selection import Filter
from capability._workflows.receipts.verification import verify_export, verify_store

EXPORT = Path("export.jsonl")
FORMATS = [exports.json_lines, exports.in_toto]


@pytest.fixture
def store(home):
    with closing(Store(home)) as opened:
        yield opened


def edit(home, statement, *values):
    with closing(sqlite3.connect(home / "store.sqlite3", isolation_level=None)) as connection:
        connection.execute(statement, values)


def verdict(lines, public=None):
    EXPORT.write_text("\n".join(lines))
    return verify_export(EXPORT, public)[0]


def run_once():
    with Resolver(acquire=False) as resolver:
        assert resolver.need("slugify text", id="text/slugify", input={"text": "a"}, execute=True).receipt


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(("wanted", "count"), [(Filter(), 5), (Filter(status="succeeded"), 4)])
def test_any_line_that_is_dropped_added_or_moved_shows(chain, store, form, wanted, count):
    lines, public = list(form(store, wanted)), store.receipts.key.public
    assert (verdict(lines).verified, verdict(lines).broken) == (count, None)
    strangers = ['{"headVersion": "1", "status": "succeeded"}', '"headVersion"', "{}", lines[0], lines[-1]]
    for place in range(len(lines) + 1):
        before, after = lines[:place], lines[place:]
        edits = [[*before, stranger, *after] for stranger in strangers]
        edits += [before + after[1:], before] if after else []
        edits += [[*before, after[1], after[0], *after[2:]]] if len(after) > 1 else []
        assert [edited for edited in edits for key in (None, public) if not verdict(edited, key).broken] == []


@pytest.mark.parametrize("form", FORMATS)
def test_any_changed_character_of_the_last_line_shows(chain, store, form):
    *lines, last = form(store, Filter(status="failed"))
    for place in [*range(0, len(last), len(last) // 150), *range(len(last) - 150, len(last))]:
        changed = last[:place] + chr(ord(last[place]) ^ 1) + last[place + 1 :]
        assert verdict([*lines, changed], store.receipts.key.public).broken, place


@pytest.mark.parametrize("form", ["jsonl", "in-toto"])
def test_a_filtered_export_never_passes_for_a_whole_one(chain, cap, form):
    cap("receipts", "export", "--status", "succeeded", "--format", form, "--out", EXPORT)
    assert cap("receipts", "verify", EXPORT).json["selection"] == {"of": 5, "filter": {"status": "succeeded"}}


def test_the_head_of_a_filtered_export_does_not_vouch_for_a_store(chain, store, home):
    head = json.loads(list(exports.json_lines(store, Filter(status="succeeded")))[-1])
    del head["publicKey"]
    edit(home, "DELETE FROM receipts WHERE sequence = 3")
    edit(home, "UPDATE documents SET document = ? WHERE kind = 'chain'", json.dumps(head))
    assert verify_store(store).broken.kind == "head"
    run_once()
    assert verify_store(store).broken.kind == "dropped"


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO receipts SELECT -7, 'receipt_x', document FROM receipts WHERE sequence = 1",
        "INSERT INTO receipts SELECT 9223372036854775807, 'receipt_x', document FROM receipts WHERE sequence = 1",
        "UPDATE receipts SET id = 'receipt_x' WHERE sequence = 3",
        "UPDATE receipts SET sequence = 9 WHERE sequence = 5",
        "UPDATE receipts SET document = x'7b7d' WHERE sequence = 2",
        "UPDATE documents SET document = (SELECT document FROM receipts WHERE sequence = 5) WHERE kind = 'chain'",
    ],
)
def test_a_row_that_is_added_or_refiled_shows(chain, store, home, statement):
    edit(home, statement)
    assert verify_store(store).broken


@pytest.mark.parametrize("how", ["rows", "file"])
def test_an_emptied_store_shows_and_is_not_mended_by_later_runs(cap, home, how):
    cap("exec", "text/slugify", {"text": "a"})
    if how == "rows":
        edit(home, "DELETE FROM receipts")
        edit(home, "DELETE FROM documents")
    for path in home.glob("store.sqlite3*") if how == "file" else ():
        path.unlink()
    assert "emptied" in cap("receipts", "verify").json["broken"]["message"]
    assert cap("receipts", "export", "--out", EXPORT).json["error"]["code"] == "CHAIN_BROKEN"
    run_once()
    assert cap("receipts", "verify").json["broken"]["kind"] == "dropped"


def test_a_new_home_verifies_but_not_against_the_key_of_a_lost_one(store):
    assert not verify_store(store).broken
    assert verify_store(store, bytes(range(32))).broken
    assert not verify_store(store, store.receipts.key.public).broken


def test_moving_the_store_and_the_key_away_begins_a_sound_chain(cap, home):
    cap("exec", "text/slugify", {"text": "a"})
    for path in [home / "receipts.key", *home.glob("store.sqlite3*")]:
        path.unlink()
    run_once()
    assert cap("receipts", "verify").json == {"ok": True, "verified": 1}
