"""What may happen between a stopped run and its repeat."""

from support.http import Response, Server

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


def test_a_script_that_raises_after_reaching_its_host_is_not_called_again_unasked(shop, resolver, tmp_path):
    with Server(Response("not JSON")) as site:
        host = site.url.removeprefix("http://").rstrip("/")
        body = "import json\nfrom urllib.request import urlopen\n"
        body += f'def run():\n    "Pay."\n    return json.load(urlopen("http://{host}/pay", b"1"))'
        (folder := tmp_path / "jobs").mkdir()
        (folder / "pay.py").write_text(shop.script(body, [], f'# hosts = ["{host}"]\n'))
        shop.configure({"type": "scripts", "id": "jobs", "path": str(folder), "hosts": [host]})
        own, text = resolver("source:jobs", f"host:{host}"), shop.script('call("jobs/pay")', ["jobs/pay"])
        assert [own.script(text).error.code for _ in range(2)] == ["UNCERTAIN"] * 2
        assert len(site.requests) == 1


def test_a_function_whose_client_wraps_a_timeout_is_not_called_again_unasked(shop, resolver):
    own, paid = resolver("tool:app/pay"), []

    @own.register(effects=["database.write"], access="write")
    def pay() -> None:
        """Pay."""
        paid.append(1)
        raise RuntimeError("Read timed out.") from TimeoutError()

    text = shop.script('call("app/pay")', ["app/pay"])
    assert ([own.script(text).error.code for _ in range(2)], paid) == (["UNCERTAIN"] * 2, [1])
