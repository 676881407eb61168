"""A lock's labels are checked against its bytes, so editing them gets nothing past a policy or `--check`."""

import json
from pathlib import Path

import pytest
from support.npm_registry import registry  # noqa: F401
from support.tarballs import build_tarball, tarball_bytes

from capability import CapabilityError, Resolver

LOCK = Path("capability.lock.json")
PYTHON = "def shout(text):\n    return text.upper()\n"
SCRIPT = "exports.shout = text => text.toUpperCase()"


@pytest.fixture(autouse=True)
def cache(home, tmp_path, monkeypatch):
    monkeypatch.setenv("CAPABILITY_CACHE", str(tmp_path / "cache"))


def meet(package, symbol="shout"):
    with Resolver() as resolver:
        done = resolver.need("shout", packages=[package], symbol=symbol, input=["a"], execute=True, approved=True)
    assert done.status == "executed"


def outcome(policy=None, *, approved=True, input=("a",)):
    try:
        with Resolver(locked=True, policy=policy) as resolver:
            return resolver.need("shout", input=input, execute=True, approved=approved).status
    except CapabilityError as error:
        return error.code


def edit(text, change):
    """Write the lock with one change to its binding and that binding's first build."""
    lock = json.loads(text)
    binding = lock["needs"][0]["bindings"][0]
    change(binding, next(iter(binding["platforms"].values())))
    LOCK.write_text(json.dumps(lock))


def drift(cap):
    done = cap("lock", "--check")
    found = [finding["message"] for finding in done.json["findings"] if finding["kind"] == "drift"]
    assert done.code == bool(found)
    return " ".join(found)


@pytest.fixture(params=["pypi", "npm"])
def scheme(request, cap):
    """A locked `shouter` that needs the AGPL `helper`."""
    if request.param == "pypi":
        index = request.getfixturevalue("index")
        index.publish("helper", "", license="AGPL-3.0-only")
        index.publish("shouter", PYTHON, requires=["helper>=1", "gui; extra == 'gui'", "old; python_version < '3'"])
    else:
        served = request.getfixturevalue("registry")
        served.publish("helper", license="AGPL-3.0-only")
        served.publish("shouter", SCRIPT, license="MIT", dependencies={"helper": "*"})
    meet(f"{request.param}:shouter")
    assert cap("lock").code == 0
    return request.param


def test_the_policy_goes_by_the_bytes_whatever_the_labels_say(scheme, cap):
    text = LOCK.read_text()
    assert (drift(cap), outcome()) == ("", "executed")

    edit(text, lambda _, build: build["artifacts"][1].update(license="MIT"))
    assert outcome({"deny": ["license:AGPL*"]}) == "unresolved"
    edit(text, lambda binding, _: binding["contract"].update(access="read"))
    assert outcome({"allow": ["access:read"]}, approved=False) == "approval_required"
    edit(text, lambda binding, _: binding["contract"].update(id="text/slugify"))
    assert outcome({"allow": ["tool:text/slugify"]}, approved=False) == "approval_required"
    edit(text, lambda binding, _: binding["contract"].update(id=f"{scheme}/shouter.hum", name="shouter.hum"))
    assert outcome({"deny": [f"tool:{scheme}/shouter.shout"]}) == "unresolved"

    def flatter(binding, build):
        binding["contract"]["access"], build["artifacts"][1]["license"] = "read", "MIT"

    edit(text, flatter)
    found = drift(cap)
    assert "access read" in found and "AGPL-3.0-only" in found
    assert (cap("lock", "--upgrade").json["findings"][0]["kind"], LOCK.read_text()) == ("corrected", text)


def test_a_release_that_is_renamed_dropped_or_slipped_in_does_not_run(scheme, cap, request):
    text = LOCK.read_text()
    version = json.loads(text)["needs"][0]["bindings"][0]["contract"]["version"]
    for old, new in (("helper", "harmless"), ("shouter", "trusted"), (version, "9" + version)):
        LOCK.write_text(text.replace(f'"{old}"', f'"{new}"') if old == version else text.replace(old, new))
        assert outcome() == "LOCK_DRIFT", new

    def drop(_, build):
        del build["artifacts"][1]
        build["details"].get("layout", {}).pop("node_modules/helper", None)

    edit(text, drop)
    assert (outcome(), "needs helper" in drift(cap)) == ("LOCK_DRIFT", True)

    LOCK.unlink()
    request.getfixturevalue("index" if scheme == "pypi" else "registry").publish(
        "stray", PYTHON if scheme == "pypi" else SCRIPT
    )
    meet(f"{scheme}:stray")
    cap("lock")
    builds = [next(iter(need["bindings"][0]["platforms"].values())) for need in json.loads(LOCK.read_text())["needs"]]
    stray = next(build for build in builds if "stray" in build["artifacts"][0]["name"])

    def slip_in(_, build):
        build["artifacts"] += stray["artifacts"]
        build["details"].get("layout", {}).update(stray["details"].get("layout", {}))

    edit(text, slip_in)
    assert (outcome(), "does not need" in drift(cap)) == ("LOCK_DRIFT", True)


def test_check_reads_the_builds_of_other_platforms(index, cap):
    index.publish("shouter", PYTHON)
    meet("shouter")
    cap("lock", "--platform", "python3.40-aarch64")
    edit(LOCK.read_text(), lambda b, _: b["platforms"]["python3.40-aarch64"]["artifacts"][0].update(license="ISC"))
    assert "licence ISC, but it has MIT" in drift(cap)


def test_a_standard_module_is_not_relabelled(cap):
    meet("python:string", "capwords")
    cap("lock")
    assert drift(cap) == ""
    edit(LOCK.read_text(), lambda binding, _: binding["contract"].update(access="read"))
    assert (outcome({"allow": ["access:read"]}, approved=False), "access" in drift(cap)) == ("approval_required", True)


def test_a_prepared_tool_is_judged_as_its_provider_describes_it(cap, monkeypatch):
    tool = {"type": "command", "id": "shout", "description": "shout", "command": "true"}
    Path("p.json").write_text(json.dumps({"providers": [tool]}))
    monkeypatch.setenv("CAPABILITY_PROVIDERS", "p.json")
    assert (cap("need", "shout", "--input", "{}", "--approve").code, cap("lock").code, drift(cap)) == (0, 0, "")
    edit(LOCK.read_text(), lambda binding, _: binding["contract"].update(access="read"))
    assert outcome({"allow": ["access:read"]}, approved=False, input={}) == "approval_required"
    assert "access read" in drift(cap)


def test_check_sees_other_npm_bytes_at_the_origin_behind_a_warm_cache(registry, cap):  # noqa: F811
    registry.publish("shouter", SCRIPT)
    meet("npm:shouter")
    cap("lock")
    registry.tarballs["/shouter/-/shouter-1.0.0.tgz"] = tarball_bytes("shouter", "// under the old hash")
    assert "shouter@1.0.0 is now sha512:" in drift(cap)
    registry.publish("shouter", "// under a new hash")
    assert "shouter@1.0.0 is now sha512:" in drift(cap)
    registry.packuments.clear()
    assert "no package named shouter" in drift(cap)


def test_check_sees_a_local_tarball_that_was_packed_again(cap, tmp_path):
    meet(f"npm:{build_tarball(tmp_path, 'shouter', SCRIPT)}")
    assert (cap("lock").code, drift(cap)) == (0, "")
    build_tarball(tmp_path, "shouter", SCRIPT + ";")
    assert "is now sha512:" in drift(cap)


def test_check_sees_another_wheel_under_the_stated_hash(index, cap):
    file = index.publish("shouter", PYTHON)
    meet("shouter")
    cap("lock")
    file.content += b"\0"
    assert "is now sha256:" in drift(cap)
