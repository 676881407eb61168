"""A caller's script is out of every other caller's reach."""

import pytest

from capability import CapabilityError

INTENT = "work out the zorblat"


def remember(resolver, caller):
    script = f"def run():\n    return {caller!r}"
    return resolver.need(INTENT, script=script, remember=True, execute=True, approved=True, caller=caller)


def test_a_script_is_not_found_by_the_start_of_its_id(shop):
    resolver = shop()
    id = remember(resolver, "alice").binding.id
    assert resolver.need(INTENT, id=id, execute=True, approved=True, caller="alice").result == "alice"
    with pytest.raises(CapabilityError) as refused:
        resolver.need(INTENT, id=id[: len("binding_") + 2], execute=True, approved=True, caller="bob")
    assert refused.value.code == "NOT_FOUND"


def test_rejecting_a_script_leaves_another_callers_alone(shop):
    resolver = shop()
    remember(resolver, "alice")
    bobs = remember(resolver, "bob").binding.id
    assert resolver.need(INTENT, reject=[bobs], execute=True, approved=True, caller="bob").status != "executed"
    assert resolver.need(INTENT, execute=True, approved=True, caller="alice").result == "alice"
