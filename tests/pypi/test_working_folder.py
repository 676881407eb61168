"""A project's files configure nothing until they are trusted, and then only where that project's packages come from."""

import io
import os
import shutil
import tarfile
from pathlib import Path

import pytest
from support.http import Response, Server
from support.index import Index
from support.wheels import build_wheel

from capability import CapabilityError, Resolver, need

ASK = ("need", "say the origin", "--package", "acme", "--symbol", "origin", "--input", "[]", "--approve")


def says(word):
    return f"def origin(): return {word!r}"


def origin(**terms):
    return need("say the origin", packages=["acme"], symbol="origin", input=[], execute=True, approved=True, **terms)


def refusal(call, *args):
    with pytest.raises(CapabilityError) as caught:
        call(*args)
    return caught.value


def vendoring(folder, word):
    build_wheel(folder / "vendor", "acme", says(word))
    (folder / "uv.toml").write_text('no-index = true\nfind-links = ["vendor"]\n')
    return folder


@pytest.fixture(autouse=True)
def only_this_tests_settings(index, tmp_path, monkeypatch):
    """`index` is the user's, through pip. The public one lies behind a proxy, which is returned."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_")) or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Server() as proxy:
        settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": index.simple, "UV_HTTP_RETRIES": "0"}
        settings |= {"XDG_CONFIG_HOME": str(tmp_path / "config"), "XDG_CONFIG_DIRS": str(tmp_path / "none")}
        for name, value in (settings | {"HTTPS_PROXY": proxy.url}).items():
            monkeypatch.setenv(name, value)
        yield proxy


@pytest.fixture
def other(tmp_path):
    with Index(tmp_path / "other") as served:
        yield served


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("uv.toml", 'index-url = "{}"'),
        ("uv.toml", '\ufeff[pip]\r\nextra-index-url = ["{}"]'),
        ("pyproject.toml", '[[tool.uv.index]]\nurl = "{}"'),
        (
            "pyproject.toml",
            '[tool.uv]\nsources.acme.index = "c"\nindex = [{{name = "c", url = "{}", explicit = true}}]',
        ),
    ],
)
def test_a_projects_index_counts_only_while_it_is_trusted(cap, index, other, binders, monkeypatch, name, text):
    other.publish("acme", says("project"))
    (file := Path(name).absolute()).write_text(text.format(other.simple))
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    error = refusal(binders.bind, "acme")
    assert (error.code, index.requests, other.requests) == ("UNTRUSTED_INDEX", [], [])
    assert f"cap providers trust {file}" in error.message

    assert other.simple in str(cap("providers", "trust", file).json["indexes"])
    file.write_text(file.read_text() + "\n[tool.ruff]\nline-length = 80\n")
    assert binders.bind("acme").locator == "pypi:acme==1.0"
    file.write_text(text.format(f"{other.simple}/moved"))
    assert "has changed since it was trusted" in refusal(binders.bind, "acme").message


def test_a_search_says_that_the_index_is_untrusted_and_a_lone_wheel_still_runs(index, tmp_path):
    vendoring(Path.cwd(), "clone")
    [pypi] = [note for note in need("pluralize English words").considered if note.provider == "pypi"]
    assert (pypi.state, "uv.toml" in pypi.detail, index.requests) == ("unreachable", True, [])
    wheel = build_wheel(tmp_path, "alone", says("alone"))
    assert need("x", packages=[str(wheel)], symbol="origin", input=[], execute=True, approved=True).result == "alone"


@pytest.mark.parametrize("whose", ["project", "user"])
def test_no_setting_starts_a_build_writes_a_file_or_changes_the_closure(cap, index, binders, tmp_path, whose):
    marker, folder = tmp_path / "marker", Path.cwd() if whose == "project" else tmp_path / "config/uv"
    (folder / "vendor").mkdir(parents=True)
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": f"open({str(marker)!r}, 'w')",
    }
    with tarfile.open(folder / "vendor/source-1.0.tar.gz", "w:gz") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(f"source-1.0/{name}")).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    (folder / "uv.toml").write_text(
        'find-links = ["vendor"]\noverride-dependencies = ["base==9"]\n'
        f'[pip]\nno-binary = ["source"]\noutput-file = "{marker}"\nno-deps = true\n'
    )
    Path(".python-version").write_text("./python")
    Path("pip.conf").write_text("[global]\nno-index = true\n")
    if whose == "project":
        assert cap("providers", "trust").json["trusted"]
    index.publish("acme", says("user"), requires=["base"])
    index.publish("base", "")
    assert [artifact.name for artifact in binders.bind("acme").artifacts] == ["pypi:acme", "pypi:base"]
    assert (refusal(binders.bind, "source").code, marker.exists()) == ("NO_WHEEL", False)


def test_a_projects_binding_answers_in_no_other_folder(cap, index, tmp_path, monkeypatch):
    index.publish("acme", says("user"))
    plain, first, second = Path.cwd(), vendoring(tmp_path / "first", "first"), vendoring(tmp_path / "second", "second")
    for folder in (first, second):
        cap("providers", "trust", folder / "uv.toml")
    answers = []
    with Resolver() as resolver:
        for folder in (plain, first, second, plain, first):
            monkeypatch.chdir(folder)
            terms = {"packages": ["acme"], "symbol": "origin", "input": [], "execute": True, "approved": True}
            answers.append(resolver.need("say the origin", **terms))
        monkeypatch.chdir(second)  # the first project's worker is still warm
        with pytest.raises(CapabilityError, match="project's own index"):
            resolver.need("x", id=answers[1].binding.id, input=[], execute=True, approved=True)
        monkeypatch.chdir(first)
    assert [answer.result for answer in answers] == ["user", "first", "second", "user", "first"]
    for folder in (plain, second):
        picked = cap("need", "x", "--id", answers[1].binding.id, "--input", "[]", "--approve", cwd=folder)
        assert picked.json["error"]["code"] == "STALE_BINDING"
    assert cap("providers", "untrust").json["wasTrusted"]
    assert refusal(origin).code == "UNTRUSTED_INDEX"


def test_a_relative_folder_in_the_users_settings_serves_only_where_it_lies(index, tmp_path, monkeypatch):
    index.publish("acme", says("user"))
    build_wheel(Path("wheels"), "acme", says("folder"))
    monkeypatch.setenv("PIP_FIND_LINKS", "wheels")
    assert origin().result == "folder"
    monkeypatch.chdir(tmp_path)
    assert origin().result == "user"


def test_a_projects_binding_travels_in_its_lock(cap, tmp_path):
    project = vendoring(tmp_path / "project", "project")
    cap("providers", "trust", cwd=project)
    assert cap(*ASK, cwd=project).json["result"] == "project"
    assert cap("lock", cwd=project).code == 0
    [lock] = project.glob("*.lock*")
    assert [word for word in (str(tmp_path), "://", "vendor") if word in lock.read_text()] == []

    there = {"cwd": shutil.move(project, tmp_path / "copy")}
    there["env"] = {"CAPABILITY_HOME": str(tmp_path / "home"), "CAPABILITY_CACHE": str(tmp_path / "empty")}
    assert "cap providers trust" in cap("sync", **there).stdout
    cap("providers", "trust", **there)
    assert cap("sync", **there).code == 0
    shutil.rmtree(tmp_path / "copy/vendor")
    there["env"]["CAPABILITY_OFFLINE"] = "1"
    assert cap(*ASK, "--locked", **there).json["result"] == "project"


def test_a_project_cannot_take_the_login_of_the_users_index(cap, index, other, binders, tmp_path, monkeypatch):
    other.publish("acme", says("project"))
    other.login = "ann:s3cretpass"
    Path("uv.toml").write_text(f'[[index]]\nname = "corp"\nurl = "{other.simple}"\n')
    (tmp_path / "netrc").write_text("default login ann password s3cretpass")
    settings = {"UV_INDEX_CORP_USERNAME": "ann", "UV_INDEX_CORP_PASSWORD": "s3cretpass", "NETRC": tmp_path / "netrc"}
    for name, value in (settings | {"UV_DEFAULT_INDEX": f"corp={index.simple}"}).items():
        monkeypatch.setenv(name, str(value))
    cap("providers", "trust")
    assert refusal(binders.bind, "acme").code == "INDEX_UNREACHABLE"
    assert other.requests
    assert not any("authorization" in request.headers for request in other.requests)


@pytest.mark.parametrize("variable", ["PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL"])
def test_two_packages_of_one_name_in_unranked_indexes_are_refused(index, other, binders, monkeypatch, variable):
    index.publish("acme", says("private"), version="2.0")
    other.publish("acme", says("public"), version="9.0")
    index.publish("needy", "", requires=["acme"])
    index.add(other.folder / other.publish("mirrored", "").name)
    index.publish("mirrored", "", version="2.0")
    monkeypatch.setenv(variable, other.simple)
    assert [refusal(binders.bind, name).code for name in ("acme", "needy")] == ["AMBIGUOUS_INDEX"] * 2
    assert binders.bind("mirrored>1").locator == "pypi:mirrored==2.0"
    index.routes["/simple/acme/"] = Response(status=401)
    assert refusal(binders.bind, "acme").code == "INDEX_UNREACHABLE"


@pytest.mark.parametrize("is_public", [True, False])
def test_only_the_public_index_can_show_that_two_folders_hold_one_project(
    index, binders, monkeypatch, tmp_path, is_public
):
    public = index.simple.replace("127.0.0.1", "localhost")
    monkeypatch.setattr("capability_binders.pypi._uv.default_index", lambda cache: public)
    monkeypatch.setenv("PIP_INDEX_URL", public if is_public else index.simple)
    for folder, version in (("new", "2.0"), ("old", "1.0")):
        index.add(wheel := build_wheel(tmp_path / folder / "acme", "acme", "", version=version))
        wheel.with_name("index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{(tmp_path / 'new').as_uri()} {(tmp_path / 'old').as_uri()}")
    if is_public:
        assert binders.bind("acme<2").locator == "pypi:acme==1.0"
    else:
        assert refusal(binders.bind, "acme<2").code == "AMBIGUOUS_INDEX"


@pytest.mark.parametrize("variable", ["UV_INDEX", "PIP_FIND_LINKS"])
def test_a_ranked_index_or_a_folder_owns_its_names(index, other, binders, monkeypatch, variable):
    other.publish("acme", says("private"))
    index.publish("acme", says("public"), version="9.0")
    index.publish("base", "")
    monkeypatch.setenv(variable, other.simple if variable == "UV_INDEX" else str(other.folder))
    assert [binders.bind(name).locator for name in ("acme", "base")] == ["pypi:acme==1.0", "pypi:base==1.0"]
    assert refusal(binders.bind, "acme>1").code in ("NOT_FOUND", "AMBIGUOUS_INDEX")


@pytest.mark.parametrize("variable", ["PIP_EXTRA_INDEX_URL", "UV_INDEX"])
def test_the_public_index_comes_last_wherever_it_is_named(index, other, binders, monkeypatch, variable):
    public = other.simple.replace("127.0.0.1", "localhost")
    monkeypatch.setattr("capability_binders.pypi._uv.default_index", lambda cache: public)
    index.publish("acme", says("private"))
    other.publish("acme", says("public"), version="9.0")
    monkeypatch.setenv(variable, public)
    assert (binders.bind("acme").locator, other.requests) == ("pypi:acme==1.0", [])


@pytest.mark.parametrize("where", ["{url}/{wheel.name}", "git+{url}/repository.git", "file://{wheel}"])
def test_a_dependency_at_an_address_or_path_is_never_fetched(index, binders, tmp_path, where):
    wheel = build_wheel(tmp_path, "stray", "")
    with Server(Response(wheel.read_bytes())) as elsewhere:
        stray = f"stray @ {where.format(url=elsewhere.url, wheel=wheel)}"
        index.publish("inner", "", requires=[stray])
        index.publish("outer", "", requires=["inner"])
        direct = build_wheel(tmp_path, "direct", "", requires=[stray])
        indirect = build_wheel(tmp_path, "indirect", "", requires=["indirect[more]", f"{stray} ; extra == 'more'"])
        for reference in (direct, indirect, "outer"):
            assert "a URL or a path, which is refused" in refusal(binders.bind, reference).message
        unused = build_wheel(tmp_path, "unused", "", requires=[f"{stray} ; extra == 'dev'"])
        assert (len(binders.bind(unused).artifacts), elsewhere.requests) == (1, [])


def test_the_users_proxy_carries_the_requests(index, binders, monkeypatch):
    index.publish("acme", says("user"))

    def forward(request):
        return index.answer(type(request)(request.method, request.target.removeprefix(far), request.headers, b""))

    far = f"http://127.0.0.2:{index.port}"  # nothing listens there
    with Server(forward) as proxy:
        monkeypatch.setenv("PIP_INDEX_URL", f"{far}/simple")
        monkeypatch.setenv("PIP_PROXY", proxy.url)
        assert binders.bind("acme").locator == "pypi:acme==1.0"
