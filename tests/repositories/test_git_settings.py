"""git gets the user's settings for reaching a server, and no others."""

import base64
from pathlib import Path

import pytest
from support.http import Response, Server

from capability import CapabilityError
from capability._artifacts.git import open_commit
from capability._host import Host


def commit_at(address):
    with open_commit(Host(), address) as snapshot:
        return snapshot.commit


def test_helpers_and_rewrites_apply_but_not_the_working_folders_or_a_header_for_everyone(repository, monkeypatch):
    commit = repository.commit({"tool.py": ""})
    repository.git("update-server-info")

    def serve(request):
        file = repository.path / ".git" / request.path.partition(f"{commit}.git/")[2]
        if request.headers.get("authorization") != "Basic " + base64.b64encode(b"me:a b").decode():
            return Response(status=401, headers={"www-authenticate": 'Basic realm="git"'})
        return Response(file.read_bytes()) if file.is_file() else Response(status=404)

    with Server(serve) as server, Server() as other:
        for key, value in {
            "credential.helper": '!f() { printf "username=me\\npassword=a b\\n"; }; f',
            f"url.{server.url}/.insteadOf": f"{other.url}/old/",
            "http.extraHeader": "X-Token: s3cret",
        }.items():
            repository.git("config", "--file", Path.home() / ".gitconfig", key, value)
        repository.git("config", f"url.{other.url}/.insteadOf", f"{other.url}/old/{commit}")
        monkeypatch.chdir(repository.path)
        assert (commit_at(f"{other.url}/old/{commit}.git"), other.requests) == (commit, [])
        assert not any("x-token" in request.headers for request in server.requests)


def test_a_header_for_one_server_does_not_follow_its_redirect(repository):
    with Server() as other, Server(Response(status=302, headers={"location": f"{other.url}/info/refs"})) as server:
        repository.git("config", "--file", Path.home() / ".gitconfig", f"http.{server.url}/.extraHeader", "X-Token: s3")
        with pytest.raises(CapabilityError):
            commit_at(f"{server.url}/moved.git")
        assert (server.requests[0].headers["x-token"], other.requests) == ("s3", [])
