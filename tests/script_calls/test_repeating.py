"""What may happen between a stopped run and its repeat."""

SEND = "tool:mail/send_reminder"
CRASH = 'call("mail/send_reminder", {"order": 1})\n1 / 0'


def test_an_edit_that_only_looks_does_not_end_the_journal(shop, resolver):
    run, look = resolver(SEND).script, shop.script('call("shop/echo", {"n": 1})')
    run(shop.script(CRASH))
    first, second = run(look), run(look)
    assert first.result == {"n": 1} and first.receipt.steps != second.receipt.steps

    corrected = shop.script(CRASH.removesuffix("1 / 0"))
    assert (run(corrected).result, shop.seen) == ({"sent": 1}, [1])
    assert (run(corrected).result, shop.seen) == ({"sent": 1}, [1, 1])
