"""Backups, archives, erasing and expiry."""

import json
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from capability import CapabilityError


def sql(home, query, *values):
    with closing(sqlite3.connect(home / "store.sqlite3")) as database, database:
        return database.execute(query, values).fetchall()


def test_a_backup_taken_during_a_thousand_calls_restores_and_verifies(shop, run, home, tmp_path, monkeypatch):
    one, file, under_way = shop(), tmp_path / "backup", threading.Event()
    granted = one.approvals.approve(one.refund(7).approval.id, by="dana")
    ability = one.refund(approved=True, idempotency_key="k").ability

    def calls():
        for number in range(1_000):
            ability(customer=number + 100)
            if number == 100:
                under_way.set()

    with ThreadPoolExecutor(1) as thread:
        ended = thread.submit(calls)
        assert under_way.wait(30)
        count = run("backup", file)["receipts"]
        ended.result()
    assert count > 100
    assert file.stat().st_mode & 0o077 == 0
    for command in ("backup", "restore"):
        with pytest.raises(CapabilityError) as refused:
            run(command, file)
        assert refused.value.code == "ALREADY_EXISTS"

    monkeypatch.setenv("CAPABILITY_HOME", str(new := tmp_path / "new"))
    (tmp_path / "cut").write_bytes(file.read_bytes()[:-4])
    with pytest.raises(CapabilityError, match="not a whole backup"):
        run("restore", tmp_path / "cut")
    restored = run("restore", file)
    assert (restored["ok"], restored["verified"], restored["revokedApprovals"]) == (True, count, [granted.id])
    assert (new / "receipts.begun").read_text() == (home / "receipts.begun").read_text()
    again = shop()
    assert again.refund(approved=True, idempotency_key="k").result["number"] == 1
    assert again.refund(7).status == "approval_required"
    assert not again.sent


@pytest.fixture
def aged(shop, run, tmp_path):
    """Six receipts with values. Those of customers 2 and 4 are erased, and the first three are archived."""
    one, receipts = shop(keep_values=True, policy={"record": ["customer"]}), []
    for customer in range(1, 7):
        receipts.append(
            one.refund(customer, f"secret-{customer}", approved=True, idempotency_key=str(customer)).receipt
        )
        time.sleep(0.002)
    assert [run("receipts", "erase", "--label", f"customer={customer}")["erased"] for customer in (2, 4)] == [1, 1]
    assert run("receipts", "archive", "--before", receipts[3].started_at, "--out", tmp_path / "old")["archived"] == 3
    return one


def test_archived_and_erased_receipts_still_verify(aged, run, home, tmp_path):
    assert run("receipts", "verify") == {"ok": True, "verified": 3, "archived": 3, "erased": 1}
    assert run("receipts", "verify", tmp_path / "old")["verified"] == 3
    stored = b"".join(path.read_bytes() for path in home.glob("store.*"))
    assert (b"secret-4" in stored, b"secret-5" in stored) == (False, True)
    assert aged.refund(4, "secret-4", approved=True, idempotency_key="4").error.code == "RESULT_EXPIRED"
    run("receipts", "export", "--out", tmp_path / "rest")
    assert run("receipts", "verify", tmp_path / "rest")["verified"] == 3
    with pytest.raises(CapabilityError, match="earlier archive"):
        run("receipts", "archive", "--before", "2999-01-01", "--out", tmp_path / "old")
    run("receipts", "archive", "--before", "2999-01-01", "--out", tmp_path / "all")
    assert run("receipts", "verify") == {"ok": True, "verified": 0, "archived": 6}
    assert aged.refund(approved=True).receipt.sequence == 7
    assert run("receipts", "verify")["verified"] == 1


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM receipts WHERE sequence = 4",
        "DELETE FROM receipts",
        "DELETE FROM documents WHERE key = 'archived'",
        "UPDATE receipts SET document = json_set(document, '$.caller', 'eve') WHERE sequence = 4",
        "UPDATE receipts SET document = json_remove(document, '$.input', '$.output') WHERE sequence = 5",
        "INSERT INTO receipts SELECT 3, 'other', document FROM receipts WHERE sequence = 4",
        "UPDATE documents SET document = json_set(document, '$.sequence', 4) WHERE key = 'archived'",
        "DELETE FROM receipts;REPLACE INTO documents SELECT kind, 'archived', document FROM documents WHERE key='head'",
    ],
)
def test_a_change_after_archiving_and_erasing_shows(aged, run, home, change):
    for statement in change.split(";"):
        sql(home, statement)
    assert not run("receipts", "verify")["ok"]


def test_a_line_missing_from_an_archive_shows(aged, run, tmp_path):
    lines = (tmp_path / "old").read_text().splitlines()
    for at in range(len(lines)):
        (tmp_path / "cut").write_text("\n".join(lines[:at] + lines[at + 1 :]))
        assert not run("receipts", "verify", tmp_path / "cut")["ok"]


def test_erasing_does_not_sign_a_changed_receipt(aged, run, home):
    sql(home, "UPDATE receipts SET document = json_set(document, '$.caller', 'eve') WHERE sequence = 5")
    with pytest.raises(CapabilityError, match="was changed"):
        run("receipts", "erase", "--all")


def test_spent_approvals_and_old_results_expire_and_the_key_stays_used(shop, home, monkeypatch):
    monkeypatch.setattr("capability._model.limits.SPENT_SECONDS", -86_400)
    one = shop()
    one.approvals.approve(one.refund().approval.id, by="dana")
    assert one.refund(idempotency_key="k").status == "executed"
    assert shop().refund(idempotency_key="k").error.code == "RESULT_EXPIRED"
    assert sql(home, "SELECT * FROM approvals") == []
    [(kept,)] = sql(home, "SELECT document FROM documents WHERE kind = 'repeat'")
    assert "result" not in json.loads(kept)
