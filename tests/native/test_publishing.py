"""What an archive holds, and what writing one replaces."""

import subprocess
import zipfile
from pathlib import Path

import pytest


def packed(done):
    with zipfile.ZipFile(done.json["archive"]) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("rules", ["reverse/.gitignore", ".gitignore", ".git/info/exclude"])
def test_ignored_files_and_credentials_are_not_published(cli, project, rules):
    folder = project()
    if not rules.startswith("reverse"):
        subprocess.run(["git", "init", "-q"], check=True)
        subprocess.run(["git", "config", "core.fsmonitor", "touch ran"], check=True)
    Path(rules).write_text("local_*.py\ndumps/\n!local_kept.py\n")
    private = ["local_settings.py", "parts/dumps/users.csv", "parts/credentials.json"]
    for name in (*private, "parts/__init__.py", "local_kept.py"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("")
    done = cli("registry-entry", folder, "--add-to", "site/index.json")
    assert set(done.json["leftOut"]) == set(private)
    assert set(packed(done)) == {
        "ability.py",
        "capability.json",
        "pyproject.toml",
        "parts/__init__.py",
        "local_kept.py",
    }
    assert not list(Path().rglob("ran"))


def test_a_checkout_that_ignores_the_whole_project_has_no_say(cli, project):
    subprocess.run(["git", "init", "-q"], check=True)
    Path(".gitignore").write_text("*")
    folder = project()
    assert cli("registry-entry", folder).code == 0
    (folder / ".gitignore").write_text("ability.py")
    assert "git ignores it" in cli("registry-entry", folder).json["error"]["message"]


def test_without_git_a_project_that_ignores_files_is_not_packed(cli, project, monkeypatch):
    (project() / ".gitignore").write_text("local.py")
    monkeypatch.setenv("PATH", "/nowhere")
    assert cli("registry-entry", "reverse").json["error"]["code"] == "NO_RUNTIME"


def test_a_published_gap_does_not_tell_of_its_authors_tools(cli):
    Path("p.json").write_text('{"providers": [{"type": "mcp", "id": "payroll", "command": "/no/such/server"}]}')
    cli("gap", "fly", "--providers", "p.json", "--no-acquire", "--out", "gap.json")
    cli("build-gap", "gap.json", "made")
    assert "payroll" in Path("made/gap.json").read_text()
    done = cli("registry-entry", "made", "--add-to", "site/index.json")
    assert b"payroll" not in b"".join(packed(done).values())
    assert cli("install", "local/fly", "--index", "site/index.json", "--force").code == 0


def test_an_archive_replaces_only_an_archive_of_its_kind(cli, project):
    assert cli("registry-entry", project()).code == cli("registry-entry", project("def run(text): ...")).code == 0
    with zipfile.ZipFile(mine := Path("reverse/dist/reverse-1.0.0.zip"), "w") as archive:
        archive.write("reverse/pyproject.toml", "pyproject.toml")
    before = mine.read_bytes()
    assert cli("registry-entry", "reverse").json["error"]["code"] == "ALREADY_EXISTS"
    assert mine.read_bytes() == before
