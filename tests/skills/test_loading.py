"""Loading a skill, its files and its relations."""

import base64
import hashlib
import os
from pathlib import Path

import pytest
from skills.bundles import entry, info, write_skill

from capability import CapabilityError
from capability._model import limits

TEAM = entry(path="skills")
PNG = b"\x89PNG\r\n\x1a\n\0"


def test_a_skill_lists_its_files_and_each_loads_exactly():
    write_skill("skills/pdf", files={"references/guide é.md": "a\r\nb", "logo.png": PNG})
    assert info("team/pdf", TEAM)["files"] == [
        {"path": "logo.png", "size": 9, "digest": f"sha256:{hashlib.sha256(PNG).hexdigest()}"},
        {"path": "references/guide é.md", "size": 4, "digest": "sha256:" + hashlib.sha256(b"a\r\nb").hexdigest()},
    ]
    assert info("team/pdf", TEAM, "./references\\guide é.md")["content"] == "a\r\nb"
    assert info("team/pdf", TEAM, "logo.png")["content"] == {"$bytes": base64.b64encode(PNG).decode()}


def test_no_file_leads_out_of_its_bundle():
    bundle = write_skill("skills/pdf", files={"guide.md": "inside", ".env": "KEY=1", ".env.example": "KEY="})
    write_skill("skills/pdf-too", files={"guide.md": "a neighbour's"})
    (outside := Path("outside.txt").absolute()).write_text("outside")
    links = {"file": outside, "folder": outside.parent, "near": "../pdf-too/guide.md", "loop": ".", "keys": ".env"}
    for name, target in (links | {"alias.md": "guide.md"}).items():
        (bundle / name).symlink_to(target)
    (bundle / os.fsdecode(b"caf\xe9")).touch()
    loaded = info("team/pdf", TEAM)
    assert [file["path"] for file in loaded["files"]] == [".env.example", "alias.md", "guide.md"]
    assert {file["path"] for file in loaded["skippedFiles"]} == {*links, ".env", "caf\\xe9"}
    for path, said in {
        "../../outside.txt": "is outside the skill",
        str(outside): "is outside the skill",
        "folder/outside.txt": "leads out",
        "file": "leads out",
        "keys": "holds secrets",
        "nothing.md": "It has .env.example, alias.md, guide.md",
    }.items():
        with pytest.raises(CapabilityError, match=said):
            info("team/pdf", TEAM, path)


def test_a_damaged_copy_is_made_again(monkeypatch, tmp_path):
    monkeypatch.setenv("CAPABILITY_CACHE", str(tmp_path))
    write_skill("skills/pdf", body="Genuine.")
    before = info("team/pdf", TEAM)
    [archive] = tmp_path.glob("skills/*/*.zip")
    archive.write_bytes(archive.read_bytes().replace(b"Genuine", b"Altered"))
    assert info("team/pdf", TEAM) == before
    archive.with_name("index.json").write_text("[")
    assert info("team/pdf", TEAM) == before
    write_skill("skills/pdf", body="Edited.")
    assert info("team/pdf", TEAM)["content"].endswith("Edited.")
    assert not archive.exists()


def edges(loaded):
    return [(one["from"], one["relation"], one.get("id"), one["depth"]) for one in loaded["relations"]]


@pytest.mark.parametrize(
    "declared",
    [
        "requires: [ocr, fonts]\n",
        "requires:\n- ocr\n- team/fonts\n",
        "requires: ocr fonts\n",
        "metadata:\n  requires: OCR, fonts\n",
        "metadata:\n  catalogue.requires: ocr, fonts\n",
        "relationships: {requires: [ocr, fonts]}\n",
    ],
)
def test_relations_are_read_wherever_they_are_declared(declared):
    write_skill("skills/pdf", more=declared)
    for name in ("ocr", "fonts"):
        write_skill(f"skills/{name}")
    assert [one["id"] for one in info("team/pdf", TEAM)["relations"]] == ["team/ocr", "team/fonts"]


def test_relations_are_followed_through_cycles_and_across_sources():
    write_skill("skills/a", more="requires: b\nconflicts: absent\nsupersedes: a\n")
    write_skill("skills/b", more="complements: a\nalternatives: mine\n")
    write_skill(".agents/skills/mine")
    loaded = info("team/a", TEAM)
    assert edges(loaded) == [
        ("team/a", "requires", "team/b", 1),
        ("team/a", "conflicts", None, 1),
        ("team/a", "supersedes", "team/a", 1),
        ("team/b", "complements", "team/a", 2),
        ("team/b", "alternatives", "skill/mine", 2),
    ]
    assert (loaded["relations"][1]["missing"], "relationsTruncated" in loaded) == (True, False)
    assert loaded["referencedBy"] == [{"id": "team/b", "relation": "complements"}]


def test_a_disabled_skill_is_no_relation(cap):
    write_skill(".agents/skills/a", more="requires: b\n")
    write_skill(".agents/skills/b", more="complements: a\n")
    assert cap("context", "disable", "skill/b").code == 0
    loaded = info("skill/a")
    assert (edges(loaded), loaded["referencedBy"]) == ([("skill/a", "requires", None, 1)], [])


def test_relations_are_bounded():
    for number in range(6):
        write_skill(f"skills/s{number}", more=f"requires: s{number + 1}\n")
    write_skill("skills/wide", more=f"requires: {' '.join(f'n{number}' for number in range(80))}\n")
    deep, wide = info("team/s0", TEAM), info("team/wide", TEAM)
    assert ([one["id"] for one in deep["relations"]], len(wide["relations"])) == (["team/s1", "team/s2", "team/s3"], 50)
    assert deep["relationsTruncated"] is wide["relationsTruncated"] is True


def test_credentials_are_neither_served_nor_copied(monkeypatch, tmp_path, cap):
    monkeypatch.setenv("CAPABILITY_CACHE", str(tmp_path))
    secret = "Zq81" * 12
    named = [".envrc", "prod.env", ".netrc", ".npmrc", "token.json", "a/credentials.json", "id_rsa", ".aws/config"]
    private = dict.fromkeys([*named, "gmail_token.pickle", "API_KEY.txt", "client_secret_12.json", "mine.md"], secret)
    private |= {
        "config.json": f'{{"apiKey": "{secret}"}}',
        "settings.yaml": f"user: me\npassword: {secret}\n",
        "server.pem": f"-----BEGIN RSA PRIVATE KEY-----\n{secret}\n",
        "office.md": f"A={secret}\n",
    }
    public = {
        "tokens.json": '{"color": "red"}',
        "credentials.example.json": '{"token": "abcdefgh1"}',
        "options.yaml": "api_key: YOUR_API_KEY\ntoken: ${TOKEN}\n",
        "references/credentials.md": "A key starts with -----BEGIN PRIVATE KEY-----.",
        "scripts/token.py": "token = read_token",
        "id_rsa.pub": "ssh-rsa",
    }
    bundle = write_skill("skills/mail", files=private | public)
    for name in ("SKILL.md", "mine.md", "office.md"):
        (bundle / name).chmod(0o644 if name == "SKILL.md" else 0o600)
    (bundle / "alias.md").symlink_to("config.json")
    loaded = info("team/mail", TEAM)
    assert {file["path"] for file in loaded["files"]} == public.keys()
    assert {file["path"] for file in loaded["skippedFiles"]} == {*private, "alias.md"}
    assert not [path for path in tmp_path.glob("skills/*/*") if secret.encode() in path.read_bytes()]
    (bundle / "SKILL.md").chmod(0o600)
    cap("context", "create", "office", "--env-file", bundle / "office.md")
    assert {file["path"] for file in info("team/mail", TEAM)["files"]} == {*public, "mine.md"}


def test_a_bundle_past_its_limits_loses_only_the_rest(monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 2000)
    monkeypatch.setattr(limits, "REPOSITORY_FILES", 3)
    write_skill("skills/pdf", files={"a.md": "a", "b.md": "b" * 2000, "c.md": "c"})
    loaded = info("team/pdf", TEAM)
    assert [[file["path"] for file in loaded[key]] for key in ("files", "skippedFiles")] == [["a.md"], ["c.md", "b.md"]]
