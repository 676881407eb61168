from contextlib import closing

import pytest
from support.npm_registry import registry  # noqa: F401
from support.tarballs import build_tarball

from capability import Resolver
from capability._host import Host
from capability._model.need import Need
from capability_binders.npm import NpmBinder


@pytest.fixture
def empty_cache(home, tmp_path, monkeypatch):
    monkeypatch.setenv("CAPABILITY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def new_binder(empty_cache):
    """Make a binder for the environment as it is at that moment."""
    opened = []

    def make():
        opened.append(host := Host())
        opened.append(NpmBinder(host))
        return opened[-1]

    yield make
    for thing in reversed(opened):
        thing.close()


@pytest.fixture
def bind(new_binder):
    def run(name, *, named=True):
        need = Need(intent="anything", packages=(f"npm:{name}",))
        binder = new_binder()
        return binder.bind(binder.find(need)[0], need if named else Need(intent="anything"))

    return run


@pytest.fixture
def ask(home, tmp_path):
    """Run a need on a package that is built from `source`."""
    with closing(Resolver()) as resolver:

        def run(source, input, *, intent="do it", name="tiny", fields=None, **terms):
            path = build_tarball(tmp_path, name, source, **fields or {})
            return resolver.need(intent, input=input, packages=[f"npm:{path}"], execute=True, approved=True, **terms)

        yield run
