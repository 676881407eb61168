import importlib.metadata
import json
import tomllib
from collections import Counter

import pytest

from capability import _atlas
from capability._atlas import entries, team
from capability._atlas.importing import read_entries
from capability._host import Host
from capability._model.errors import CapabilityError

EXPECTED = [
    entries.AtlasEntry("pypi", "acme-tax", ("compute VAT, net or gross", "validate a tax number"), 1200),
    entries.AtlasEntry("npm", "@acme/ids", ("mint an order id",)),
]
CLEAN = """name,does,rank
acme-tax,"compute VAT, net or gross; validate a tax number",1200
npm:@acme/ids,mint an order id,
"""
LINES = "\n".join(json.dumps({"name": each.reference, "does": each.does, "rank": each.rank}) for each in EXPECTED)


def test_the_shipped_atlas_keeps_its_rules():
    for path in entries.DATA.glob("*/*"):
        document = tomllib.loads(path.read_text("utf-8"))
        assert path.parent.name in entries.SCHEMES and document["written_by"] in ("model", "person"), path
        assert all(fields.keys() <= {"does", "rank"} for fields in document["packages"].values()), path
    packages = [package for scheme in entries.SCHEMES for package in entries.shipped(scheme)]
    assert [key for key, count in Counter(package.key for package in packages).items() if count > 1] == []
    assert [package.name for package in packages if not 1 <= len(package.does) <= 60] == []
    for package in packages:  # no bad name, repeated phrase or call expression
        assert entries.checked(package.reference, package.does, package.rank, package.imports) == package
    assert len(entries.shipped("pypi")) >= 1000
    assert len(entries.shipped("python")) >= 30


@pytest.mark.parametrize(
    ("name", "near"),
    [
        ("humanise", "humanize"),
        ("Pil1ow", "pillow"),
        ("nupmy", "numpy"),
        ("dateutil", "python-dateutil"),
        ("slugify-python", "python-slugify"),
    ],
)
def test_an_unknown_name_is_shown_the_known_one_it_resembles(name, near):
    assert not _atlas.knows(Host(), "pypi", name)
    assert _atlas.lookalikes(Host(), "pypi", name)[0] == near


def test_known_and_unrelated_names_have_no_lookalike():
    assert _atlas.knows(Host(), "pypi", "Python_Slugify")
    assert _atlas.lookalikes(Host(), "pypi", "Python_Slugify") == _atlas.lookalikes(Host(), "pypi", "acme-tax") == []


def test_import_names_belong_to_entries_and_agree_with_installed_projects():
    imports = entries.shipped_imports()
    assert imports.keys() <= {package.name for package in entries.shipped("pypi")}
    compared = 0
    for project in importlib.metadata.distributions():
        paths = ["/".join((*file.parts[:-1], file.name.partition(".")[0], "")) for file in project.files or ()]
        for module in imports.get(entries.key("pypi", project.name).removeprefix("pypi:"), ()):
            assert any(path.startswith(module.replace(".", "/") + "/") for path in paths), (project.name, module)
            compared += 1
    assert compared >= 10


@pytest.mark.parametrize(
    ("scheme", "module", "package"),
    [
        ("pypi", "PIL.Image", "pillow"),
        ("pypi", "yaml", "pyyaml"),
        ("pypi", "numpy", "numpy"),
        ("pypi", "google.protobuf.json_format", "protobuf"),
        ("pypi", "google.cloud", None),
        ("pypi", "pillow", None),  # a project's name, but not a module of it
        ("pypi", "pil", None),
        ("pypi", "colour", None),  # two projects provide it
        ("npm", "semver/functions/gt", "semver"),
        ("npm", "@acme/semver", None),
    ],
)
def test_an_import_has_a_package_only_where_one_is_recorded(scheme, module, package):
    assert _atlas.package_of_import(Host(), scheme, module) == package


def test_a_team_records_the_modules_of_its_packages(cap, tmp_path):
    (tmp_path / "ours.csv").write_text("name,does,modules\nacme-yaml,read settings,yaml; acme.settings\nacme,greet,\n")
    assert cap("atlas", "import", tmp_path / "ours.csv").code == 0
    assert cap("atlas", "add", "acme-tax", "compute VAT", "--imports", "acme.tax").code == 0
    assert cap("atlas", "add", "acme-tax", "compute VAT", "--imports", "acme-tax").code == 1
    found = [_atlas.package_of_import(Host(), "pypi", name) for name in ("yaml", "acme.settings", "acme.tax", "acme")]
    assert found == ["acme-yaml", "acme-yaml", "acme-tax", None]


def test_a_teams_phrases_join_the_shipped_ones_in_a_running_process(home):
    host = Host()
    before = _atlas.candidates(host, "pypi")
    assert _atlas.candidates(host, "pypi") is before
    team.add(home, [entries.checked("Humanize", ["word a delay for the status page"])])
    old, new = ({each.id: each for each in found} for found in (before, _atlas.candidates(host, "pypi")))
    assert new.keys() == old.keys()
    assert new["pypi:humanize"].phrases == (*old["pypi:humanize"].phrases, "word a delay for the status page")


def test_added_packages_are_found_and_can_be_removed(cap):
    assert cap("atlas", "add", "python:acme.tax", "compute the VAT on an order").code == 0
    best = cap("atlas", "search", "sales tax of a purchase", "--scheme", "python").json["candidates"][0]
    assert (best["id"], best["does"]) == ("python:acme.tax", ["compute the VAT on an order"])
    assert cap("atlas", "remove", "python:acme.tax").code == 0
    assert not _atlas.knows(Host(), "python", "acme.tax")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        "Our packages\n\n" + CLEAN + ",,\n# checked in May, June, July, August\n",
        "sep=;\nPackage;Ecosystem;Phrase 1;Phrase 2;Rank;Owner\n"
        "acme-tax;PyPI;compute VAT, net or gross;validate a tax number;1 200;x\n"
        "@acme/ids;npm;mint an order id;;N/A;y",
        'name\tdoes\trank\nacme-tax\t"compute VAT, net or gross\nvalidate a tax number"\t1.2E+03\n'
        "npm:@acme/ids\tmint an order id",
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
        f"[{LINES.replace(chr(10), ',')}]",
    ],
)
def test_files_as_people_save_them_give_the_same_entries(tmp_path, text):
    (tmp_path / "packages").write_bytes(text.encode())
    assert read_entries(tmp_path / "packages") == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("acme,compute VAT\n", "no row of headings"),
        ("name,does\n", "no entries"),
        ("name,does\na,one\nb,net, or gross\n", "line 3: there are more cells"),
        ('name,does\na,"one\nb,two\n', "line 2: this is not valid CSV"),
        ("name,does\nacme==1.0,compute VAT\n", "no version"),
        ("name,does\nacme,call acme.vat(a)\n", "holds a call"),
        ("name,does,rank\nacme,compute VAT,1.200\n", "not a whole number"),
        ("name,does\ncargo:acme,compute VAT\n", "not a scheme"),
        ('{"name": "a", "does": [1]}', "must be text"),
        ('{"name": "a", "does": "x"}\n{"name": ', "line 2"),
    ],
)
def test_a_faulty_file_is_refused_with_its_place(tmp_path, text, cause):
    (tmp_path / "packages").write_text(text)
    with pytest.raises(CapabilityError, match=cause):
        read_entries(tmp_path / "packages")


def test_an_import_is_all_or_nothing_and_can_be_repeated(cap, home, tmp_path):
    (tmp_path / "bad.csv").write_text(CLEAN + "acme-empty,,\n")
    (tmp_path / "good.csv").write_text(CLEAN)
    refused = cap("atlas", "import", tmp_path / "bad.csv")
    assert (refused.code, refused.json["error"]["code"], team.read(home)) == (1, "INVALID_ATLAS", [])
    assert cap("atlas", "import", tmp_path / "good.csv", tmp_path / "good.csv").json["added"] == 2
    assert team.read(home) == EXPECTED


def test_a_damaged_file_of_entries_is_never_overwritten(home):
    home.mkdir()
    (home / "atlas.json").write_text('{"packages": 1}')
    with pytest.raises(CapabilityError, match="not an atlas file"):
        team.add(home, EXPECTED)
    assert (home / "atlas.json").read_text() == '{"packages": 1}'
