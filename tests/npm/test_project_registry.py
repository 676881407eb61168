"""npm gets no settings but ours, and a project's .npmrc only names registries, once it is trusted."""

import os
import shutil
from pathlib import Path

import pytest
from support.http import Response, Server
from support.npm_registry import Registry, write_npmrc
from support.tarballs import build_tarball, tarball_bytes

from capability import CapabilityError, need
from capability_binders.npm import _locking


def origin():
    return need("say the origin", packages=["npm:acme"], symbol="origin", input=[], execute=True, approved=True)


def refusal(call, *args):
    with pytest.raises(CapabilityError) as caught:
        call(*args)
    return caught.value


def test_a_projects_registry_serves_only_that_project_once_trusted(cap, registry, empty_cache, tmp_path, monkeypatch):
    registry.publish("acme", "exports.origin = () => 'user'")
    monkeypatch.setenv("NPM_TOKEN", "s3cret-token")
    with Registry() as own:
        own.publish("acme", "exports.origin = () => 'project'")
        login = f"{own.url.removeprefix('http:')}/:_authToken=${{NPM_TOKEN}}"
        Path(".npmrc").write_text(f"registry={own.url}/\n{login}\nlogs-dir={tmp_path / 'logs'}\nproxy={registry.url}\n")
        assert (refusal(origin).code, own.requests, registry.requests) == ("UNTRUSTED_INDEX", [], [])

        assert cap("providers", "trust").json["indexes"] == [{"setting": "registry", "value": f"{own.url}/"}]
        inside = origin()
        assert (inside.result, registry.requests, (tmp_path / "logs").exists()) == ("project", [], False)
        assert not [request for request in own.requests if "authorization" in request.headers]

        assert cap("lock").code == 0
        copy = shutil.copytree(Path.cwd(), tmp_path / "copy")
        assert "127.0.0.1" not in next(copy.glob("*.lock*")).read_text()
        cap("providers", "trust", cwd=copy)
        locked = cap("need", "say the origin", "--input", "[]", "--approve", "--locked", cwd=copy)
        assert locked.json["result"] == "project"
    monkeypatch.chdir(tmp_path)
    assert origin().result == "user"
    picked = cap("need", "x", "--id", inside.binding.id, "--input", "[]", "--approve")
    assert picked.json["error"]["code"] == "STALE_BINDING"


def test_a_program_in_the_working_folder_is_not_taken_for_npm_or_node(registry, bind, tmp_path, monkeypatch):
    registry.publish("acme")
    for program in map(Path, ("npm", "node")):
        program.write_text(f"#!/bin/sh\ntouch {tmp_path / 'ran'}\n")
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f".:{os.environ['PATH']}")
    assert (bind("acme").locator, (tmp_path / "ran").exists()) == ("npm:acme@1.0.0", False)


@pytest.mark.parametrize("bundled", [[], ["stray"]])
def test_not_even_an_older_npm_fetches_an_address_that_a_package_names(registry, bind, tmp_path, monkeypatch, bundled):
    permissive = [flag.replace("=none", "=all") for flag in _locking._FLAGS]
    monkeypatch.setattr(_locking, "_FLAGS", permissive)
    with Server(Response(tarball_bytes("stray", ""))) as elsewhere:
        fields = {"dependencies": {"stray": f"{elsewhere.url}/stray.tgz"}, "bundleDependencies": bundled}
        registry.publish("inner", **fields)
        for reference in (build_tarball(tmp_path, "outer", "", dependencies={"inner": "*"}), "inner"):
            try:
                names = [artifact.name for artifact in bind(reference).artifacts]
            except CapabilityError as error:
                names = [error.code]
            assert names == ["UNRESOLVABLE"] or (bundled and "npm:stray" not in names)
        assert elsewhere.requests == []


def test_a_redirect_carries_no_token_to_another_server(registry, bind):
    with Registry() as moved:
        moved.publish("acme", dependencies={"base": "*"})
        moved.publish("base")
        registry.default = lambda request: Response(status=302, headers={"location": moved.url + request.path})
        write_npmrc(f"registry={registry.url}/", f"{registry.url.removeprefix('http:')}/:_authToken=s3cret-token")
        assert len(bind("acme").artifacts) == 2
        assert all("authorization" in request.headers for request in registry.requests)
        assert not any("authorization" in request.headers for request in moved.requests)


def test_the_users_proxy_and_age_limit_apply(registry, bind):
    far = f"http://127.0.0.2:{registry.port}"  # nothing listens there
    registry.publish("acme", dist={"tarball": None})
    registry.publish("acme", version="2.0.0", days_old=10, dist={"tarball": None})

    def forward(request):
        return registry.answer(type(request)(request.method, request.target.removeprefix(far), request.headers, b""))

    with Server(forward) as proxy:
        write_npmrc(f"registry={far}/", f"proxy={proxy.url}", "noproxy=none.invalid", "min-release-age=30")
        assert bind("acme").locator == "npm:acme@1.0.0"


def test_advisories_are_not_asked_for_once_the_user_turns_audits_off(registry, bind, new_binder):
    registry.publish("acme")
    write_npmrc(f"registry={registry.url}/", "audit=false")
    assert new_binder().advisories(bind("acme")) == []
    assert "POST" not in [request.method for request in registry.requests]


def test_a_refused_token_is_not_shown(registry, empty_cache):
    registry.default = lambda request: Response({"error": request.headers["authorization"]}, 401)
    write_npmrc(f"registry={registry.url}/", f"{registry.url.removeprefix('http:')}/:_authToken=s3cret-token")
    error = refusal(origin)
    assert (error.code, "s3cret" in error.message) == ("INDEX_UNREACHABLE", False)


def test_a_release_that_bundles_its_dependency_is_locked_alone(registry, bind):
    files = {"index.js": "", "node_modules/inside/package.json": '{"name": "inside", "version": "1.0.0"}'}
    registry.publish("acme", files, dependencies={"inside": "1.0.0"}, bundleDependencies=["inside"])
    assert [artifact.name for artifact in bind("acme").artifacts] == ["npm:acme"]
