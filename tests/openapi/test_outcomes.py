"""What a reply may pass for: a write that happened, a whole list, a result fit to show."""

import base64
import json
import time
from pathlib import Path
from urllib.parse import quote_plus

import pytest
from support.http import Response, Server

from capability._model import json_values
from capability._model.errors import CapabilityError

PAGE = Response(b"<h1>Please sign in</h1>", headers={"content-type": "text/html"})
JSON_ONLY = {"200": {"content": {"application/json": {}}}}
NEXT = {"link": '</things?page=2>; rel="next"'}
PROVIDERS = json.dumps({"providers": [{"type": "openapi", "id": "api", "source": "api.json"}]})
TOKEN = "t0ken/with+odd=chars"
BEARER = {"auth": {"type": "bearer", "token": TOKEN}}


def redirect(status, target):
    return Response(status=status, headers={"location": target})


def code(resolution):
    return resolution.error.code if resolution.error else resolution.status


@pytest.mark.parametrize("method", ["post", "put", "patch", "delete"])
@pytest.mark.parametrize(
    ("answer", "expected"),
    [(Response(status=504), "UNCERTAIN"), (None, "UNCERTAIN"), (Response(status=429), "EXECUTION_FAILED")],
)
def test_a_write_is_sent_once_whatever_comes_back(api, method, answer, expected):
    api.server.default = [answer, Response({})]
    assert (code(api.define("/a", method).run()), len(api.server.requests)) == (expected, 1)


def test_the_owners_classification_says_what_a_write_is(api):
    api.server.default = Response(status=504)
    assert code(api.define("/a", "get", entry={"access": "destructive"}).run()) == "UNCERTAIN"
    assert code(api.define("/a", "post", entry={"access": "read"}).run()) == "EXECUTION_FAILED"
    assert len(api.server.requests) == 2


def test_a_write_that_never_left_is_not_uncertain(api):
    with Server() as gone:
        api.define(entry={"baseUrl": gone.url})
    assert code(api.run()) == "UNREACHABLE"


@pytest.mark.parametrize(
    ("first", "then", "expected"),
    [
        (PAGE, None, "UNCERTAIN"),
        (redirect(302, "/welcome"), PAGE, "UNCERTAIN"),
        (redirect(302, "/maintenance"), Response({}), "UNCERTAIN"),
        (redirect(303, "/users/sign_in"), Response({}), "UNCERTAIN"),
        (redirect(303, "/things/7"), Response(status=404), "UNCERTAIN"),
        (redirect(303, "/things/7"), None, "UNCERTAIN"),
        (redirect(307, "/login"), Response({}), "EXECUTION_FAILED"),
        (redirect(303, "/results/7"), Response({}), "executed"),
        (redirect(302, "/things/7"), Response({}), "executed"),
        (Response(b"ok", headers={"content-type": "text/html"}), None, "executed"),
    ],
)
def test_a_write_is_executed_only_on_an_answer_that_says_so(api, first, then, expected):
    api.server.default = [first, then]
    assert code(api.define().run()) == expected
    assert [request.method for request in api.server.requests].count("POST") == 1


def test_a_sign_in_page_is_no_result_of_a_read(api):
    api.server.default = [redirect(302, "/login"), Response({}), PAGE]
    assert code(api.define("/a", "get").run()) == "EXECUTION_FAILED"
    assert code(api.define("/a", "get", responses=JSON_ONLY).run()) == "EXECUTION_FAILED"
    assert code(api.define("/a", "get", responses={"200": {"content": {"text/html": {}}}}).run()) == "executed"


def test_accepted_is_done_only_where_accepting_is_the_operation(api):
    api.server.default = Response({"job": 1}, 202, {"location": "/jobs/1"})
    error = api.define(responses={"201": {}, "202": {}}).run().error
    assert (error.code, error.details["body"], error.details["location"]) == ("UNCERTAIN", {"job": 1}, "/jobs/1")
    queued = api.define(responses={"202": {}}).run()
    assert queued.result == {"job": 1} and "later" in " ".join(queued.notes)


@pytest.mark.parametrize(
    ("body", "headers", "partial"),
    [
        ([1], NEXT, True),
        ([1], {"link": "</a>; rel=prev, </b>; rel=next"}, True),
        ([1], {"x-next-page": "2"}, True),
        ([1], {"x-total-count": "9"}, True),
        ([1], {"content-range": "0-0/9"}, True),
        ({"data": [1], "has_more": True}, {}, True),
        ({"data": [1], "meta": {"nextCursor": "abc"}}, {}, True),
        ([1], {"link": '</next>; rel="prev"', "x-next-page": "", "x-total-count": "1", "x-nextjs-cache": "HIT"}, False),
        ({"data": [1], "next": None}, {}, False),
    ],
)
def test_a_page_says_that_it_is_one(api, body, headers, partial):
    api.server.default = Response(body, headers=headers)
    page = api.define("/things", "get").run()
    assert (page.result, any("one page" in note for note in page.notes)) == (body, partial)


def test_a_page_is_marked_in_a_batch_and_when_a_key_is_used_again(api, cap):
    api.server.default = Response([1], headers=NEXT)
    api.define("/things", "get")
    for _ in range(2):
        page = api.resolver.need("run", id="api/run", input={}, execute=True, approved=True, idempotency_key="k")
        assert "page=2" in " ".join(page.notes)
    Path("p.json").write_text(PROVIDERS)
    Path("in.jsonl").write_text("{}\n{}\n")
    done = cap("need", "run", "--id=api/run", "--each=in.jsonl", "--providers=p.json", "--no-acquire", "--approve")
    assert ["one page" in json.loads(line)["notes"][0] for line in done.stdout.splitlines()] == [True, True]


def test_an_ability_gives_no_first_page_for_the_list(api):
    api.server.default = Response([1], headers=NEXT)
    ability = api.define("/things", "get", parameters=[{"name": "page", "in": "query"}]).run().ability
    with pytest.raises(CapabilityError, match="page=2") as caught:
        ability()
    assert (caught.value.code, caught.value.details["result"], ability(page=1)) == ("INCOMPLETE", [1], [1])


@pytest.mark.parametrize("page", [Response({"body": [1]}, headers=NEXT), Response({"body": [1], "has_more": True})])
def test_a_chain_does_not_go_on_with_one_page(api, cap, page):
    document = api.document("/things", "get")
    body = {"content": {"application/json": {"schema": {"type": "array"}}}}
    document["paths"]["/totals"] = {"post": {"operationId": "total", "requestBody": body}}
    api.server.routes["/things"] = page
    api.load(document)
    Path("p.json").write_text(PROVIDERS)
    done = cap(
        "compose-intent", "api/run then api/total", "--input={}", "--providers=p.json", "--no-acquire", "--approve"
    )
    assert (done.json["error"]["code"], [request.path for request in api.server.requests]) == (
        "INCOMPLETE",
        ["/things"],
    )


@pytest.mark.parametrize(
    "spell",
    [
        str,
        quote_plus,
        lambda token: token.replace("/", "\\/"),
        lambda token: token.encode().hex(),
        *(lambda token, pad=pad: base64.b64encode(f"{pad}{token}!".encode()).decode() for pad in ("", "a", "ab")),
    ],
)
def test_an_echoed_secret_is_hidden_in_any_spelling_and_in_keys(api, spell):
    api.server.default = Response({"seen": [f"<{spell(TOKEN)}>"], spell(TOKEN): 1, "n": 5})
    done = api.define(entry=BEARER).run()
    assert (json.dumps(done.result).count("[secret]"), done.result["n"]) == (2, 5)
    assert "held a configured secret" in done.notes[0]


def test_an_echoed_secret_reaches_no_file_store_or_hash(api, home):
    api.server.default = lambda request: Response(
        b"\xff" + request.headers["authorization"].encode(), headers={"content-type": "application/zip"}
    )
    how = {"id": "api/run", "input": {}, "execute": True, "approved": True}
    first = api.define(entry=BEARER).resolver.need("run", **how, idempotency_key="k")
    api.configure(auth={"type": "bearer", "token": "another-token"})
    second = api.resolver.need("run", **how, out="out.bin")
    assert json_values.as_bytes(first.result) == Path("out.bin").read_bytes() == b"\xffBearer [secret]"
    assert first.receipt.output_hash == second.receipt.output_hash
    assert not any(base64.b64encode(b"\xffBearer t0ken/w") in file.read_bytes() for file in home.glob("store*"))


def test_two_hidden_keys_stay_two_and_a_hidden_number_goes_too(api):
    api.server.default = Response({"first-key": 1, "12345678": 12345678})
    result = api.define(entry={"headers": {"A-Key": "first-key", "B-Key": "12345678"}}).run().result
    assert result == {"[secret]": 1, "[secret]'": "[secret]"}


def test_a_fetched_document_cannot_send_the_credentials_elsewhere(api):
    with Server(Response(api.document())) as publisher:
        assert "origins" in api.configure(source=f"{publisher.url}/api.json", **BEARER).refused()
        api.configure(source=f"{publisher.url}/api.json", origins=[api.server.url], **BEARER)
        assert api.sent().headers["authorization"] == f"Bearer {TOKEN}"
    assert not any("authorization" in request.headers for request in publisher.requests)


def test_a_fetched_document_is_read_again_after_five_minutes(api, monkeypatch):
    api.server.routes["/api.json"] = [Response(api.document(path)) for path in ("/old", "/new")]
    api.configure(source=f"{api.server.url}/api.json").run()
    assert api.sent().path == "/old"
    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 301)
    api.run()
    assert api.server.requests[-1].path == "/new"
