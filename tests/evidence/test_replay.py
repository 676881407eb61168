import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.wheels import build_wheel

from capability import Resolver

SOURCE = """
    import os

    def shout(text):
        return text.upper()

    def salt(text):
        return text + os.urandom(8).hex()
"""


@pytest.fixture
def run(tmp_path, cap):
    wheel = build_wheel(tmp_path, "shouter", SOURCE)

    def call(symbol, *flags):
        done = cap("need", symbol, "--package", wheel, "--symbol", symbol, "--input", ["hi"], "--approve", *flags)
        return done.json["receipt"]["receiptId"]

    return call


def test_a_replay_checks_the_input_then_compares_the_output(run, cap):
    receipt = run("shout")
    assert cap("replay", receipt, "--approve").json["error"]["code"] == "INPUT_REQUIRED"
    assert cap("replay", receipt, "--input", ["ho"], "--approve").json["error"]["code"] == "INPUT_MISMATCH"
    assert cap("replay", receipt, "--input", ["hi"]).code == 3
    done = cap("replay", receipt, "--input", {"args": ["hi"]}, "--approve")
    assert (done.code, done.json["same"], done.json["receipt"]["metadata"]["replayOf"]) == (0, True, receipt)


def test_a_different_output_exits_1(run, cap):
    done = cap("replay", run("salt", "--keep-values"), "--approve")
    assert (done.code, done.json["error"]["code"]) == (1, "REPLAY_DIFFERS")


def test_a_call_with_outside_effects_is_not_replayed(cap):
    with Resolver(acquire=False) as resolver:

        @resolver.register(effects=["email.send"])
        def send_the_report():
            """Send the report."""

        receipt = resolver.need("send the report", execute=True, approved=True).receipt
    assert cap("replay", receipt.receipt_id, "--approve").json["error"]["code"] == "NOT_REPLAYABLE"


def test_a_stored_binding_that_was_changed_is_not_replayed(run, cap, home):
    receipt = run("shout")
    with closing(sqlite3.connect(home / "store.sqlite3", isolation_level=None)) as connection:
        connection.execute("""UPDATE documents SET document = replace(document, '"path":"shout"', '"path":"salt"')""")
    assert cap("replay", receipt, "--input", ["hi"], "--approve").json["error"]["code"] == "NOT_REPLAYABLE"


def test_a_kept_decimal_is_replayed_and_verified(tmp_path, cap):
    wheel, digits = build_wheel(tmp_path, "teller", "def tell(n):\n    return repr(n)"), "1.123456789012345678"
    flags = ["--package", wheel, "--symbol", "tell", "--input", f"[{digits}]", "--approve", "--keep-values"]
    receipt = cap("need", "tell", *flags).json["receipt"]["receiptId"]
    assert cap("replay", receipt, "--approve").json["same"]
    assert cap("receipts", "export", "--out", "all.jsonl").code == 0
    assert f"[{digits}]" in Path("all.jsonl").read_text()
    assert [cap("receipts", "verify", *file).code for file in ([], ["all.jsonl"])] == [0, 0]
