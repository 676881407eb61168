import base64
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey
from support.wheels import build_wheel

from capability._workflows.receipts.verification import verify_export

EXPORT = Path("export.jsonl")


@pytest.fixture
def lines(chain, cap):
    assert cap("receipts", "export", "--out", EXPORT).json["receipts"] == 5
    return EXPORT.read_text().splitlines()


def broken(lines):
    EXPORT.write_text("\n".join(lines))
    found = verify_export(EXPORT)[0].broken
    return found.kind, found.receipt_id


def test_list_filters_and_show(chain, cap):
    assert [r["receiptId"] for r in cap("receipts", "list", "--limit", 2).json["receipts"]] == chain[:2:-1]
    assert [r["receiptId"] for r in cap("receipts", "list", "--status", "failed").json["receipts"]] == [chain[2]]
    assert cap("receipts", "list", "--until", "2020-01-01").json["receipts"] == []
    assert cap("receipts", "show", chain[0][:16]).json["sequence"] == 1


def test_an_export_verifies_on_another_machine_against_its_key(lines, cap, tmp_path):
    public = cap("receipts", "key").json["publicKey"]
    elsewhere = {"CAPABILITY_HOME": str(tmp_path)}
    assert cap("receipts", "verify", EXPORT, "--key", public, env=elsewhere).json == {"ok": True, "verified": 5}
    assert "--key" in cap("receipts", "verify", EXPORT, env=elsewhere).json["note"]
    other = cap("receipts", "key", env=elsewhere).json["publicKey"]
    assert cap("receipts", "verify", EXPORT, "--key", other).code == 1


def test_an_export_verifies_as_windows_saves_it(lines):
    EXPORT.write_text("\n\n".join(lines) + "\n\n", "utf-8-sig", newline="\r\n")
    verdict = verify_export(EXPORT)[0]
    assert (verdict.verified, verdict.broken) == (5, None)


def test_the_first_receipt_that_was_tampered_with_is_named(chain, lines):
    a, b, c, d, e, head = lines
    assert broken([a, b, c.replace('"failed"', '"succeeded"'), d, e, head]) == ("changed", chain[2])
    assert broken([a, b, d, e, head]) == ("dropped", chain[2])
    assert broken([b, c, d, e, head]) == ("dropped", chain[0])
    assert broken([a, b, c, d, head]) == ("dropped", chain[4])
    assert broken([a, c, b, d, e, head]) == ("reordered", chain[1])
    assert broken([a, b, c, d, e, e, head]) == ("added", chain[4])
    assert broken([a, b, c, d]) == ("head", None)
    assert broken([a, b, c, d, head.replace('"sequence":5', '"sequence":4')]) == ("head", None)


def test_no_changed_character_goes_unseen(lines):
    for position in range(0, len(lines[1]), 7):
        changed = lines[1][:position] + chr(ord(lines[1][position]) ^ 1) + lines[1][position + 1 :]
        assert broken([lines[0], changed, *lines[2:]])[0] == "changed"


@pytest.mark.parametrize(
    ("statement", "position"),
    [
        ("UPDATE receipts SET document = replace(document, 'invert', 'x') WHERE sequence = 2", 1),
        ("DELETE FROM receipts WHERE sequence = 4", 3),
        ("DELETE FROM receipts WHERE sequence = 5", 4),
    ],
)
def test_a_tampered_store_fails_and_cannot_be_signed_anew(chain, cap, home, statement, position):
    assert cap("receipts", "verify").json == {"ok": True, "verified": 5}
    with closing(sqlite3.connect(home / "store.sqlite3", isolation_level=None)) as connection:
        connection.execute(statement)
    cap("exec", "text/slugify", {"text": "a later run does not mend it"})
    done = cap("receipts", "verify")
    assert (done.code, done.json["broken"]["receiptId"]) == (1, chain[position])
    assert cap("receipts", "export", "--status", "succeeded", "--out", EXPORT).json["error"]["code"] == "CHAIN_BROKEN"


def test_a_filtered_export_vouches_for_its_selection(chain, cap):
    cap("receipts", "export", "--status", "succeeded", "--out", EXPORT)
    assert cap("receipts", "verify", EXPORT).json["verified"] == 4
    a, _, *rest = EXPORT.read_text().splitlines()
    assert broken([a, *rest])[0] == "dropped"


def test_an_empty_store_exports_and_verifies(cap):
    cap("receipts", "export", "--out", EXPORT)
    assert [cap("receipts", "verify", *file).json["ok"] for file in ([], [EXPORT])] == [True, True]


def test_an_independent_library_verifies_the_in_toto_export(chain, cap):
    public = cap("receipts", "key").json
    key = SSlibKey(public["keyId"], "ed25519", "ed25519", {"public": public["publicKey"]})
    lines = cap("receipts", "export", "--format", "in-toto").stdout.splitlines()
    for line, receipt_id in zip(lines, chain, strict=True):
        envelope = Envelope.from_dict(json.loads(line))
        assert envelope.verify([key], 1) == {key.keyid: key}
        statement = json.loads(envelope.payload)
        assert (statement["_type"], statement["predicate"]["receiptId"]) == (
            "https://in-toto.io/Statement/v1",
            receipt_id,
        )
    forged = json.loads(lines[0]) | {"payload": base64.b64encode(b"{}").decode()}
    with pytest.raises(VerificationError):
        Envelope.from_dict(forged).verify([key], 1)


@pytest.mark.parametrize("head", ["json_set(document, '$.sequence', 4)", "'not JSON'", None])
def test_a_tampered_head_neither_loses_a_later_receipt_nor_is_mended_by_it(chain, cap, home, head):
    with closing(sqlite3.connect(home / "store.sqlite3", isolation_level=None)) as connection:
        connection.execute("DELETE FROM receipts WHERE sequence = 5")
        change = f"UPDATE documents SET document = {head}" if head else "DELETE FROM documents"
        connection.execute(f"{change} WHERE kind = 'chain'")
    assert cap("receipts", "verify").json["broken"]["kind"] == "head"
    assert cap("exec", "text/slugify", {"text": "a"}).json["receipt"]["sequence"] == 5
    assert cap("receipts", "verify").json["ok"] is False


def test_a_lost_key_is_not_silently_replaced(chain, cap, home):
    (home / "receipts.key").unlink()
    assert cap("exec", "text/slugify", {"text": "a"}).json["error"]["code"] == "KEY_MISSING"
    assert not (home / "receipts.key").exists()


def test_a_byte_that_is_not_text_names_its_receipt(chain, lines):
    EXPORT.write_bytes(EXPORT.read_bytes().replace(b'"failed"', b'"fa\xffled"'))
    assert verify_export(EXPORT)[0].broken.receipt_id == chain[2]


def test_a_changed_receipt_is_shown_but_not_replayed(chain, cap, home):
    with closing(sqlite3.connect(home / "store.sqlite3", isolation_level=None)) as connection:
        connection.execute("UPDATE receipts SET document = json_remove(document, '$.status')")
    assert cap("receipts", "show", chain[0]).json["sequence"] == 1
    assert cap("replay", chain[0], "--input", [1]).json["error"]["code"] == "CHAIN_BROKEN"


def test_a_key_that_others_can_read_signs_nothing(chain, cap, home):
    (home / "receipts.key").chmod(0o644)
    assert cap("exec", "text/slugify", {"text": "a"}).json["error"]["code"] == "UNSAFE_KEY"


def test_every_filter_selects(chain, cap, tmp_path):
    wheel = build_wheel(tmp_path, "shouter", "def shout(text): return text.upper()")
    terms = ("--package", wheel, "--example", ["a"], '"A"', "--example", ["bc"], '"BC"', "--approve")
    receipt = cap("need", "shout", *terms, "--input", ["d"]).json["receipt"]
    assert [ran["artifacts"][0]["name"] for ran in receipt["trials"]] == ["pypi:shouter"]
    for option, value in {
        "--source": "pypi",
        "--capability": "pypi/shouter.*",
        "--package": "shouter",
        "--effect": "custom:*",
        "--since": receipt["startedAt"],
    }.items():
        assert cap("receipts", "list", "--limit", 0, option, value).json["receipts"] == [receipt], option


def test_a_call_with_effects_that_dies_is_listed_as_uncertain(cap):
    program = """
import os, capability
resolver = capability.Resolver(acquire=False)
@resolver.register(effects=["email.send"])
def send_the_report():
    "Send the report."
    os._exit(9)
resolver.need("send the report", execute=True, approved=True)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    assert [call["state"] for call in cap("receipts", "list").json["unfinished"]] == ["uncertain"]
