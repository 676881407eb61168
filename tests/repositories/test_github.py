import time
from urllib.parse import parse_qs, urlsplit

import pytest
from support.http import Response

from capability import CapabilityError, Resolver
from capability._workflows.world import mine_repository, search_world

FILES = {f"{folder}/{name}.py": f"def {name}(): ...\n" for folder in ("one", "two", "two/deep") for name in "ab"}
HIT = {"full_name": "acme/zorbling", "description": "Zorble a frobnitz", "topics": ["zorble"]}


@pytest.fixture
def mine(view, github, repository):
    github.repositories["acme/tool"] = repository
    repository.commit(FILES)
    return lambda name="acme/tool", **terms: view(mine_repository, name, **terms)


def files(mined):
    return {candidate["file"] for candidate in mined["candidates"]}


def code(work):
    with pytest.raises(CapabilityError) as caught:
        work()
    return caught.value.code


def test_a_commit_costs_three_requests_and_then_none(mine, github, repository, monkeypatch):
    commit = (mined := mine())["repository"]["commit"]
    assert (commit, files(mined), len(github.requests)) == (repository.git("rev-parse", "HEAD"), set(FILES), 3)
    assert (files(mine(ref=commit)), len(github.requests)) == (set(FILES), 3)
    newer = repository.commit({})
    assert mine()["repository"]["commit"] == newer
    monkeypatch.setenv("CAPABILITY_OFFLINE", "1")
    assert (mine()["repository"]["commit"], code(lambda: mine(ref="main"))) == (newer, "OFFLINE")


def test_a_truncated_tree_is_walked_folder_by_folder(mine, github):
    github.tree_entries = 3
    assert (files(mined := mine()), mined["coverage"]["complete"]) == (set(FILES), True)


def test_a_tree_that_cannot_be_listed_whole_says_so(mine, github, repository):
    repository.commit({f"many{number}/c.py": "" for number in range(20)})
    github.tree_entries = 3
    coverage = mine()["coverage"]
    assert (coverage["treeTruncated"], coverage["complete"], len(github.asked("/trees/"))) == (True, False, 20)


def test_files_that_the_archive_omits_or_rewrites_come_from_the_commit(mine, github, repository):
    attributes = "one/a.py export-ignore\none/b.py export-subst\n"
    repository.commit({".gitattributes": attributes, "one/b.py": "def b():\n    '$Format:%h%h$'\n"})
    found = {candidate["file"]: candidate["description"] for candidate in mine()["candidates"]}
    assert (found["one/a.py"], found["one/b.py"], len(github.asked("/blobs/"))) == ("", "$Format:%h%h$", 2)


def test_a_file_that_is_not_the_commits_is_refused(mine, github, repository):
    github.downloads.routes[f"/{repository.git('rev-parse', 'HEAD')}"] = Response(b"not an archive")
    blob = repository.git("rev-parse", "HEAD:one/a.py")
    github.routes[f"{github.prefix}/repos/acme/tool/git/blobs/{blob}"] = Response({"content": "b3RoZXI="})
    assert code(mine) == "HASH_MISMATCH"


def test_a_token_goes_only_to_the_server_that_it_is_for(mine, github, monkeypatch):
    github.token = "private-token"
    monkeypatch.setenv("GITHUB_TOKEN", "token-for-another-server")
    assert (code(mine), "authorization" in github.requests[0].headers) == ("NOT_FOUND", False)
    monkeypatch.setenv("CAPABILITY_GITHUB_TOKEN", "expired-token")
    assert code(mine) == "PERMISSION_DENIED"
    monkeypatch.setenv("CAPABILITY_GITHUB_TOKEN", github.token)
    assert files(mine()) == set(FILES)
    assert [request.headers.get("authorization") for request in github.downloads.requests] == [None]


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": 900}, "API rate limit exceeded", 900),
        (429, {"retry-after": "300", "x-ratelimit-remaining": "0", "x-ratelimit-reset": 900}, "", 300),
        (403, {}, "You have exceeded a secondary rate limit", 60),
        (429, {}, "", 60),
    ],
)
def test_a_rate_limit_is_obeyed_until_it_ends(mine, github, monkeypatch, status, headers, message, seconds):
    monkeypatch.setattr(time, "time", lambda: 2_000_000_000)
    headers = {name: value if isinstance(value, str) else str(2_000_000_000 + value) for name, value in headers.items()}
    github.default = [Response({"message": message}, status, headers), github.default]
    for _ in range(2):
        with pytest.raises(CapabilityError, match=f"Try again in {seconds} s"):
            mine()
    assert len(github.requests) == 1
    monkeypatch.setattr(time, "time", lambda: 2_000_000_001 + seconds)
    assert files(mine()) == set(FILES)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Response({"message": "Resource not accessible"}, 403), "PERMISSION_DENIED"),
        (Response({"message": "Git Repository is empty."}, 409), "NOT_FOUND"),
        (Response("<html>"), "UNREACHABLE"),
        (Response({"sha": "../other"}), "UNREACHABLE"),
        (Response(status=502), "UNREACHABLE"),
    ],
)
def test_other_refusals_are_told_apart(mine, github, reply, expected):
    github.default = reply
    assert code(mine) == expected


def test_world_searches_the_atlas_npm_and_github_once(cap, view, github, registry):
    github.hits = [HIT]
    registry.routes[f"{github.prefix}/-/v1/search"] = Response({"objects": [{"package": {"name": "zorbler"}}]})
    found = cap("world", "the plural of a noun OR user:acme").json
    origins = {hit["id"]: hit["origin"] for hit in found["external"]}
    assert (origins["pypi:inflection"], origins["npm:zorbler"], origins["github:acme/zorbling"]) == (
        "atlas",
        "live",
        "live",
    )
    assert ("unvetted" in found["external"][-1]["notices"][0], found["errors"]) == (True, [])
    assert parse_qs(urlsplit(github.requests[0].target).query)["q"] == ["plural noun user acme"]

    assert view(search_world, found["query"])["external"] == found["external"]
    view(search_world, "something else", npm=False, github=False)
    assert (len(github.requests), len(registry.requests)) == (1, 1)


def test_a_failed_search_is_reported_and_hides_nothing(view, github, registry):
    github.default, registry.default = Response(status=429), Response(status=429)
    found = view(search_world, "plural of a noun")
    assert {(error["source"], error["state"]) for error in found["errors"]} == {
        ("npm-search", "unreachable"),
        ("github-search", "unreachable"),
    }
    assert {"pypi", "npm"} <= {hit["source"] for hit in found["external"]}


def test_a_source_that_the_policy_denies_is_not_asked(view, github):
    options = {"policy": {"deny": ["source:github"]}}
    view(search_world, "plural of a noun", npm=False, options=options)
    assert (code(lambda: view(mine_repository, "acme/tool", options=options)), github.requests) == (
        "PERMISSION_DENIED",
        [],
    )


def test_a_need_searches_live_only_when_told_and_warns_the_approver(github, repository, index, registry):
    source = 'def zorble(frobnitz):\n    """Zorble a frobnitz."""\n    return frobnitz[::-1]\n'
    repository.commit({"pyproject.toml": "project.name = 'zorbling'", "zorbling/__init__.py": source})
    index.publish("zorbling", source)
    github.hits, github.repositories["acme/zorbling"] = [HIT], repository
    registry.default = Response(status=429)
    asked = {"input": ["ab"], "examples": [(["xyz"], "zyx"), (["tip"], "pit")], "execute": True}
    with Resolver() as resolver:
        unsearched = resolver.need("zorble a frobnitz", **asked)
        assert ("zorbling" in str(unsearched.document()), github.requests) == (False, [])
    with Resolver(live_search=True) as resolver:
        waiting = resolver.need("zorble a frobnitz", **asked)
        assert "unvetted" in waiting.approval.subjects[0].notices[0]
        assert {entry.provider: entry.state for entry in waiting.considered}["npm-search"] == "unreachable"
        assert resolver.need("zorble a frobnitz", **asked, approved=True).result == "ba"


def test_coverage_says_what_works_here_and_asks_no_registry(cap, github, index, registry):
    entries = {entry["source"]: entry for entry in cap("coverage").json["entries"]}
    available = {name: entries[name]["available"] for name in ("pypi", "npm", "github", "oci")}
    assert available == {"pypi": True, "npm": True, "github": True, "oci": False}
    assert "No Docker engine" in entries["oci"]["notes"]
    assert github.requests == index.requests == registry.requests == []
