from urllib.parse import parse_qs, urlsplit

import pytest
from support.http import Response, Server

from capability._model.errors import Unreachable

PATH = "/-/v1/search"
HITS = {
    "objects": [
        {"package": {"name": "@a/pad", "version": "1.0.0", "description": "Pad text", "keywords": ["left"]}},
        {"package": {"name": "../escape"}},
        "nonsense",
    ],
    "total": 3,
}


def test_search_asks_the_configured_registry_once_and_briefly(registry, new_binder, monkeypatch):
    registry.routes[PATH] = Response(HITS)
    query = "pad a piece of text on the left with spaces until it is as wide as the column that holds it"
    [hit] = new_binder().search(query, 1000)
    assert (hit.id, hit.description, hit.phrases) == ("npm:@a/pad", "Pad text", ("Pad text", "left"))
    asked = parse_qs(urlsplit(registry.requests[0].target).query)
    assert asked == {"text": ["pad piece text left spaces until is wide column holds"], "size": ["250"]}
    monkeypatch.setenv("CAPABILITY_OFFLINE", "1")
    binder = new_binder()
    assert (binder.search(query, 1000), binder.search("x", 5), len(registry.requests)) == ([hit], [], 1)


def test_a_rate_limit_is_obeyed_across_processes(registry, new_binder, monkeypatch):
    with Server(Response(status=429, headers={"retry-after": "120"})) as server:
        monkeypatch.setenv("CAPABILITY_NPM_SEARCH_URL", server.url)
        for query in ("first", "second"):
            with pytest.raises(Unreachable, match=r"Try again in 1\d\d s"):
                new_binder().search(query, 5)
        assert (len(server.requests), registry.requests) == (1, [])


def test_a_failed_search_is_unreachable_rather_than_empty(registry, new_binder):
    binder = new_binder()
    for answer in (Response(status=403), Response("<html>"), Response({"error": "no"})):
        registry.routes[PATH] = answer
        with pytest.raises(Unreachable):
            binder.search("anything", 5)
