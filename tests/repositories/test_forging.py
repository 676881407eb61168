import json
from pathlib import Path

import pytest
from protocol.conforming import assert_conforms

from capability import CapabilityError, Resolver
from capability._workflows.world import forge_repository

TEXT = '''\
def shout(text):
    """Turn text into upper case."""
    return text.upper()

def twice(text):
    return text * 2
'''
WHEEL = {"wordy/__init__.py": "from wordy._text import shout, twice\n", "wordy/_text.py": TEXT}
PROJECT = {
    "pyproject.toml": "[project]\nname = 'wordy'\nversion = '1.0'\n",
    **{f"src/{k}": v for k, v in WHEEL.items()},
}
SCRIPT = "/** Reverse text. */\nexports.reverse = text => [...text].reverse().join('');\n"
NODE = {"js/package.json": json.dumps({"name": "backwards", "version": "1.0.0"}), "js/index.js": SCRIPT}


@pytest.fixture
def forge(view, repository):
    return lambda **terms: view(forge_repository, str(repository), **terms)


def refusal(forge, **terms):
    with pytest.raises(CapabilityError) as caught:
        forge(**terms)
    return caught.value


def test_a_function_runs_from_the_wheel_that_matches_the_commit(cap, github, repository, index):
    commit = repository.commit(PROJECT | {"tests/test_text.py": ""})
    github.repositories["acme/wordy"] = repository
    wheel = index.publish("wordy", WHEEL)
    index.publish("wordy", "newer = True", version="2.0")
    words = ("forge", "github", "acme/wordy", "--candidate", "wordy.shout", "--execute", ["hi"], "--directory", "out")
    cap("approvals", "approve", cap(*words).json["approval"]["id"])
    done = cap(*words).json
    assert (done["result"], done["descriptor"]["verified"]) == ("HI", True)
    ran = done["receipt"]["binding"]
    assert ran["locator"] == f"github:acme/wordy@{commit}#package=pypi:wordy&version=1.0"
    assert ran["artifacts"][0]["digest"] == f"sha256:{wheel.sha256}"
    assert json.loads(Path("out/binding.json").read_text())["digest"] == ran["digest"]
    assert "error" not in cap(*words).json  # a binding is replaced, and nothing else is
    Path("out/binding.json").write_text('{"mine": 1}')
    assert cap(*words).json["error"]["code"] == "ALREADY_EXISTS"
    assert Path("out/binding.json").read_text() == '{"mine": 1}'


def test_a_named_repository_is_searched_for_a_plan_in_the_right_package(repository, index, registry):
    repository.commit(PROJECT | NODE)
    index.publish("wordy", WHEEL)
    registry.publish("backwards", {"index.js": SCRIPT, "README.md": "Added when it was published."})
    terms = {"input": ["abc"], "packages": [f"github:{repository}@main"], "execute": True, "approved": True}
    with Resolver() as resolver:
        loud = resolver.need("upper case", examples=[(["a"], "A"), (["xy"], "XY")], **terms)
        backwards = resolver.need("reverse text", examples=[(["ab"], "ba"), (["xyz"], "zyx")], **terms)
        assert (loud.result, loud.assurance, loud.ability("again")) == ("ABC", "examples", "AGAIN")
    assert (backwards.result, backwards.receipt.metadata["source"]["package"]) == ("cba", "npm:backwards@1.0.0")


def test_a_mismatch_needs_the_flag_and_shows_in_the_receipt(cap, repository, index):
    repository.commit(PROJECT)
    index.publish("wordy", WHEEL | {"wordy/_text.py": TEXT.replace("upper()", "title()")})
    words = ("forge", repository, "--symbol", "shout", "--execute", ["hi"], "--approve")
    assert cap(*words).json["error"]["code"] == "SOURCE_MISMATCH"
    with Resolver() as resolver, pytest.raises(CapabilityError, match=r"wordy/_text\.py differs"):
        resolver.need("shout", packages=[f"github:{repository}"], input=["hi"], execute=True, approved=True)

    done = cap(*words, "--allow-unverified-source").json
    receipt, source = done["receipt"], done["receipt"]["metadata"]["source"]
    assert (done["result"], source["verified"], source["differences"]) == ("Hi", False, ["wordy/_text.py differs"])
    assert "custom:unverified-source" in receipt["effects"]
    assert any(line.startswith("Unverified source") for line in receipt["binding"]["evidence"])


@pytest.mark.parametrize(
    ("files", "options", "difference"),
    [
        (WHEEL | {"wordy/extra.py": ""}, {}, "wordy/extra.py is not in the commit"),
        (WHEEL | {"start.pth": "import os"}, {}, "start.pth is not in the commit"),
        (WHEEL | {"wordy-1.0.dist-info/hidden.py": ""}, {}, "wordy-1.0.dist-info/hidden.py is not in the commit"),
        ({"wordy/__init__.py": WHEEL["wordy/__init__.py"]}, {}, "src/wordy/_text.py is left out"),
        (WHEEL | {"wordy/_text.py": "fixture = 1\n"}, {}, "wordy/_text.py differs"),
        ({"LICENSE": "MIT"}, {}, "it holds none of the commit's source files"),
        (WHEEL, {"requires": ["stowaway"]}, "it depends on stowaway, which the commit does not declare"),
        (WHEEL, {"scripts": {"wordy": "os:system"}}, "its command wordy is not one that the commit declares"),
    ],
)
def test_a_wheel_with_some_matching_files_does_not_pass(forge, repository, index, files, options, difference):
    repository.commit(PROJECT | {"LICENSE": "MIT", "tests/fixtures/wordy/_text.py": "fixture = 1\n"})
    index.publish("stowaway", "")
    index.publish("wordy", files, **options)
    assert difference in refusal(forge, version="1.0").details["differences"]


@pytest.mark.parametrize(
    ("files", "fields", "difference"),
    [
        ({"node_modules/inside/index.js": ""}, {}, "node_modules/inside/index.js is not in the commit"),
        ({"test.js": "other"}, {"main": "test.js"}, "package.json has another `main`"),
    ],
)
def test_an_npm_package_with_some_matching_files_does_not_pass(forge, repository, registry, files, fields, difference):
    repository.commit(NODE | {"js/test.js": "other"})
    registry.publish("backwards", {"index.js": SCRIPT} | files, **fields)
    assert refusal(forge, version="1.0.0").details["differences"] == [difference]


def test_a_tag_names_the_release_and_line_endings_do_not_count(forge, repository, index):
    commit = repository.commit(
        PROJECT | {"pyproject.toml": "project.name = 'wordy'\nproject.dependencies = ['Its_Own>=1']"}
    )
    repository.git("tag", "v1.1")
    index.publish("its-own", "")
    index.publish(
        "wordy", WHEEL | {"wordy/_text.py": TEXT.replace("\n", "\r\n").encode()}, version="1.1", requires=["its-own"]
    )
    index.publish("wordy", "newer = True", version="2.0")
    assert forge(ref="v1.1").reference.endswith(f"@{commit}#package=pypi:wordy&version=1.1")


def test_a_version_that_the_build_takes_from_the_source_is_found(forge, repository, index):
    files = {"wordy/__init__.py": "__version__ = '0.9'\n"}
    repository.commit({"setup.cfg": "[metadata]\nname = wordy\nversion = attr: wordy.__version__\n", **files})
    index.publish("wordy", files, version="0.9")
    index.publish("wordy", "newer = True", version="2.0")
    assert forge().reference.endswith("version=0.9")


def test_what_is_not_published_cannot_be_forged(forge, repository, index):
    repository.commit({"tool.py": "@app.get('/a')\ndef one(): ...", "package.json": '{"name": "own", "private": true}'})
    assert "declares no public" in refusal(forge).message
    assert "openapi provider" in refusal(forge, candidate="http:GET /a").message
    assert "The nearest are tool.one" in refusal(forge, candidate="tool.on").message
    repository.commit({"pyproject.toml": "project.name = './local-1.0-py3-none-any.whl'"})
    assert (refusal(forge).code, index.requests) == ("NOT_PUBLISHED", [])
    repository.commit(PROJECT)
    assert refusal(forge).code == "NOT_PUBLISHED"


def test_it_conforms_to_the_protocol(github, repository, index):
    repository.commit(PROJECT)
    github.repositories["acme/wordy"] = repository
    index.publish("wordy", WHEEL)
    assert_conforms("github", package="github:acme/wordy")


def test_a_lock_cannot_hide_that_a_package_differs_from_its_commit(cap, repository, index):
    repository.commit(PROJECT)
    index.publish("wordy", WHEEL | {"wordy/more.py": ""})
    need, lock = ("need", "shout", "--input", ["a"], "--approve"), Path("capability.lock.json")
    assert cap(*need, "--package", f"github:{repository}#unverified", "--symbol", "shout").code == 0
    assert (cap("lock").code, cap("lock", "--check").code) == (0, 0)
    edited = json.loads(lock.read_text())
    [binding] = edited["needs"][0]["bindings"]
    binding["authority"]["effects"].remove("custom:unverified-source")
    lock.write_text(json.dumps(edited))
    assert "custom:unverified-source" in cap(*need, "--locked").json["receipt"]["effects"]
    binding["locator"] = binding["locator"].removesuffix("&unverified")
    next(iter(binding["platforms"].values()))["details"]["source"] |= {"verified": True, "differences": []}
    lock.write_text(json.dumps(edited))
    assert cap("lock", "--check").code == 1
