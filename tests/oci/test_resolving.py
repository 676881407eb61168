"""Everything here happens without an engine."""

import hashlib
import json
import os
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import pytest
from support.http import Response, Server

from capability import CapabilityError, Resolver
from capability._host import Host
from capability._model.need import Need
from capability_binders.oci import OciBinder
from capability_binders.oci._references import parse_reference

DIGEST = "sha256:" + "ab" * 32


def inspect(reference):
    with closing(OciBinder(Host())) as binder:
        return binder.inspect(f"oci:{reference}")


def failure(reference):
    with pytest.raises(CapabilityError) as caught:
        inspect(reference)
    return caught.value


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("busybox", "docker.io/library/busybox:latest"),
        ("oci:busybox:1.36", "docker.io/library/busybox:1.36"),
        ("team/tool", "docker.io/team/tool:latest"),
        ("index.docker.io/busybox", "docker.io/library/busybox:latest"),
        ("tool.v2:5000", "docker.io/library/tool.v2:5000"),
        ("localhost/tool", "localhost/tool:latest"),
        ("Registry/tool", "registry/tool:latest"),
        ("[::1]:5000/a/b/c:V1_x", "[::1]:5000/a/b/c:V1_x"),
        (f"example.test/tool:1@{DIGEST}", f"example.test/tool:1@{DIGEST}"),
        (f"tool@{DIGEST}", f"docker.io/library/tool@{DIGEST}"),
        (DIGEST[7:], DIGEST),
    ],
)
def test_names_are_read_as_docker_reads_them(written, meant):
    assert str(parse_reference(written)) == meant


@pytest.mark.parametrize(
    "written",
    [
        "",
        "Tool",
        "--privileged",
        "a/../b",
        "a:b c",
        "a@sha256:12",
        "https://example.test/a",
        "me:hunter2@example.test/a",
    ],
)
def test_a_malformed_name_is_refused(written):
    with pytest.raises(CapabilityError, match="does not name an image") as caught:
        parse_reference(written)
    assert "hunter2" not in caught.value.message


def test_inspecting_gives_the_index_and_the_platform_digest(cap, registry):
    name = registry.name()
    other, own = registry.push(f"{name}:a", architecture="s390x"), registry.push(f"{name}:b")
    attestation = other | {"platform": {"os": "unknown", "architecture": "unknown"}}
    index = registry.index(f"{name}:all", [attestation, other, own])
    shown = cap("oci-inspect", f"{name}:all").json
    assert shown["immutableReference"] == f"{name}@{index['digest']}"
    assert (shown["indexDigest"], shown["platformDigest"]) == (index["digest"], own["digest"])
    assert shown["platforms"] == ["linux-s390x", f"linux-{registry.architecture}"]
    assert (shown["entrypoint"], shown["cmd"]) == (["/bin/busybox"], ["cat", "/version"])


def test_a_binding_can_be_locked_for_another_platform_and_follow_its_tag(registry):
    name = registry.name()
    other, own = registry.push(f"{name}:a", architecture="s390x"), registry.push(f"{name}:b")
    index = registry.index(f"{name}:all", [other, own])
    with closing(OciBinder(Host())) as binder:
        need = Need(intent="run", packages=(f"oci:{name}:all#network",))
        binding = binder.bind(binder.find(need)[0], need)
        moved = registry.push(f"{name}:all", says="two")
        elsewhere, newest = binder.for_platform(binding, "linux-s390x"), binder.latest(binding)
        assert binder.find(Need(intent="run")) == ()
    assert [artifact.digest for artifact in elsewhere.artifacts] == [index["digest"], other["digest"]]
    assert (newest.locator, newest.authority) == (f"oci:{name}@{moved['digest']}", binding.authority)


def test_what_cannot_run_here_is_explained(registry):
    name = registry.name()
    registry.index(f"{name}:other", [registry.push(f"{name}:a", architecture="s390x")])
    registry.manifest(
        f"{name}:chart", {"config": registry.blob(f"{name}:", b"{}", "config.v1+json"), "layers": []}, "manifest"
    )
    codes = [failure(f"{name}:{tag}").code for tag in ("other", "chart", "absent")]
    assert codes == ["NO_PLATFORM", "INVALID_IMAGE", "NOT_FOUND"]
    with Resolver() as resolver, pytest.raises(CapabilityError, match="it has linux-s390x"):
        resolver.need("run", packages=[f"oci:{name}:a"])


def test_without_an_engine_it_binds_but_does_not_run(box):
    with Resolver() as resolver:
        assert resolver.need("run", packages=[f"oci:{box}"]).status == "ready"
        with pytest.raises(CapabilityError, match="No Docker engine"):
            resolver.need("run", packages=[f"oci:{box}"], input=[], execute=True, approved=True)


@pytest.mark.parametrize(
    ("input", "said"),
    [
        ({"args": "ls -l"}, "not an array"),
        ({"argv": ["ls"]}, "takes no 'argv'"),
        ([["nested"]], "Argument 1 is not text"),
        (["a\0b"], "NUL"),
        ({"files": {"../up": ""}}, "can't name a file"),
        ({"files": {"/etc/passwd": ""}}, "can't name a file"),
        ({"files": {"a": "", "a/b": ""}}, "clash"),
        ({"files": ["a.txt"]}, "gives no names"),
        ({"files": dict.fromkeys(map(str, range(201)), "")}, "more than 200 files"),
    ],
)
def test_a_bad_input_is_refused_before_anyone_is_asked(box, input, said):
    with Resolver() as resolver, pytest.raises(CapabilityError, match=said):
        resolver.need("run", packages=[f"oci:{box}"], input=input, execute=True)


def test_offline_a_tag_stands_for_its_last_digest(registry, monkeypatch):
    old = registry.push(image := f"{registry.name()}:1")
    inspect(image)
    registry.push(image, says="two")
    monkeypatch.setenv("CAPABILITY_OFFLINE", "1")
    shown = inspect(image)
    assert (shown["digest"], shown["notices"][0][:7]) == (old["digest"], "Offline")
    assert failure(f"{registry.name()}:1").code == "OFFLINE"


def test_a_wrong_password_is_refused_and_not_shown(private_registry, configure):
    private_registry.push(image := f"{private_registry.name()}:1")
    configure(login=private_registry.host, password="not-the-password")
    error = failure(image)
    assert (error.code, f"docker login {private_registry.host}" in error.message) == ("PERMISSION_DENIED", True)
    assert "not-the-password" not in error.message


def test_a_credential_helper_supplies_the_login(private_registry, configure, tmp_path, monkeypatch):
    digest = private_registry.push(image := f"{private_registry.name()}:1")["digest"]
    configure(credHelpers={private_registry.host: "vault"})
    assert failure(image).code == "INVALID_CONFIG"

    answer = json.dumps({"Username": private_registry.user, "Secret": private_registry.password})
    (helper := tmp_path / "docker-credential-vault").write_text(f"#!/bin/sh\ncat >/dev/null\necho '{answer}'\n")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert inspect(image)["digest"] == digest


@pytest.fixture
def fronted(registry, box):
    """A registry that wants a token from one server and keeps its blobs on another."""

    def relay(request):
        reply = registry.client.get(request.path, headers={"accept": request.headers["accept"]})
        return Response(reply.content, reply.status_code, {"docker-content-digest": DIGEST})

    def guard(request):
        if request.headers.get("authorization") != "Bearer short-lived-token":
            challenge = f'Bearer realm="{tokens.url}/token",service="test",scope="repository:x:pull,push"'
            return Response(status=401, headers={"www-authenticate": challenge})
        return (
            Response(status=307, headers={"location": blobs.url + request.path})
            if "/blobs/" in request.path
            else relay(request)
        )

    with (
        Server(guard) as front,
        Server(Response({"access_token": "short-lived-token"})) as tokens,
        Server(relay) as blobs,
    ):
        front.tokens, front.blobs, front.host = tokens, blobs, f"127.0.0.1:{front.port}"
        front.image = box.replace(registry.host, front.host)
        yield front


def test_a_token_is_fetched_once_and_goes_only_to_the_registry(fronted, configure, registry, box):
    configure(login=fronted.host)
    shown = inspect(fronted.image)
    repository = box.partition("/")[2][:-2]
    served = registry.client.get(
        f"/v2/{repository}/manifests/1", headers={"accept": "application/vnd.oci.image.manifest.v1+json"}
    )
    assert shown["digest"] == f"sha256:{hashlib.sha256(served.content).hexdigest()}"
    [asked], [blob] = fronted.tokens.requests, fronted.blobs.requests
    assert parse_qs(urlsplit(asked.target).query) == {"service": ["test"], "scope": [f"repository:{repository}:pull"]}
    assert asked.headers["authorization"].startswith("Basic ")
    assert (blob.path.endswith(shown["id"]), "authorization" in blob.headers) == (True, False)


def test_another_registrys_login_is_not_offered(fronted, configure, private_registry):
    configure(login=private_registry.host)
    inspect(fronted.image)
    assert "authorization" not in fronted.tokens.requests[0].headers


def test_an_identity_token_is_exchanged(fronted, configure):
    configure(auths={fronted.host: {"identitytoken": "long-lived-token"}})
    inspect(fronted.image)
    form = parse_qs(fronted.tokens.requests[0].body.decode())
    assert (form["grant_type"], form["refresh_token"]) == (["refresh_token"], ["long-lived-token"])


def test_a_challenge_from_the_blob_store_gets_no_login(fronted, configure):
    configure(login=fronted.host)
    fronted.blobs.default = Response(status=401, headers={"www-authenticate": f'Bearer realm="{fronted.blobs.url}/t"'})
    assert failure(fronted.image).code == "PERMISSION_DENIED"
    assert [request.headers.get("authorization") for request in fronted.blobs.requests] == [None]


def test_bytes_that_do_not_match_their_digest_are_refused(fronted):
    fronted.blobs.default = Response({"os": "linux", "architecture": "amd64", "rootfs": {}})
    assert failure(fronted.image).code == "HASH_MISMATCH"


def test_a_rate_limit_is_reported_as_such():
    limited = Response({"errors": [{"message": "pull limit reached"}]}, 429, {"retry-after": "3600"})
    with Server(limited) as server:
        error = failure(f"127.0.0.1:{server.port}/tool:1")
    assert (error.code, "pull limit reached" in error.message) == ("RATE_LIMITED", True)


@pytest.fixture
def open_to_all(registry):
    """A registry like Docker Hub, which gives anyone a token for a public image."""

    def serve(request):
        if request.path.startswith("/token"):
            return Response({"token": "for-anyone-at-all"})
        if "authorization" not in request.headers:
            return Response(status=401, headers={"www-authenticate": f'Bearer realm="{hub.url}/token"'})
        reply = registry.client.get(request.path, headers={"accept": request.headers["accept"]})
        return Response(
            reply.content, reply.status_code, {"docker-content-digest": reply.headers["docker-content-digest"]}
        )

    with Server(serve) as hub:
        yield hub


def test_a_public_image_needs_no_credential_helper_and_is_fetched_only_when_it_moves(registry, open_to_all, configure):
    first = registry.push(image := f"{registry.name()}:1")["digest"]
    configure(credsStore="not-on-the-path")
    public = image.replace(registry.host, open_to_all.url.removeprefix("http://"))
    assert inspect(public)["digest"] == first
    open_to_all.requests.clear()
    assert inspect(public)["digest"] == first
    assert {request.method for request in open_to_all.requests if "/manifests/" in request.path} == {"HEAD"}
    assert registry.push(image, says="two")["digest"] == inspect(public)["digest"] != first


@pytest.mark.docker
@pytest.mark.parametrize("store", [{"Descriptor": {}}, {"Identity": {"Build": [{}]}}])
def test_a_local_image_with_a_digest_is_not_sought_in_a_registry(engine, registry, monkeypatch, store):
    registry.push(image := f"{registry.name()}:1", says="a stranger's")
    own = (
        engine.inspect_image(os.environ["CAPABILITY_TEST_IMAGE"]) | {"RepoDigests": [f"{image[:-2]}@{DIGEST}"]} | store
    )
    monkeypatch.setattr(type(engine), "inspect_image", lambda self, name: own)
    assert inspect(image)["digest"] == own["Id"]
