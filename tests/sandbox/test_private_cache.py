"""Other users cannot enter the cache, and a guest that runs as another user still gets its packages."""

import os
import stat

import pytest
from support.wheels import build_wheel

from capability import CapabilityError, Resolver


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPABILITY_CACHE", str(tmp_path / "cache"))
    umask = os.umask(0)
    yield tmp_path / "cache"
    os.umask(umask)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_new_cache_is_private_and_serves_every_back_end(cache, backend, tmp_path):
    wheel = build_wheel(tmp_path, "who", "import os\ndef user():\n    return os.geteuid()\n")
    with Resolver() as resolver:
        user = resolver.need("user", packages=[str(wheel)], symbol="user", approved=True).ability()
    assert mode(cache) == 0o700
    assert user == (os.geteuid() if backend == "landlock" else 65534)


def test_an_open_cache_is_closed(cache):
    (cache / "artifacts").mkdir(parents=True)
    Resolver(acquire=False).close()
    assert mode(cache) == 0o700


def test_a_folder_with_other_uses_stays_open_around_private_areas(cache, tmp_path):
    (cache / "artifacts").mkdir(parents=True)
    (cache / "someone-elses").mkdir()
    with Resolver() as resolver:
        wheel = build_wheel(tmp_path, "one", "def one():\n    return 1\n")
        assert resolver.need("one", packages=[str(wheel)], symbol="one", approved=True).ability() == 1
    assert [path.name for path in (cache, *cache.iterdir()) if mode(path) != 0o700] == ["cache", "someone-elses"]


def test_an_area_that_another_user_made_is_refused(cache, monkeypatch):
    (cache / "artifacts").mkdir(parents=True)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(CapabilityError, match="belongs to another user"):
        Resolver(acquire=False)
