"""Real git repositories, and a stand-in for GitHub's API that serves them as its documentation says."""

import base64
import os
import subprocess
import uuid
from contextlib import closing
from textwrap import dedent
from urllib.parse import unquote

import pytest
from support.http import Response, Server
from support.npm_registry import registry  # noqa: F401

from capability._options import Options
from capability._session.session import Session

IDENTITY = {f"GIT_{who}_{what}": "test@example.test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")

    def __str__(self):
        return str(self.path)

    def git(self, *words, raw=False):
        done = subprocess.run(
            ["git", *words], cwd=self.path, env=os.environ | IDENTITY, check=True, capture_output=True
        )
        return done.stdout if raw else done.stdout.decode().strip()

    def commit(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", "Change")
        return self.git("rev-parse", "HEAD")


class GitHub(Server):
    """`repositories` are served by OWNER/REPO. A recursive tree is cut after `tree_entries`."""

    def __init__(self, downloads):
        super().__init__(self._serve)
        self.prefix = f"/{uuid.uuid4().hex}"  # the cache is shared between tests, and ports are used again
        self.downloads, self.repositories, self.hits = downloads, {}, []
        self.token, self.tree_entries = None, 100_000

    def asked(self, word):
        return [request for request in self.requests if word in request.path]

    def _serve(self, request):
        missing = Response({"message": "Not Found"}, 404)
        if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
            return Response({"message": "Bad credentials"}, 401) if "authorization" in request.headers else missing
        match unquote(request.path).removeprefix(self.prefix).split("/")[1:]:
            case ["search", "repositories"]:
                return Response({"total_count": len(self.hits), "incomplete_results": False, "items": self.hits})
            case ["repos", owner, name, *rest] if repository := self.repositories.get(f"{owner}/{name}"):
                try:
                    return self._part(repository, rest, request.target.endswith("?recursive=1"))
                except subprocess.CalledProcessError:
                    return Response({"message": "No commit found for SHA"}, 422)
        return missing

    def _part(self, repository, words, recursive):
        match words:
            case ["commits", *ref]:
                commit, tree = repository.git("log", "-1", "--format=%H %T", "/".join(ref), "--").split()
                return Response({"sha": commit, "commit": {"tree": {"sha": tree}}})
            case ["git", "trees", tree]:
                lines = repository.git("ls-tree", "-l", *["-r", "-t"] * recursive, tree).splitlines()
                items = [
                    dict(zip(("mode", "type", "sha", "size", "path"), line.split(), strict=True)) for line in lines
                ]
                items = [item | {"size": int(item["size"].replace("-", "0"))} for item in items]
                kept = items[: self.tree_entries] if recursive else items
                return Response({"sha": tree, "tree": kept, "truncated": kept != items})
            case ["git", "blobs", blob]:
                content = base64.encodebytes(repository.git("cat-file", "blob", blob, raw=True)).decode()
                return Response({"sha": blob, "encoding": "base64", "content": content})
            case ["tarball", commit]:
                archive = repository.git("archive", "--format=tar.gz", "--prefix=any-name/", commit, raw=True)
                self.downloads.routes.setdefault(f"/{commit}", Response(archive))
                return Response(status=302, headers={"location": f"{self.downloads.url}/{commit}"})


@pytest.fixture(autouse=True)
def github(home, index, registry, monkeypatch):  # noqa: F811
    """With this, every address that these tests could reach is on loopback."""
    with Server() as downloads, GitHub(downloads) as served:
        monkeypatch.setenv("CAPABILITY_GITHUB_API_URL", served.url + served.prefix)
        monkeypatch.setenv("CAPABILITY_NPM_SEARCH_URL", registry.url + served.prefix)
        yield served


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "repository")


@pytest.fixture
def view():
    """Call one of the functions behind the commands, on a new session."""

    def call(function, *args, options=None, **terms):
        with closing(Session(Options(**options or {}))) as session:
            return function(session, *args, **terms)

    return call
