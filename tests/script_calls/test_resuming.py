"""A run that stops is resumed from its journal, and no write is sent twice."""

import json
import os
import random
import signal
import subprocess
import sys
import time

from capability._model import limits
from capability._model.hashing import digest
from capability._store import Store

SEND = "tool:mail/send_reminder"
KILLS = int(os.environ.get("CAPABILITY_TEST_KILLS", "10"))


def crashing(text):
    return text.replace("len(sent)", "len(snet)")


def test_a_corrected_script_sends_none_of_its_writes_again_and_a_success_is_not_resumed(shop, resolver, approvals):
    crashed = resolver(SEND).script(crashing(shop.remind))
    assert "NameError" in crashed.error.message and "Writes sent so far: 20" in crashed.notes[-1]
    assert [one["sent"] for one in approvals("list")["journals"]] == [20]

    later = resolver(SEND)
    corrected = later.script(shop.remind.replace("in late]", "in reversed(late)]"))
    assert (corrected.result, shop.seen) == ({"reminded": 20}, list(shop.LATE))
    assert set(corrected.receipt.steps) == set(crashed.receipt.steps) and "not sent again: 21" in corrected.notes[-1]

    assert "journals" not in approvals("list")
    assert later.script(shop.remind).notes == () and len(shop.seen) == 40


def test_a_journal_belongs_to_its_intent_input_and_folder(shop, resolver, monkeypatch, tmp_path):
    text = shop.script('def run(n=0):\n    call("mail/send_reminder", {"order": 1})\n    1 / 0')
    own = resolver(SEND)
    for count, again in enumerate(
        [
            lambda: own.script(text),
            lambda: own.script(text, input={"n": 1}),
            lambda: own.need("another job", script=text, execute=True),
            lambda: monkeypatch.chdir(tmp_path) or own.script(text),
        ],
        1,
    ):
        again(), again()
        assert len(shop.seen) == count


def test_equal_calls_are_counted(shop, resolver):
    run = resolver(SEND).script
    run(shop.script('call_all("mail/send_reminder", [{"order": 1}] * 2)\n1 / 0'))
    assert run(shop.script('len(call_all("mail/send_reminder", [{"order": 1}] * 3))')).result == 3
    assert shop.seen == [1, 1, 1]


def test_a_different_write_asks_whatever_allows_it_and_shows_what_was_sent(shop, resolver, approvals):
    run, reworded = resolver(SEND).script, shop.remind.replace("Please pay", "Pay now")
    run(crashing(shop.remind))
    waiting = run(reworded, approved=True)
    shown = waiting.approval.arguments
    assert waiting.status == "approval_required" and len(shop.seen) == 20
    assert [{one["text"] for one in shown[part]} for part in ("alreadySent", "inputs")] == [{"Please pay"}, {"Pay now"}]

    approvals("approve", waiting.approval.id)
    assert "did not ask for: 20" in run(reworded, approved=True).notes[-1] and len(shop.seen) == 40


def test_time_ids_and_random_numbers_repeat_until_the_run_succeeds(shop, resolver):
    body = 'import random\ntext = f"{now()} {new_id()} {new_id()} {random.random()}"\n'
    body += 'call("mail/send_reminder", {"order": 1, "text": text})\n'
    run = resolver(SEND).script
    run(shop.script(body + "1 / 0"))
    resumed = run(shop.script(body + "text")).result
    assert resumed == json.loads(shop.ledger.read_text())["text"] and len(set(resumed.split())) == 5
    assert set(run(shop.script(body + "text")).result.split()[1:]).isdisjoint(resumed.split())


def test_only_the_write_that_was_refused_is_tried_again(shop, resolver):
    run = resolver(SEND).script
    shop.trouble("refuses", 300)
    assert "1 of 20 calls" in run(shop.remind).error.message
    shop.trouble("refuses")
    assert (run(shop.remind).result, shop.seen) == ({"reminded": 20}, list(shop.LATE))


def test_reads_expire_and_writes_stay_until_a_person_discards_them(shop, resolver, approvals, monkeypatch):
    monkeypatch.setattr(limits, "APPROVAL_SECONDS", 0)
    run = resolver(SEND).script
    first, second = run(crashing(shop.remind)), run(crashing(shop.remind))
    assert first.receipt.steps[0] != second.receipt.steps[0] and first.receipt.steps[1:] == second.receipt.steps[1:]

    [journal] = approvals("list")["journals"]
    assert len(approvals("show", journal["id"])["sent"]) == 20
    approvals("discard", journal["id"])
    assert run(shop.remind).status == "executed" and len(shop.seen) == 40


def test_a_write_of_unknown_outcome_stops_the_run_until_a_person_settles_it(shop, resolver, approvals):
    body = """
def send(order):
    try:
        return call("mail/send_reminder", {"order": order})
    except BaseException:
        return "caught"
[send(order) for order in (1, 2, 3, 4)]"""
    text, own = shop.script(body), resolver(SEND)
    run = lambda: own.script(text, idempotency_key="key")  # noqa: E731
    shop.trouble("dies", 2, 3)
    for stopped in (run(), run()):
        [unknown] = stopped.error.details["calls"]
        assert (stopped.error.code, unknown["input"], shop.seen) == ("UNCERTAIN", {"order": 2}, [1, 2])
        assert unknown["id"] in stopped.error.message and "cap approvals settle" in stopped.error.message

    assert [one["id"] for one in approvals("list")["uncertain"]] == [unknown["id"]]
    approvals("settle", unknown["id"], "--done", "--result", '"by hand"')
    [unknown] = run().error.details["calls"]
    shop.trouble("dies")
    approvals("settle", unknown["id"], "--resend")
    assert (run().result, shop.seen) == ([{"sent": 1}, "by hand", {"sent": 3}, {"sent": 4}], [1, 2, 3, 3, 4])


def test_no_kill_makes_a_write_arrive_twice_or_go_unreported(shop, approvals, home, tmp_path):
    """A run is killed up to three times, each a seeded time after a seeded number of its writes, and then finished."""
    shop.configure(delay=0.003)
    (file := tmp_path / "remind.py").write_text(shop.remind)
    command = [sys.executable, "-m", "capability", "need", "remind buyers", "--script", file, "--approve"]
    chance, kills, unknowns = random.Random(18), 0, 0

    def attempt(*, kill):
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            if kill:
                writes = chance.randint(len(shop.seen) - 2, 20)
                while process.poll() is None and len(shop.seen) < writes:
                    time.sleep(0.001)
                time.sleep(chance.uniform(0, 0.01 if writes > len(before) else 1))
                process.kill()
            process.communicate()
        time.sleep(0.05 * kill)  # the server may still be reading what was sent
        return process.returncode

    def receipts(store, tool):
        found = [json.loads(text) for text in store.receipts.texts(after=start)]
        return [one for one in found if one["capability"]["id"].startswith(tool) and one["status"] == "succeeded"]

    store = Store(home)
    while kills < KILLS:
        shop.ledger.write_text("")
        start, settled = store.receipts.snapshot()[1], set()
        for kill in (True, True, True, False):
            before = shop.seen
            kills += attempt(kill=kill and kills < KILLS) == -signal.SIGKILL
            unknown = approvals("list").get("uncertain", [])
            unknowns += len(unknown)
            receipted = {one["inputHash"] for one in receipts(store, "mail/")}
            reported = settled | {one["input"]["order"] for one in unknown}
            assert len(shop.seen) == len(set(shop.seen))
            assert [n for n in shop.seen if n not in reported and hash_of(n) not in receipted] == []
            for one in unknown:
                arrived = one["input"]["order"] in shop.seen
                settled |= {one["input"]["order"]} if arrived else set()
                approvals("settle", one["id"], "--done" if arrived else "--resend")
            if receipts(store, "script/"):
                break
        assert shop.seen == list(shop.LATE) and len(receipts(store, "script/")) == 1
    store.close()
    print(f"{kills} kills, {unknowns} writes reported as unknown")
    assert unknowns


def hash_of(order):
    return digest({"order": order, "text": "Please pay"})


def test_scripts_within_scripts_share_the_journal_and_not_the_callers_consent(shop, resolver, approvals, tmp_path):
    (folder := tmp_path / "jobs").mkdir()
    send = (
        'def run(order: int):\n    "Send."\n    return call("mail/send_reminder", {"order": order, "text": new_id()})'
    )
    (folder / "send.py").write_text(shop.script(send, ["mail/send_reminder"]))
    (folder / "deep.py").write_text(shop.script('def run():\n    "Recur."\n    call("jobs/deep")', ["jobs/deep"]))
    shop.configure({"type": "scripts", "id": "jobs", "path": str(folder), "tools": ["mail/*", "jobs/*"]})
    own, text = resolver(), shop.script('call_all("jobs/send", [{"order": 1}, {"order": 2}])', ["jobs/send"])
    for consent, asked in (({"approved": True}, 2), ({}, 3)):
        shop.ledger.write_text("")
        for _ in range(asked):
            approvals("approve", own.script(text, **consent).approval.id)
        assert (own.script(text, **consent).result, shop.seen) == ([{"sent": 1}, {"sent": 2}], [1, 2])
    assert len({json.loads(line)["text"] for line in shop.ledger.read_text().splitlines()}) == 2

    endless = resolver("source:jobs").script(shop.script('call("jobs/deep")', ["jobs/deep"]))
    assert "TOO_DEEP" in endless.error.message


def test_a_script_does_not_wait_for_a_worker_that_its_caller_holds(shop, resolver, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "WORKERS_PER_BINDING", 1)
    (folder := tmp_path / "jobs").mkdir()
    (folder / "outer.py").write_text(
        shop.script('def run():\n    "Ask."\n    return call("jobs/inner")', ["jobs/inner"])
    )
    (folder / "inner.py").write_text('def run():\n    "Answer."\n    return 1')
    shop.configure({"type": "scripts", "id": "jobs", "path": str(folder), "tools": ["jobs/*"]})
    assert resolver("source:jobs").need("ask", id="jobs/outer", execute=True).result == 1
