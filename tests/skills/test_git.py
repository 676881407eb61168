"""Skills in real git repositories."""

import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from protocol.conforming import assert_conforms
from skills.bundles import changes, entry, info, report, skills, skipped, write_skill


def git(*words):
    command = ["git", "-C", "repo", "-c", "user.name=T", "-c", "user.email=t@example.test", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit():
    git("add", "-A")
    git("commit", "-m", "Change")
    return git("rev-parse", "HEAD")


@pytest.fixture(autouse=True)
def first(monkeypatch, tmp_path):
    """The first commit of `repo`."""
    monkeypatch.setenv("CAPABILITY_CACHE", str(tmp_path / "cache"))
    write_skill("repo/skills/deploy", "First.", files={"guide.md": "one"})
    write_skill("repo/skills/retired")
    git("init", "-b", "main")
    return commit()


def move_on():
    write_skill("repo/skills/deploy", "Second.")
    write_skill("repo/skills/fresh")
    shutil.rmtree("repo/skills/retired")
    return commit()


def test_a_branch_stays_at_its_commit_until_it_is_refreshed(first, tmp_path):
    team = entry(git="repo", ref="main", path="skills")
    loaded = info("team/deploy", team)
    assert (loaded["commit"], loaded["path"], loaded["description"]) == (first, "skills/deploy/SKILL.md", "First.")
    second = move_on()
    checked = report(team, "check")
    assert changes(checked) == changes(report(team)) == (["fresh"], ["retired"], ["deploy"])
    assert (checked["commit"], checked["latestCommit"]) == (first, second)
    shutil.rmtree(tmp_path / "cache")
    assert info("team/deploy", team) == loaded
    assert changes(report(team, "refresh")) == changes(checked)
    assert (info("team/deploy", team)["commit"], list(skills(team))) == (second, ["team/deploy", "team/fresh"])


def test_a_tag_names_its_commit_and_uncommitted_files_do_not_count(first):
    git("tag", "-a", "v1.0", "-m", "One")
    move_on()
    write_skill("repo/skills/draft")
    assert info("team/deploy", entry(git=Path("repo").absolute().as_uri(), ref="v1.0"))["commit"] == first
    assert list(skills(entry(git="repo"))) == ["team/deploy", "team/fresh"]
    assert_conforms("team", providers=entry(git="repo"))


def test_a_remote_source_works_offline_and_keeps_its_password_out(first, monkeypatch, home, tmp_path):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            logins.append(self.headers["Authorization"])

    logins = []
    git("update-server-info")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=Path("repo").absolute())) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        team = entry(git=f"http://me:hunter22@127.0.0.1:{server.server_port}/.git", ref="main")
        loaded = info("team/deploy", team)
        server.shutdown()
    assert (loaded["commit"], set(logins)) == (first, {"Basic bWU6aHVudGVyMjI="})
    files = [path for folder in (home, tmp_path) for path in folder.rglob("*") if path.is_file()]
    assert b"hunter22" not in b"".join([str(loaded).encode(), *(path.read_bytes() for path in files)])
    monkeypatch.setenv("CAPABILITY_OFFLINE", "1")
    assert info("team/deploy", team, "guide.md")["content"] == "one"
    listed = report(team)
    assert (listed["state"], listed["tools"], "CAPABILITY_OFFLINE" in listed["detail"]) == ("ready", 2, True)
    assert report(team, "check")["state"] == "unreachable"


def test_links_are_followed_only_inside_the_repository(first):
    outside = write_skill(Path("outside").absolute(), files={"key": "secret"})
    write_skill("repo/shared/linked", files={"guide.md": "shared"})
    Path("repo/.claude").mkdir()
    Path("repo/.claude/skills").symlink_to("../skills")
    Path("repo/skills/linked").symlink_to("../shared/linked")
    Path("repo/skills/away").symlink_to(outside)
    Path("repo/skills/deploy/key").symlink_to(outside / "key")
    Path("repo/skills/vendored").mkdir()
    git("update-index", "--add", "--cacheinfo", f"160000,{first},skills/vendored")
    commit()
    team = entry(git="repo", path=".claude/skills")
    assert list(skills(team)) == ["team/deploy", "team/linked", "team/retired"]
    assert info("team/linked", team, "guide.md")["content"] == "shared"
    assert [file["path"] for file in info("team/deploy", team)["skippedFiles"]] == ["key"]
    assert skipped(team) == {
        ".claude/skills/away": "it is a link that leads out of the repository",
        ".claude/skills/vendored": "it is a submodule, which is not fetched",
    }


@pytest.mark.parametrize(("fields", "said"), [({"ref": "nope"}, "was not found"), ({"path": "nope"}, "has no folder")])
def test_a_wrong_ref_or_folder_is_reported(fields, said):
    listed = report(entry(git="repo", **fields))
    assert (listed["state"], said in listed["detail"]) == ("unavailable", True)
