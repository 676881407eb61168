"""Where skills are looked for, and which one a need means."""

import subprocess
import sys
from pathlib import Path

import pytest
from protocol.conforming import assert_conforms
from skills.bundles import changes, entry, info, report, session_for, skills, skipped, write_skill

from capability import CapabilityError, Resolver
from capability._providers.skills import marks

SUBJECTS = {
    "release-notes": "Write release notes from merged pull requests. Use when preparing a new version.",
    "incident-review": "Run a blameless postmortem after a production outage: timeline, root cause and action items.",
    "commit-messages": "Generate clear git commit messages from staged changes.",
    "pod-debugging": "Troubleshoot Kubernetes pods that crash or fail to start.",
    "xlsx": "Create, edit and analyze Excel spreadsheets with formulas, formatting and charts.",
    "onboarding": "Checklist for setting up a new employee: accounts, laptop and first week.",
}


@pytest.fixture
def resolver():
    for name, description in SUBJECTS.items():
        write_skill(Path.home() / ".claude/skills" / name, description)
    with Resolver(acquire=False) as resolver:
        yield resolver


def test_a_skill_is_found_from_a_paraphrase_in_a_home_with_no_configuration(resolver, cap):
    done = cap("need", "do a retrospective on yesterday's downtime incident")
    assert (done.code, done.json["status"], done.json["candidate"]["id"]) == (0, "ready", "skill/incident-review")
    assert "cap info skill/incident-review" in done.json["next"]
    loaded = cap("info", "skill/incident-review").json
    assert loaded["content"].endswith("Steps.\n")
    assert loaded["digest"] == done.json["binding"]["artifacts"][0]["digest"]


def test_paraphrases_find_their_skills_and_other_needs_find_none(resolver):
    meant = {
        "draft a changelog for the next version": "release-notes",
        "figure out why a container in the cluster won't come up": "pod-debugging",
        "build a budget workbook in Excel": "xlsx",
        "get a new hire ready": "onboarding",
        "onboarding": "onboarding",
        "create an invoice": None,
        "plural of an English noun": None,
        "delete a git branch": None,
    }
    replies = {intent: resolver.need(intent) for intent in meant}
    found = {intent: one.candidate or (meant[intent] and one.candidates[0]) for intent, one in replies.items()}
    assert {intent: one and one.name for intent, one in found.items()} == meant


def test_an_empty_input_does_not_send_a_need_past_its_skill():
    write_skill(Path.home() / ".claude/skills/xlsx", SUBJECTS["xlsx"])
    with Resolver(policy={"deny": ["package:*"]}) as resolver:
        found = resolver.need("make a spreadsheet", input={}, execute=True)
    assert (found.status, {entry.kind for entry in found.considered} & {"pypi", "npm"}) == ("ready", set())


def test_a_skill_is_never_run(resolver, cap):
    write_skill(Path.home() / ".claude/skills/xlsx", SUBJECTS["xlsx"], files={"scripts/run.sh": "touch ran"})
    found = resolver.need("make a spreadsheet", input={"rows": 3}, execute=True, approved=True)
    assert (found.status, found.receipt, found.ability, found.candidate.executable) == ("ready", None, None, False)
    assert cap("exec", "skill/xlsx", "--approve").json["error"]["code"] == "NOT_EXECUTABLE"
    assert not Path("ran").exists()


def test_a_tool_that_fits_goes_before_a_skill(resolver):
    @resolver.register(effects=[])
    def create_spreadsheet(rows: int):
        """Create an Excel spreadsheet."""
        return rows

    assert resolver.need("create a spreadsheet", input={"rows": 3}, execute=True).result == 3


def test_near_ties_are_offered_unless_one_supersedes_the_other(resolver):
    folder = Path.home() / ".claude/skills/changelogs"
    write_skill(folder, "Write release notes and changelogs from merged pull requests.")
    found = resolver.need("write up the merged pull requests for this release")
    assert (found.status, {one.name for one in found.candidates[:2]}) == ("ambiguous", {"changelogs", "release-notes"})
    write_skill(
        folder, "Write release notes and changelogs from merged pull requests.", more="supersedes: release-notes\n"
    )
    assert resolver.need("write up the merged pull requests for this release").candidate.name == "changelogs"


def test_the_usual_places_are_searched_from_a_subfolder(monkeypatch, tmp_path):
    (project := Path.cwd() / "project").joinpath(".git").mkdir(parents=True)
    places = [base / name for base in (project, Path.home()) for name in (".agents", ".claude")]
    for number, place in enumerate([*places, Path.home() / ".codex", Path.home() / ".hermes"]):
        write_skill(place / f"skills/s{number}")
    write_skill(".claude/skills/above-the-checkout")
    write_skill(tmp_path / "codex/skills/.system/moved")
    write_skill(tmp_path / "hermes/skills/research/arxiv")
    write_skill(tmp_path / "hermes/skills/.hub/quarantine/suspect")
    (project / "src/deep").mkdir(parents=True)
    monkeypatch.chdir(project / "src/deep")
    assert list(skills()) == [f"skill/s{number}" for number in range(6)]
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / "hermes"))
    assert list(skills()) == ["skill/arxiv", "skill/moved", *(f"skill/s{number}" for number in range(4))]


@pytest.mark.parametrize(
    ("mine", "theirs"), [("deploy", "deploy"), ("Deploy App", "deploy-app"), ("deploy", "Deploy!")]
)
@pytest.mark.parametrize("place", [".claude", ".hermes"])
def test_a_projects_skill_never_takes_the_id_of_the_users_own(mine, theirs, place):
    write_skill(Path.home() / place / "skills/deploy", "My way.", name=mine)
    alone = skills()
    write_skill(".agents/skills/deploy", "The project's way.", name=theirs)
    assert skills() == alone
    assert "has the same name" in skipped()[".agents/skills/deploy/SKILL.md"]
    assert skills(entry(path=".agents/skills")).items() > alone.items()


def test_a_projects_skill_does_not_supersede_the_users_own(resolver):
    described = "Write release notes and changelogs from merged pull requests."
    write_skill(".agents/skills/changelogs", described, more="supersedes: release-notes\n")
    assert resolver.need("summarize the merged work for this release").status == "ambiguous"


def test_skills_in_a_shared_folder_above_are_not_offered(monkeypatch):
    write_skill(".agents/skills/planted")
    write_skill("below/.agents/skills/mine")
    Path.cwd().chmod(0o1777)
    monkeypatch.chdir("below")
    assert list(skills()) == ["skill/mine"]


def test_a_usual_place_that_is_also_configured_is_listed_once():
    write_skill(".claude/skills/deploy")
    assert list(skills(entry(path=".claude/skills"))) == ["team/deploy"]


def test_with_no_usual_place_there_is_no_source():
    with session_for() as session:
        assert [source.id for source in session.sources.providers] == ["native"]


def test_a_policy_turns_the_usual_places_off(resolver):
    with Resolver(acquire=False, policy={"deny": ["source:ambient-skills"]}) as strict:
        assert strict.need("make a spreadsheet").status == "unresolved"


def test_a_repeated_need_among_many_skills_reads_none_and_loads_nothing_heavy():
    for number in range(200):
        write_skill(Path.home() / f".agents/skills/group-{number % 7}/skill-{number}", "Tune a flux capacitor.")
    write_skill(Path.home() / ".agents/skills/xlsx", SUBJECTS["xlsx"])
    program = """
import sys
opened = []
sys.addaudithook(lambda event, args: opened.append(str(args[0])) if event == "open" else None)
from capability import need
print(need("make a spreadsheet", acquire=False).candidate.id, sum("SKILL.md" in path for path in opened),
      *sorted({"numpy", "onnxruntime", "yaml", "httpx"} & sys.modules.keys()))
"""
    runs = [subprocess.run([sys.executable, "-c", program], capture_output=True, text=True) for _ in range(2)]
    assert runs[1].stdout.split() == ["skill/xlsx", "0"], runs[1].stderr


def test_check_reports_local_changes_and_the_next_search_takes_them_in(cap):
    for name in ("kept", "edited", "gone"):
        write_skill(f".agents/skills/{name}", files={"guide.md": "old"})
    before = info("skill/edited")["digest"]
    Path(".agents/skills/edited/guide.md").write_text("new")
    Path(".agents/skills/kept/guide.md").touch()
    Path(".agents/skills/gone/SKILL.md").unlink()
    write_skill(".agents/skills/fresh")
    [listed] = cap("providers", "--check").json["providers"]
    assert (listed["id"], changes(listed)) == ("ambient-skills", (["fresh"], ["gone"], ["edited"]))
    assert changes(report(mode="check")) == changes(listed)
    assert info("skill/edited", file="guide.md")["content"] == "new"
    assert info("skill/edited")["digest"] != before
    assert changes(report(mode="check")) == ([], [], [])


def test_a_running_resolver_sees_every_kind_of_edit(monkeypatch, tmp_path):
    monkeypatch.setattr(marks, "_TICK_NS", 0)  # as if the files had lain there for a while
    bundle = write_skill(".agents/skills/group/pdf", files={"references/guide.md": "one"})
    Path(".agents/skills/linked").symlink_to(tmp_path / "linked")
    edits = [
        lambda: (bundle / "references/guide.md").write_text("two"),
        lambda: (bundle / "references/more.md").write_text("three"),
        lambda: write_skill(".agents/skills/group/new"),
        lambda: write_skill(tmp_path / "linked"),
        lambda: write_skill(tmp_path / "linked", "Edited."),
        lambda: write_skill(Path.home() / ".hermes/skills/late"),
    ]
    with Resolver(acquire=False) as resolver:

        def digests():
            cards = [one for one in resolver.search("anything", limit=50) if one.kind == "skills"]
            return {resolver.need("load", id=one.id).binding.digest for one in cards}

        for edit in edits:
            before = digests()
            edit()
            assert digests() - before


def test_a_missing_folder_is_unreachable():
    assert report(entry(path="nowhere"))["state"] == "unreachable"


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({}, "it needs 'path'"),
        ({"path": "https://127.0.0.1/skills.git"}, "goes in the field 'git'"),
        ({"git": "repo", "path": "../up"}, "leads out of the repository"),
        ({"git": "repo", "ref": 1.10}, "put it in quotes"),
        ({"git": "repo", "ref": "--all"}, "not the name of a branch"),
        ({"git": "ext::sh"}, "not the address of a repository"),
    ],
)
def test_a_mistake_in_an_entry_is_named(fields, said):
    with pytest.raises(CapabilityError, match=said):
        Resolver(providers=entry(**fields))


def test_skills_conform():
    write_skill("skills/deploy")
    write_skill(".agents/skills/other")
    assert_conforms("team", providers=entry(path="skills"))
    assert_conforms("ambient-skills")


def test_a_checkouts_links_lead_to_no_other_projects_skills(tmp_path):
    Path(".git").mkdir()
    other = write_skill(tmp_path / "skills/private")
    places = Path(".agents/skills")
    (places / "by-file").mkdir(parents=True)
    (places / "by-file/SKILL.md").symlink_to(other / "SKILL.md")
    (places / "by-folder").symlink_to(other)
    (places / "inside").symlink_to(write_skill("tools/inside").absolute())
    Path(".claude").symlink_to(tmp_path)
    assert list(skills()) == ["skill/inside"]
    assert set(skipped()) == {".agents/skills/by-file/SKILL.md", ".agents/skills/by-folder", ".claude/skills"}


@pytest.mark.parametrize(
    "mark",
    [
        {"more": "disable-model-invocation: true\n"},
        {"files": {"agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n"}},
    ],
)
def test_a_skill_that_is_for_a_person_to_start_is_found_only_by_its_id(mark):
    write_skill("team/ship", "Deploy the current branch to production", **mark)
    with Resolver(providers=entry(path="team"), acquire=False) as tools:
        assert "team/ship" not in str(tools.need("deploy the current branch to production").document())
        assert tools.need("deploy", id="team/ship").status == "ready"
    assert info("team/ship", entry(path="team"))["content"].endswith("Steps.\n")
