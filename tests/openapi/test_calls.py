import json
import threading
from pathlib import Path

import pytest
from support.http import Response, Server

from capability._model.errors import CapabilityError

SCHEMES = {
    "key": {"type": "apiKey", "in": "query", "name": "api_key"},
    "session": {"type": "apiKey", "in": "cookie", "name": "sid"},
    "login": {"type": "http", "scheme": "Basic"},
    "oauth": {"type": "oauth2"},
}
KEY = {"type": "apiKey", "scheme": "key", "key": "key+secret"}
SESSION = {"type": "apiKey", "name": "sid", "key": "session-secret"}
BASIC = {"type": "basic", "username": "me", "password": "pass:word"}
BEARER = {"type": "bearer", "token": "token-secret"}


def secured(api, auth, **operation):
    return api.define(root={"components": {"securitySchemes": SCHEMES}}, entry={"auth": auth}, **operation)


@pytest.mark.parametrize(
    ("security", "auth", "expected"),
    [
        ([{"key": []}], [KEY, BEARER], ("api_key=key%2Bsecret", None, None)),
        ([{"key": [], "session": []}], [KEY, SESSION], ("api_key=key%2Bsecret", None, "sid=session-secret")),
        ([{"key": [], "session": []}, {"login": []}], [KEY, BASIC], ("", "Basic bWU6cGFzczp3b3Jk", None)),
        ([{}, {"oauth": ["read"]}], BEARER, ("", "Bearer token-secret", None)),
        ([], [KEY, BEARER], ("", None, None)),
        (None, BEARER, ("", "Bearer token-secret", None)),
        (None, {"type": "apiKey", "name": "k", "in": "query", "key": "v"}, ("k=v", None, None)),
    ],
)
def test_an_operation_gets_the_credentials_that_it_asks_for(api, security, auth, expected):
    request = secured(api, auth, **({} if security is None else {"security": security})).sent()
    headers = request.headers
    assert (request.target.partition("?")[2], headers.get("authorization"), headers.get("cookie")) == expected


def test_an_api_key_with_two_possible_places_goes_to_neither(api):
    secured(api, {"type": "apiKey", "key": "secret"})
    assert "exactly one place" in api.considered()["detail"]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"auth": {"type": "bearer"}}, "'token' is missing"),
        ({"auth": {"type": "bearer", "key": "k"}}, "'key' does not suit"),
        ({"headers": {"X-Key": "hunter2\nmore"}}, "line break"),
        ({"baseUrl": "localhost:80"}, "'baseUrl'"),
    ],
)
def test_a_mistake_in_an_entry_is_named(api, entry, said):
    with pytest.raises(CapabilityError, match=said) as caught:
        api.define(entry=entry).run()
    assert "hunter2" not in caught.value.message


def test_what_the_configuration_supplies_is_not_the_callers_to_give(api):
    api.define(parameters=[{"name": "Tenant", "in": "header", "required": True}], entry={"headers": {"tenant": "a"}})
    assert api.sent().headers["tenant"] == "a"
    assert "Tenant" in api.refused({"Tenant": "b"})


def test_an_http_error_fails_with_status_whole_body_and_receipt_but_no_secret(api):
    api.server.default = lambda request: Response(f"{request.target} {request.headers} {'x' * 9_999}", 401)
    document = secured(api, [KEY, BASIC]).run().document()
    assert (document["status"], document["receipt"]["status"]) == ("failed", "failed")
    assert document["error"]["details"]["status"] == 401 and document["error"]["details"]["body"].count("x" * 9_999)
    assert not any(secret in json.dumps(document) for secret in ("key+secret", "key%2Bsecret", "bWU6cGFzczp3b3Jk"))


def test_a_json_error_stays_data(api):
    api.server.default = Response({"title": "taken"}, 409, {"content-type": "application/problem+json"})
    assert api.define().run().document()["error"]["details"] == {"status": 409, "body": {"title": "taken"}}


@pytest.mark.parametrize(
    ("body", "label", "result"),
    [
        (b'{"n": 9007199254740993}', "application/vnd.a+json", {"n": 9007199254740993}),
        (b"\xe9", "text/plain; charset=latin-1", "é"),
        (b"<a/>", "application/xml", "<a/>"),
        (b"\x89PNG", "image/png", {"$bytes": "iVBORw=="}),
        (b"1\n2\n", "application/x-ndjson", [1, 2]),
        (b"<html>", "application/json", "<html>"),
        (b"", "application/json", None),
    ],
)
def test_a_reply_is_read_by_its_media_type(api, body, label, result):
    api.server.default = Response(body, headers={"content-type": label})
    resolution = api.define().run()
    assert (resolution.status, resolution.result) == ("executed", result)


def test_a_reply_that_strays_from_its_schema_is_returned_with_a_note(api):
    content = {"text/csv": {}, "application/json": {"schema": {"type": "array"}}}
    document = api.define(responses={"200": {"content": content}}).run().document()
    assert (document["result"], api.server.requests[0].headers["accept"]) == ({}, "application/json")
    assert "strays" in document["notes"][0]


@pytest.mark.parametrize(("method", "status", "count"), [("get", "executed", 2), ("post", "failed", 1)])
def test_a_write_is_never_repeated(api, method, status, count):
    api.server.default = [Response(status=503, headers={"retry-after": "0"}), Response({})]
    assert (api.define("/a", method).run().status, len(api.server.requests)) == (status, count)


def test_a_slow_service_fails_at_the_deadline(api):
    release = threading.Event()
    api.server.default = lambda _: release.wait(30) and None
    error = api.define(entry={"callSeconds": 0.3}).run().document()["error"]
    release.set()
    assert (error["code"], error["details"]["cause"]) == ("UNCERTAIN", "TIMEOUT")
    assert "within 0.3 s" in error["message"]


def test_a_redirect_is_followed_only_on_the_origin(api):
    with Server() as other:
        api.server.routes["/a"] = Response(status=302, headers={"location": "/b"})
        api.server.routes["/b"] = Response(status=302, headers={"location": other.url})
        error = api.define("/a", "get", entry={"auth": BEARER}).run().document()["error"]
    assert (error["details"]["status"], len(api.server.requests), other.requests) == (302, 2, [])
    assert other.url in error["message"]


def test_the_nearest_server_wins_unless_one_is_configured(api):
    document = api.document()
    item = document["paths"]["/things"]
    item["servers"] = [{"url": f"{api.server.url}/path/"}]
    assert api.load(document).sent().target == "/path/things"
    item["post"]["servers"] = [{"url": f"{api.server.url}/operation"}]
    assert api.load(document).sent().target == "/operation/things"
    assert api.load(document, baseUrl=f"{api.server.url}/mine?v=1").sent().target == "/mine/things?v=1"


def test_credentials_reach_an_operations_own_server_only_if_it_is_listed(api):
    with Server(Response({})) as other:
        assert "origins" in api.define(servers=[{"url": other.url}], entry={"auth": BEARER}).refused()
        assert other.requests == []
        api.configure(auth=BEARER, origins=[other.url]).run()
    assert other.requests[0].headers["authorization"] == "Bearer token-secret"


def test_server_variables_are_checked(api):
    server = {"url": api.server.url + "/{v}", "variables": {"v": {"default": "1", "enum": ["1", "2"]}}}
    assert api.define(servers=[server], entry={"variables": {"v": 2}}).sent().target == "/2/things"
    assert "one of 1, 2" in api.configure(variables={"v": 3}).refused()
    assert "variables.w" in api.configure(variables={"w": 2}).considered()["detail"]


def test_a_file_with_no_full_address_can_be_browsed_but_asks_for_one_to_call(api):
    api.define(root={"servers": [{"url": "/v1"}]})
    assert api.resolver.need("run", id="api/run").status == "ready"
    assert "baseUrl" in api.refused()


def test_a_binding_follows_the_definition_and_address_but_not_the_secret(api):
    def digest(**operation):
        return api.define(**operation).resolver.need("run", id="api/run").binding.digest

    first = digest(entry={"auth": BEARER})
    assert digest(entry={"auth": BEARER | {"token": "rotated-token"}}) == first
    assert digest(entry={"auth": BEARER, "baseUrl": f"{api.server.url}/v2"}) != first
    assert digest(entry={"auth": BEARER}, parameters=[{"name": "a", "in": "query"}]) != first


def test_an_ability_stops_when_its_operation_is_redefined(api):
    ability = api.define().run().ability
    Path("api.json").write_text(json.dumps(api.document("/elsewhere")))
    with pytest.raises(CapabilityError) as caught:
        ability()
    assert (caught.value.code, len(api.server.requests)) == ("STALE_BINDING", 1)


def test_nothing_is_sent_without_approval(api):
    resolution = api.define("/a", "get").resolver.need("run", id="api/run", input={}, execute=True)
    assert (resolution.status, api.server.requests) == ("approval_required", [])
