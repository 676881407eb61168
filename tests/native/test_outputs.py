"""No command writes over a file with something that its owner did not ask for."""

from pathlib import Path

import pytest

SET_UP = {
    "capability.lock.json": '{"lockVersion": "2", "needs": []}',
    "index.json": '{"indexVersion": "0.1", "packages": []}',
    "manifest.yaml": "specVersion: '0.1'",
    "tools.json": '{"providers": []}',
    "rules.json": '{"deny": ["network.connect"]}',
    "pyproject.toml": "[project]",
}


@pytest.mark.parametrize(
    "command",
    [("gap", "fly", "--no-acquire"), ("eject",), ("registry-entry",), ("receipts", "export"), ("mine", "./repo")],
)
def test_out_never_replaces_what_capability_is_set_up_by(cli, home, command):
    cli("exec", "text/slugify", {"text": "A b"})
    for name, text in SET_UP.items():
        Path(name).write_text(text)
    Path("link").symlink_to("rules.json")
    for path in (*map(Path, SET_UP), Path("link"), home / "store.sqlite3"):
        before = path.read_bytes()
        assert cli(*command, "--out", path).json["error"]["code"] == "ALREADY_EXISTS"
        assert path.read_bytes() == before


def test_out_replaces_an_earlier_output(cli):
    for intent in ("fly", "swim"):
        assert cli("gap", intent, "--no-acquire", "--out", "gap.json").code == 0
    assert "swim" in Path("gap.json").read_text()
