import pytest

from capability._host import Host
from capability._model.need import Need
from capability_binders.pypi import PyPIBinder, StandardLibraryBinder


@pytest.fixture(autouse=True)
def cache(home, tmp_path, monkeypatch):
    """A cache of this test's own, since these tests damage and empty it."""
    monkeypatch.setenv("CAPABILITY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


class Binders:
    """Makes a new binder for each use, as a new process would, from the environment as it is then."""

    def __init__(self):
        self.started = []

    def new(self, reference="pypi:"):
        self.host = Host()
        binder = (StandardLibraryBinder if reference.startswith("python:") else PyPIBinder)(self.host)
        self.started += [binder, self.host]
        return binder

    def bind(self, reference, *, named=True):
        reference = str(reference) if ":" in str(reference) else f"pypi:{reference}"
        binder, need = self.new(reference), Need(intent="test", packages=(reference,))
        return binder.bind(binder.find(need)[0], need if named else Need(intent="test"))

    def operations(self, reference):
        binding = self.bind(reference)
        return {operation.symbol: operation for operation in self.new(binding.locator).operations(binding)}


@pytest.fixture
def binders():
    made = Binders()
    yield made
    for item in made.started:
        item.close()
