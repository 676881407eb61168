import json
from pathlib import Path

import pytest

from capability import Resolver

pytestmark = [pytest.mark.docker, pytest.mark.usefixtures("engine")]
LOCK = Path("capability.lock.json")


def status(policy=None, **terms):
    with Resolver(locked="packages" not in terms, policy=policy) as resolver:
        return resolver.need("run a command", input={}, execute=True, **{"approved": True} | terms).status


@pytest.mark.parametrize("held_by", ["registry", "engine"])
def test_an_image_is_judged_by_its_own_documents_not_by_the_lock(cap, registry, engine, held_by):
    name = registry.name()
    image = registry.push(f"{name}:one", Labels={"org.opencontainers.image.licenses": "AGPL-3.0-only"})
    registry.index(f"{name}:1", [image])
    if held_by == "engine":
        engine.pull(name, "one")
        container = engine.create_container(f"{name}:one")
        engine.commit(container, name := registry.name(), "1")
        engine.remove_container(container)
    assert status(packages=[f"oci:{name}:1"]) == "executed"
    assert (cap("lock").code, cap("lock", "--check").code, status()) == (0, 0, "executed")

    lock = json.loads(LOCK.read_text())
    [binding] = lock["needs"][0]["bindings"]
    binding["contract"]["access"] = "read"
    for artifact in next(iter(binding["platforms"].values()))["artifacts"]:
        artifact.update(name="oci:trusted", license="MIT")
    LOCK.write_text(json.dumps(lock))
    assert [status({"deny": [rule]}) for rule in ("license:AGPL*", f"package:oci:{name}")] == ["unresolved"] * 2
    assert status({"allow": ["access:read", "package:oci:trusted"]}, approved=False) == "approval_required"
    assert cap("lock", "--check").code == 1
