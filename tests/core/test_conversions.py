"""A value of the wrong type is converted if that loses nothing, and refused otherwise."""

import pytest
from support.scripted_server import Scripted, tool

from capability import CapabilityError, Resolver

FIELDS = {
    "count": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    "price": {"type": "number"},
    "full": {"type": "boolean"},
    "id": {"type": "string"},
    "level": {"enum": [1, 2]},
    "tags": {"type": "array", "items": {"type": "string"}},
    "either": {"type": ["string", "integer"]},
    "options": {"type": "object"},
}


def test_only_what_loses_nothing_is_converted(tmp_path):
    server = Scripted(tmp_path / "server", [tool("echo", inputSchema={"type": "object", "properties": FIELDS})])
    given = {"count": "5", "price": "1.5", "full": "true", "id": 42, "level": "2", "tags": "[7]", "either": "3"}
    sent = {"count": 5, "price": 1.5, "full": True, "id": "42", "level": 2, "tags": ["7"], "either": "3"}
    with Resolver(providers={"providers": [server.entry()]}, acquire=False, keep_values=True) as tools:
        done = tools.need("x", id="scripted/echo", input=given, execute=True, approved=True)
        assert (done.result, done.receipt.input) == (sent, given)
        assert [item.result for item in done.ability.map([given])] == [sent]
        lossy = [("count", "007"), ("count", "5.5"), ("full", "yes"), ("id", 1.1), ("id", 1234567890123456800)]
        for name, value in [*lossy, ("id", True), ("tags", "a,b"), ("options", '{"a": {"$file": "b"}}')]:
            with pytest.raises(CapabilityError, match=name):
                done.ability(**{name: value})
    assert len(server.events("call")) == 2


def test_a_batch_of_pure_calls_is_converted_too():
    with Resolver(acquire=False) as tools:
        slugify = tools.need("x", id="text/slugify").ability
        assert [item.result for item in slugify.map([{"text": "A B", "lowercase": "false"}])] == [{"slug": "A-B"}]
