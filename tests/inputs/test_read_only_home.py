"""A home that can't be written, such as a backup, can still be listed and verified."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from capability import Resolver
from capability._store.database import MIGRATIONS


@pytest.fixture
def reader():
    """Run `cap` on a home without the right to write there. Root gives up the power to ignore permissions."""

    def run(home, *words):
        subprocess.run(["chmod", "-R", "a-w", home], check=True)
        plain = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
        command = [*plain, sys.executable, "-m", "capability", *words]
        done = subprocess.run(command, env=os.environ | {"CAPABILITY_HOME": str(home)}, capture_output=True)
        subprocess.run(["chmod", "-R", "u+w", home], check=True)
        return json.loads(done.stdout)

    return run


def slugify(resolver):
    assert resolver.need("slugify", id="text/slugify", input={"text": "A"}, execute=True).status == "executed"


@pytest.mark.parametrize("left_out", ["", "*-shm"])
def test_a_copy_of_a_home_in_use_has_every_receipt(home, tmp_path, reader, left_out):
    with Resolver(acquire=False) as resolver:
        slugify(resolver)
        subprocess.run(["cp", "-a", home, tmp_path / "copy"], check=True)
    for path in (tmp_path / "copy").glob(left_out or "nothing"):
        path.unlink()
    assert reader(tmp_path / "copy", "receipts", "verify")["verified"] == 1


def test_a_store_of_the_first_format_is_read_and_nothing_runs(home, tmp_path, reader):
    with Resolver(acquire=False) as resolver:
        slugify(resolver)
    with closing(sqlite3.connect(old := tmp_path / "old.sqlite3", isolation_level=None)) as database:
        database.executescript(f"PRAGMA journal_mode = WAL; {';'.join(MIGRATIONS[0])}; PRAGMA user_version = 1")
        database.execute("ATTACH ? AS new", [str(home / "store.sqlite3")])
        for table in ("receipts", "documents"):
            database.execute(f"INSERT INTO main.{table} SELECT * FROM new.{table}")
    shutil.copy(old, home / "store.sqlite3")
    assert reader(home, "receipts", "verify")["verified"] == 1
    assert len(reader(home, "receipts", "list")["receipts"]) == 1
    touch = {"type": "command", "id": "t", "description": "Touch", "command": "touch", "args": ["ran"]}
    Path("p.json").write_text(json.dumps({"providers": [touch]}))
    assert reader(home, "exec", "t/t", "{}", "--providers", "p.json", "--approve")["error"]["code"] == "STORE_ERROR"
    assert not Path("ran").exists()
    assert (home / "store.sqlite3").read_bytes() == old.read_bytes()
