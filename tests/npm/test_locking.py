import hashlib
import json
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest
from protocol.conforming import assert_conforms
from support.http import Response
from support.npm_registry import Registry, write_npmrc
from support.tarballs import build_tarball, tarball_bytes

from capability import CapabilityError, need
from capability._model.errors import Unreachable
from capability._model.need import Need

COMMIT = "0123456789abcdef0123456789abcdef01234567"


def versions(binding):
    return [f"{artifact.name}@{artifact.version}" for artifact in binding.artifacts]


def failure(action, *args, **options):
    with pytest.raises(CapabilityError) as caught:
        action(*args, **options)
    return caught.value


def run(package, symbol, *args):
    return need(symbol, packages=[f"npm:{package}"], symbol=symbol, input=list(args), execute=True, approved=True)


def test_a_closure_is_locked_laid_out_and_opened_again_from_nothing(registry, empty_cache, new_binder, monkeypatch):
    for version in ("1.0.0", "2.0.0"):
        registry.publish("leaf", f"module.exports = '{version}'", version=version, root="odd-folder")
    registry.publish("middle", "module.exports = require('leaf')", dependencies={"leaf": "^1"})
    source = "exports.both = () => [require('leaf'), require('alias')]"
    registry.publish("@team/top", source, license="ISC", dependencies={"leaf": "^2", "alias": "npm:middle@^1"})

    done = run("@team/top", "both")
    binding = done.binding
    assert (done.result, done.call, binding.locator) == (["2.0.0", "1.0.0"], "top.both()", "npm:@team/top@1.0.0")
    assert versions(binding) == ["npm:@team/top@1.0.0", "npm:leaf@1.0.0", "npm:leaf@2.0.0", "npm:middle@1.0.0"]
    digest = hashlib.sha512(registry.tarballs["/@team/top/-/top-1.0.0.tgz"]).hexdigest()
    assert (binding.artifacts[0].digest, binding.artifacts[0].license) == (f"sha512:{digest}", "ISC")
    assert "127.0.0.1" not in json.dumps([binding.document(), done.receipt.document()])
    assert {"The registry gives no gitHead.", "The registry lists no provenance."} <= set(done.receipt.binding.evidence)

    shutil.rmtree(empty_cache)
    new_binder().fetch(binding)
    registry.requests.clear()
    monkeypatch.setenv("CAPABILITY_OFFLINE", "1")
    runner = new_binder().open(binding)
    assert (runner.call(binding, []).value, registry.requests) == (["2.0.0", "1.0.0"], [])
    runner.close()


def test_install_scripts_never_run_whatever_the_configuration(registry, empty_cache, tmp_path, monkeypatch):
    marker = tmp_path / "ran"
    scripts = dict.fromkeys(("preinstall", "install", "postinstall", "prepare", "prepack"), f"touch {marker}")
    registry.publish("eager", "", scripts=scripts, hasInstallScript=True)
    Path(".npmrc").write_text("ignore-scripts=false\n")
    Path("package.json").write_text(json.dumps({"scripts": scripts, "workspaces": ["*"]}))
    monkeypatch.setenv("npm_config_ignore_scripts", "false")
    path = build_tarball(tmp_path, "outer", "exports.one = () => 1", scripts=scripts, dependencies={"eager": "*"})
    done = run(path, "one")
    assert (done.result, marker.exists()) == (1, False)
    assert [notice.partition(" has an install script")[0] for notice in done.notes] == ["outer 1.0.0", "eager 1.0.0"]


def test_other_bytes_than_those_stated_are_refused(registry, empty_cache):
    registry.publish("swapped", "exports.one = () => 1")
    registry.tarballs["/swapped/-/swapped-1.0.0.tgz"] = tarball_bytes("swapped", "exports.one = () => 2")
    assert failure(run, "swapped", "one").code == "HASH_MISMATCH"


def test_a_release_with_only_sha1_is_checked_and_locked_by_a_stronger_hash(registry, bind):
    registry.publish("old", dist={"integrity": None})
    registry.publish("forged", dist={"integrity": None, "shasum": "0" * 40})
    binding, content = bind("old"), registry.tarballs["/old/-/old-1.0.0.tgz"]
    assert binding.artifacts[0].digest == f"sha256:{hashlib.sha256(content).hexdigest()}"
    assert "only a SHA-1" in binding.notices[0]
    assert failure(bind, "forged").code == "HASH_MISMATCH"


@pytest.mark.parametrize("where", ["git+{url}/repository.git", "{url}/elsewhere.tgz", "file:../../somewhere"])
def test_dependencies_outside_a_registry_are_refused(registry, bind, where):
    registry.publish("inner", dependencies={"stray": where.format(url=registry.url)})
    registry.publish("outer", dependencies={"inner": "*"})
    assert "git repository, a URL or a path" in failure(bind, "outer").message
    assert not [request for request in registry.requests if "repository" in request.path]


@pytest.mark.parametrize("text", ["owner/repo", "x@github:o/r", "x@file:..", "--global", "@scope", "a b", "x@y.tar"])
def test_a_reference_is_a_name_and_nothing_else(new_binder, text):
    assert failure(new_binder().find, Need(intent="x", packages=(f"npm:{text}",))).code == "INVALID_INPUT"


def test_the_latest_tag_and_the_cool_down_choose_the_release(registry, bind):
    registry.publish("helper", version="1.0.0")
    registry.publish("helper", version="1.1.0", days_old=1)
    registry.publish("tool", version="1.0.0", dependencies={"helper": "^1"})
    registry.publish("tool", version="3.0.0", tag="next")
    registry.publish("tool", version="2.0.0", days_old=0, dependencies={"helper": "^1"})
    registry.publish("newborn", days_old=0)
    assert versions(bind("tool")) == ["npm:tool@1.0.0", "npm:helper@1.0.0"]
    pinned = bind("tool@2.0.0")
    assert versions(pinned) == ["npm:tool@2.0.0", "npm:helper@1.0.0"]
    assert "within the cool-down" in pinned.notices[0]
    assert (failure(bind, "newborn").code, failure(bind, "tool@^9").code) == ("TOO_NEW", "NOT_FOUND")


def test_notices_origin_and_inspection(registry, bind, cap):
    attestations = {"url": f"{registry.url}/a", "provenance": {"predicateType": "https://slsa.dev/provenance/v1"}}
    fields = {"gitHead": COMMIT, "deprecated": "use \x1b[31manother", "bin": "cli.js", "keywords": ["case"]}
    registry.publish("camelcaes", days_old=10, dist={"attestations": attestations}, **fields)
    binding = bind("camelcaes")
    provenance = {"predicateType": "slsa.dev/provenance/v1", "verified": False}
    assert binding.contract.metadata == {"gitHead": COMMIT, "provenance": provenance}
    assert binding.notices[0] == r"camelcaes 1.0.0 is deprecated (use \x1b[31manother)."
    assert ("10 days ago" in binding.notices[1], "same as camelcase" in binding.notices[2]) == (True, True)
    shown = cap("npm-inspect", "camelcaes", "--version", "1.0.0").json
    assert (shown["gitHead"], shown["provenance"], shown["bins"]) == (COMMIT, provenance, {"camelcaes": "cli.js"})
    assert shown["integrity"] == registry.packuments["camelcaes"]["versions"]["1.0.0"]["dist"]["integrity"]
    assert registry.downloads == []


def test_size_is_refused_before_any_download(registry, bind):
    registry.publish("bulky", dist={"unpackedSize": 500 * 2**20})
    assert (failure(bind, "bulky", named=False).code, registry.downloads) == ("TOO_LARGE", [])


def test_a_missing_package_differs_from_a_failing_registry(registry, bind):
    registry.routes["/ailing"] = Response(status=500)
    missing, ailing = failure(bind, "absent"), failure(bind, "ailing")
    assert (missing.code, isinstance(missing, Unreachable), isinstance(ailing, Unreachable)) == (
        "NOT_FOUND",
        False,
        True,
    )


def test_a_token_goes_only_to_its_own_registry(registry, empty_cache, monkeypatch):
    with Registry() as private, Registry() as files:
        private.authorization = "Bearer s3cret-token"
        registry.publish("open", "module.exports = 2")
        stored = files.publish(
            "@corp/tool", source := "exports.two = () => require('open')", dependencies={"open": "*"}
        )
        private.publish("@corp/tool", source, dependencies={"open": "*"}, dist=stored["dist"])
        private.tarballs.clear()
        monkeypatch.setenv("CORP_TOKEN", "s3cret-token")
        login = f'{private.url.removeprefix("http:")}/:_authToken = "${{CORP_TOKEN}}"'
        write_npmrc("; mine\r", f"registry={registry.url}\r", f"@corp:registry={private.url}/ # ours\r", login)
        assert run("@corp/tool", "two").result == 2
        assert files.downloads == ["tool-1.0.0.tgz"]
        assert not [request for request in registry.requests + files.requests if "authorization" in request.headers]


def test_a_private_certificate_authority_is_trusted_as_node_trusts_it(registry, bind, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subject = ("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    making = ("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate)
    subprocess.run([*making, *subject], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    with Registry(tls) as private:
        private.publish("guarded")
        write_npmrc(f"registry={private.url}/")
        assert isinstance(failure(bind, "guarded"), Unreachable)
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(certificate))
        assert versions(bind("guarded")) == ["npm:guarded@1.0.0"]


def test_a_lock_is_reused_and_can_be_upgraded_moved_and_advised_on(registry, bind, new_binder):
    builds = {"tool-x64": ("linux", "x64"), "tool-arm64": ("linux", "arm64"), "tool-mac": ("darwin", "arm64")}
    for name, (system, processor) in builds.items():
        registry.publish(name, os=[system], cpu=[processor])
    first = registry.publish("tool", optionalDependencies=dict.fromkeys(builds, "1.0.0"))
    binding, binder = bind("tool"), new_binder()
    registry.publish("tool", version="1.1.0")
    assert bind("tool").digest == binding.digest
    assert versions(binder.latest(binding)) == ["npm:tool@1.1.0"]
    for platform, build in (("node22-aarch64", "tool-arm64"), ("node20-x86_64", "tool-x64")):
        moved = binder.for_platform(binding, platform)
        assert (versions(moved)[1:], moved.details["platform"]) == ([f"npm:{build}@1.0.0"], platform)
    assert failure(binder.open, binder.for_platform(binding, "node4-x86_64")).code == "STALE_BINDING"
    first["deprecated"] = "broken"
    assert binder.advisories(binding) == ["tool 1.0.0 is deprecated (broken)."]
    hole = {"id": 7, "title": "Slow pattern", "vulnerable_versions": "<1.1.0"}
    registry.routes["/-/npm/v1/security/advisories/bulk"] = Response({"tool": [hole]})
    assert binder.advisories(binding)[1:] == ["tool 1.0.0 has a known vulnerability, 7 (Slow pattern), in <1.1.0."]


def test_without_node_the_source_is_unavailable_and_python_carries_on(cap, tmp_path, index, registry):
    without = {"PATH": str(tmp_path)}
    refused = cap("need", "x", "--package", "npm:ms", env=without)
    assert (refused.json["error"]["code"], "Install Node" in refused.json["error"]["message"]) == ("NO_RUNTIME", True)
    states = {
        entry["provider"]: entry["state"] for entry in cap("solve", "book a flight", env=without).json["considered"]
    }
    assert (states["npm"], states["pypi"]) == ("unavailable", "searched")


def test_the_binder_conforms(registry, empty_cache):
    registry.publish("plain", "exports.one = () => 1")
    assert_conforms("npm", package="npm:plain")
