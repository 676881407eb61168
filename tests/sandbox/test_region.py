"""The user's time zone and locale reach the code that runs, and a replay uses the receipt's."""

import shutil
import subprocess

import pytest
from support.tarballs import build_tarball
from support.wheels import build_wheel

from capability import Resolver
from capability._sandbox import region
from capability._sandbox.backends.docker import region_files
from capability._sandbox.region import Region, in_region

PYTHON = """
    import os, time

    def local(moment):
        return [time.strftime("%H:%M", time.localtime(moment)), os.environ["LANG"], os.environ.get("LC_TIME")]
"""
JAVASCRIPT = "exports.local = (moment) => [new Date(moment * 1000).getHours(), (1234.5).toLocaleString()];"
MOMENT = 1700000000  # 22:13 in UTC
TOKYO = {"TZ": "Asia/Tokyo", "LANG": "de_DE.UTF-8", "LC_TIME": "en_GB.UTF-8"}


def local(resolver, package):
    return resolver.need("local", packages=[package], symbol="local", input=[MOMENT], execute=True, approved=True)


@pytest.fixture
def wheel(tmp_path):
    return str(build_wheel(tmp_path, "clock", PYTHON))


def test_each_language_runs_in_the_users_region_and_no_warm_worker_keeps_it(backend, wheel, tmp_path, monkeypatch):
    for name, value in TOKYO.items():
        monkeypatch.setenv(name, value)
    cases = [
        (wheel, ["07:13", "de_DE.UTF-8", "en_GB.UTF-8"], ["22:13", "C.UTF-8", None]),
        (f"npm:{build_tarball(tmp_path, 'clock', JAVASCRIPT)}", [7, "1.234,5"], [22, "1,234.5"]),
    ]
    with Resolver() as resolver:
        for package, at_home, plain in cases:
            done = local(resolver, package)
            assert done.result == done.ability(MOMENT) == at_home
            assert done.receipt.isolation.time_zone == "Asia/Tokyo"
            assert done.receipt.isolation.locale == {"LANG": "de_DE.UTF-8", "LC_TIME": "en_GB.UTF-8"}
            with in_region(Region()):
                assert done.ability(MOMENT) == plain
            assert done.ability(MOMENT) == at_home


@pytest.mark.parametrize(("then", "now"), [(TOKYO, {"TZ": "America/Lima"}), ({}, TOKYO)])
def test_a_replay_runs_in_the_receipts_region(cap, wheel, then, now):
    words = ("--input", [MOMENT], "--approve")
    first = cap("need", "local", "--package", wheel, "--symbol", "local", *words, env=then).json["receipt"]
    again = cap("replay", first["receiptId"], *words, env=now).json
    assert (again["same"], again["receipt"]["isolation"]) == (True, first["isolation"])
    assert ("timeZone" in first["isolation"], "locale" in first["isolation"]) == (bool(then), bool(then))


@pytest.mark.parametrize("make", [lambda file, zone: file.symlink_to(zone), lambda file, zone: shutil.copy(zone, file)])
def test_without_a_variable_the_machines_zone_counts(wheel, tmp_path, monkeypatch, make):
    make(tmp_path / "localtime", Region("Asia/Tokyo").zone_file())
    monkeypatch.setattr(region, "MACHINE_ZONE", tmp_path / "localtime")
    monkeypatch.delenv("TZ")
    with Resolver() as resolver:
        done = local(resolver, wheel)
    assert (done.result[0], done.receipt.isolation.time_zone) == ("07:13", "Asia/Tokyo")


@pytest.mark.parametrize("zone", ["JST-9", ":Asia/Tokyo", "/usr/share/zoneinfo/Asia/Tokyo"])
def test_a_zone_is_read_in_each_of_its_spellings(wheel, monkeypatch, zone):
    monkeypatch.setenv("TZ", zone)
    with Resolver() as resolver:
        assert local(resolver, wheel).result[0] == "07:13"


def test_a_machine_with_no_zones_of_its_own_still_gives_local_time(worker, monkeypatch):
    packaged = list(region._zone_folders())[-1:]
    monkeypatch.setattr(region, "_zone_folders", lambda: packaged)
    with in_region(Region("Asia/Tokyo")):
        assert list(worker().ask(f"emit(time.localtime({MOMENT}).tm_hour)", seconds=60)) == [7]


def test_an_unknown_zone_is_refused_rather_than_taken_for_utc(cap, wheel):
    words = ("need", "local", "--package", wheel, "--symbol", "local", "--input", [MOMENT], "--approve")
    error = cap(*words, env={"TZ": "Asia/Tokio"}).json["error"]
    assert (error["code"], "'Asia/Tokio'" in error["message"]) == ("INVALID_CONFIG", True)


@pytest.mark.parametrize(
    ("variables", "locale"),
    [
        ({"LANG": "POSIX", "LC_CTYPE": "C.utf8"}, {}),
        ({"LANG": "de_DE.UTF-8", "LC_TIME": "en_GB.UTF-8", "LC_ALL": "fr_FR.UTF-8"}, {"LANG": "fr_FR.UTF-8"}),
        ({"LANG": "de_DE.UTF-8", "LC_NUMERIC": "C"}, {"LANG": "de_DE.UTF-8", "LC_NUMERIC": "C.UTF-8"}),
        ({"LANGUAGE": "sv:en", "LC_TOKEN": "private", "LC_TIME": "/home/me/private"}, {"LANGUAGE": "sv:en"}),
    ],
)
def test_only_what_chooses_a_locale_is_passed_on(variables, locale):
    assert Region.of_user({"TZ": "Etc/UTC", **variables}) == Region(None, locale)


@pytest.mark.parametrize("backend", [pytest.param("docker", marks=pytest.mark.docker)], indirect=True)
def test_a_container_gets_the_machines_locale_data(worker, tmp_path, monkeypatch):
    command = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"]
    if not shutil.which("localedef") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("there are no locale sources to compile")
    monkeypatch.setattr(region_files, "LOCALES", tmp_path)
    source = "import locale; locale.setlocale(locale.LC_ALL, ''); emit(time.strftime('%A', time.gmtime(0)))"
    with in_region(Region(None, {"LANG": "de_DE"})):
        assert list(worker().ask(source, seconds=60)) == ["Donnerstag"]


def test_a_chain_is_replayed_in_the_region_of_its_steps(cap, tmp_path):
    source = """
        import time

        def double_number(number: int) -> int:
            "Double a number."
            return 2 * number

        def format_timestamp(timestamp: int) -> str:
            "Format a timestamp."
            return time.strftime("%H:%M", time.localtime(timestamp))
    """
    wheel, words = build_wheel(tmp_path, "steps", source), ("--input", [MOMENT // 2], "--approve")
    first = cap("need", "double a number then format a timestamp", "--package", wheel, *words, env=TOKYO).json
    assert (first["result"], len(first["receipt"]["steps"])) == ("07:13", 2)
    assert cap("replay", first["receipt"]["receiptId"], *words).json["same"]
