import base64
import json
from pathlib import Path

import pytest
from support.http import Response, Server

from capability import CapabilityError
from capability._workflows.world import mine_repository
from capability_binders.github._references import parse_reference

SERVICE = {
    "pyproject.toml": """\
        [project]
        name = "Wordy_Tools"
        version = "1.0"
        [project.scripts]
        wordy = "wordy.cli:main"
        """,
    "src/wordy/__init__.py": "from wordy._text import shout\n",
    "src/wordy/_text.py": '''\
        def _helper(): ...

        def shout(text: str, marks: int = 1):
            """Turn text into upper case with exclamation marks."""
        ''',
    "src/wordy/cli.py": """\
        import argparse
        def main():
            parser = argparse.ArgumentParser(description="Change words.")
            parser.add_argument("-l", "--loud")
            parser.add_subparsers().add_parser("count", help="Count the words.")
        """,
    "src/wordy/_web.py": '''\
        router = APIRouter(prefix="/v1")
        @router.get("/words/{word}")
        def look_up(word):
            """Look a word up."""
        @app.route("/notes", methods=["POST", "PUT"])
        def save(): ...
        ''',
    "web/package.json": json.dumps(
        {"name": "@wordy/web", "main": "dist/index.js", "bin": "serve.js", "scripts": {"postinstall": "x"}}, indent=1
    ),
    "web/src/index.ts": "\n/** Reverse a string. */\nexport function reverse(text: string): string { return text }\n",
    "web/serve.js": "// Alive?\napp.get('/health', (q, r) => r.end());\nclient.get('/other', {a: 1});\n",
    "api/openapi.yaml": "openapi: 3.0.0\npaths:\n  /pets:\n    get:\n      summary: List pets\n    post: {}\n",
    "examples/make-rhymes.py": "def rhyme(word): ...\n\nif __name__ == '__main__':\n    shout('a')\n",
    "scripts/release": "#!/bin/sh\n# Cut a release.\n",
    "README.md": "# Wordy\nCall `shout`.\n\n    $ wordy count\n\n`GET /v1/words/:id`\n`DELETE /cache`\n",
    "tests/test_text.py": "def test_shout():\n    assert shout('a')\n",
    "node_modules/other/index.js": "export function foreign() {}\n",
    "main.go": "package main\n",
}
ONE = {"tool.py": "def one(): ...\n"}


@pytest.fixture
def mine(view):
    return lambda repository, **terms: view(mine_repository, str(repository), **terms)


def names(mined):
    return [candidate["id"] for candidate in mined["candidates"]]


def test_functions_commands_and_routes_are_found_with_file_and_line(mine, repository):
    commit = repository.commit(SERVICE)
    mined = mine(repository)
    found = {candidate["id"]: candidate for candidate in mined["candidates"]}
    assert {name: f"{item['file']}:{item['line']}" for name, item in found.items()} == {
        "wordy.shout": "src/wordy/_text.py:3",
        "wordy.cli.main": "src/wordy/cli.py:2",
        "make-rhymes.rhyme": "examples/make-rhymes.py:1",
        "@wordy/web.reverse": "web/src/index.ts:3",
        "cli:wordy": "pyproject.toml:5",
        "cli:wordy count": "src/wordy/cli.py:5",
        "cli:web": "web/package.json:4",
        "cli:examples/make-rhymes.py": "examples/make-rhymes.py:3",
        "cli:scripts/release": "scripts/release:1",
        "http:GET /v1/words/{word}": "src/wordy/_web.py:2",
        "http:POST /notes": "src/wordy/_web.py:5",
        "http:PUT /notes": "src/wordy/_web.py:5",
        "http:GET /health": "web/serve.js:2",
        "http:GET /pets": "api/openapi.yaml:4",
        "http:POST /pets": "api/openapi.yaml:6",
        "http:DELETE /cache": "README.md:7",
    }
    assert not any(item["executable"] for item in found.values())
    assert [(place["kind"], place["file"], place["line"]) for place in found["wordy.shout"]["evidence"][1:]] == [
        ("docs", "README.md", 2),
        ("example", "examples/make-rhymes.py", 4),
        ("test", "tests/test_text.py", 2),
    ]
    assert [found[name]["evidence"][1]["line"] for name in ("cli:wordy count", "http:GET /v1/words/{word}")] == [4, 6]
    assert (found["cli:wordy"]["description"], found["cli:wordy"]["options"]) == ("Change words.", ["--loud"])
    assert [hint["name"] for hint in mined["packageHints"]] == ["wordy-tools", "@wordy/web"]
    assert (mined["repository"]["commit"], mined["unsupportedExtensions"]) == (commit, [".go"])
    assert [(hazard["kind"], hazard["line"]) for hazard in mined["hazards"]] == [("install-script", 6)]


def test_the_command_ranks_by_a_query_and_writes_its_document(cap, repository):
    repository.commit(SERVICE)
    done = cap(
        "mine",
        "github",
        ".",
        "--query",
        "make text upper case",
        "--limit",
        2,
        "--out",
        "../m.json",
        cwd=repository.path,
    )
    assert (names(done.json)[0], len(names(done.json)), done.json["total"]) == ("wordy.shout", 2, 16)
    assert json.loads((repository.path.parent / "m.json").read_text()) == done.json


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "setup.py": "N = 'a-b'\nsetup(name=N, entry_points={'console_scripts': ['ab = ab:go']})",
                "ab.py": "def go(): 1",
            },
            ["ab.go", "cli:ab"],
        ),
        (
            {
                "setup.cfg": "[metadata]\nname = ab\n[options]\npackage_dir =\n  = code",
                "code/ab/__init__.py": "def go(): 1",
            },
            ["ab.go"],
        ),
        (
            {
                "pyproject.toml": "[broken",
                "package.json": "[]",
                "bad.py": "def (",
                "src/ok.py": b"\xef\xbb\xbfdef go(): 1\r\n",
            },
            ["ok.go"],
        ),
        (
            {
                "a/pyproject.toml": "project.name = 'a'",
                "a/src/a/__init__.py": "def go(): 1",
                "b.js": "exports.b = () => 1",
            },
            ["a.go", "b.b"],
        ),
        ({"site/urls.py": "urlpatterns = [path('a/', view), path('b/', include('b'))]"}, ["http:ANY /a/"]),
        (
            {"run.js": "#!/usr/bin/env node\nrequire('commander').program.command('add <a>')"},
            ["cli:run.js", "cli:run.js add"],
        ),
    ],
)
def test_other_layouts_are_read(mine, repository, files, expected):
    repository.commit(files)
    assert names(mine(repository)) == expected


def test_a_ref_pins_its_commit_and_uncommitted_changes_are_not_read(mine, repository):
    first = repository.commit(ONE)
    repository.git("tag", "--annotate", "v1", "--message", "One")
    repository.git("branch", "release/one")
    repository.commit({"tool.py": "def two(): ...\n"})
    (repository.path / "tool.py").write_text("def three(): ...\n")
    assert names(mine(repository)) == ["tool.two"]
    for mined in (
        mine(repository, ref="v1"),
        mine(f"{repository}@release/one"),
        mine(f"file://{repository}@{first[:8]}"),
    ):
        assert (mined["repository"]["commit"], names(mined)) == (first, ["tool.one"])
    with pytest.raises(CapabilityError) as caught:
        mine(repository, ref="absent")
    assert caught.value.code == "NOT_FOUND"


def test_what_is_past_a_bound_is_counted_and_not_read(mine, repository):
    repository.commit({"a.py": "def a(): ...", "b.py": "def b(): ...", "big.py": "def big(): ...\n" + "#" * 100})
    mined = mine(repository, max_files=1, max_file_bytes=50)
    skipped = mined["coverage"]["skipped"]
    assert (names(mined), skipped["overLimit"], skipped["tooLarge"], mined["coverage"]["complete"]) == (
        ["a.a"],
        1,
        1,
        False,
    )


def test_nothing_of_a_repository_runs(mine, repository, tmp_path, monkeypatch):
    canary, program = tmp_path / "ran", tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {canary}\n")
    program.chmod(0o755)
    (tmp_path / "outside.py").write_text("def outside(): ...\n")
    (repository.path / "link.py").symlink_to(tmp_path / "outside.py")
    code = f"open({str(canary)!r}, 'w')\n"
    commit = repository.commit(
        {"setup.py": code, "tool.py": code + "def one(): ...", ".gitattributes": "* filter=x diff=x"}
    )
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{commit},inner")
    repository.git("commit", "--quiet", "--message", "Add a submodule")
    for hook in ("post-checkout", "reference-transaction", "post-index-change", "pre-auto-gc"):
        (repository.path / ".git/hooks" / hook).symlink_to(program)
    for key in ("core.fsmonitor", "filter.x.smudge", "filter.x.clean", "diff.x.textconv", "uploadpack.packObjectsHook"):
        repository.git("config", key, str(program))
    monkeypatch.setenv("GIT_WORK_TREE", str(repository))  # as inside one of the user's own hooks
    mined = mine(repository)
    assert (names(mined), canary.exists()) == (["tool.one"], False)
    assert {hazard["kind"] for hazard in mined["hazards"]} == {"setup-script", "filter", "link", "submodule"}


def test_a_partial_clone_does_not_fetch_by_its_own_command(mine, repository, tmp_path):
    repository.commit(ONE)
    blob = repository.git("rev-parse", "HEAD:tool.py")
    (repository.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    for key, value in {"url": str(repository), "promisor": "true", "uploadpack": f"touch {tmp_path}/ran;"}.items():
        repository.git("config", f"remote.origin.{key}", value)
    with pytest.raises(CapabilityError):
        mine(repository)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "written",
    [
        *("--upload-pack=x", "ext::sh -c x", "ssh://-oProxyCommand=x/a", "ssh://-u@example.test/a", "-h:a", "name"),
        *("a/..", "a/b@--upload-pack=x", "a/b@main:refs/x", "a/b@../../user", "a/b@", "a/b#version=/etc/x.whl"),
    ],
)
def test_an_address_or_ref_cannot_become_an_option_or_a_path(written):
    with pytest.raises(CapabilityError) as caught:
        parse_reference(written)
    assert caught.value.code == "INVALID_REFERENCE"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("github:a/b.js@v1", ("github", "a/b.js", "v1")),
        ("https://github.com/a/b.git", ("github", "a/b", None)),
        ("https://github.com/a/b/tree/fix/it", ("github", "a/b", "fix/it")),
        ("git@example.test:a/b.git@pkg@1.0", ("git", "git@example.test:a/b.git", "pkg@1.0")),
        ("git+ssh://git@example.test:22/a/b", ("git", "ssh://git@example.test:22/a/b", None)),
        ("https://me:secret@example.test/a/b@main", ("git", "https://example.test/a/b", "main")),
    ],
)
def test_repositories_are_named_as_people_write_them(written, meant):
    wanted = parse_reference(written)
    assert (wanted.kind, wanted.name, wanted.ref) == meant


def test_a_folder_that_is_no_checkout_is_explained(mine, repository):
    repository.commit({"inner/tool.py": ""})
    with pytest.raises(CapabilityError, match="Name the top of its checkout"):
        mine(repository.path / "inner")
    Path("link").symlink_to(repository.path)
    with pytest.raises(CapabilityError, match="real path"):
        mine("./link@main")


def test_a_git_address_is_read_and_its_login_goes_only_there(mine, repository, monkeypatch):
    commit = repository.commit(ONE)
    repository.git("update-server-info")
    expected = "Basic " + base64.b64encode(b"me:open-sesame").decode()

    def serve(request):
        file = repository.path / ".git" / request.path.partition(f"{commit}.git/")[2]
        if request.headers.get("authorization") != expected:
            return Response(status=401, headers={"www-authenticate": 'Basic realm="git"'})
        return Response(file.read_bytes()) if file.is_file() else Response(status=404)

    with Server(serve) as server, Server() as other:
        address = f"127.0.0.1:{server.port}/{commit}.git"
        with pytest.raises(CapabilityError) as caught:
            mine(f"http://{address}")
        assert caught.value.code == "PERMISSION_DENIED"
        mined = mine(f"http://me:open-sesame@{address}")
        assert (names(mined), "open-sesame" in json.dumps(mined)) == (["tool.one"], False)

        server.default = Response(status=302, headers={"location": f"{other.url}/info/refs"})
        with pytest.raises(CapabilityError):
            mine(f"http://me:open-sesame@{address}")
        assert other.requests == []
    monkeypatch.setenv("CAPABILITY_OFFLINE", "1")
    assert mine(f"http://{address}")["repository"]["commit"] == commit
