"""Ranking happens on this machine and tells nobody."""

import os
import subprocess
import sys

PROGRAM = """
from capability._ranking import Ranker
from capability._system.settings import Settings

ranker = Ranker(Settings.from_environment())
ranker.similarity("a text that was never embedded, {salt}", ["another"])
print(ranker.note)
"""


def test_loading_the_model_makes_no_device_id(tmp_path):
    bare = {
        name: value for name, value in os.environ.items() if "TELEMETRY" not in name and not name.startswith("XDG_")
    }
    program = [sys.executable, "-c", PROGRAM.format(salt=os.urandom(8).hex())]
    subprocess.run(program, check=True, capture_output=True)  # fetches the model, if it is not cached
    nowhere = "http://127.0.0.1:9"
    bare |= {"HOME": str(tmp_path), "CAPABILITY_OFFLINE": "1", "HTTPS_PROXY": nowhere, "https_proxy": nowhere}
    bare.pop("CI", None)  # the runtime keeps quiet on build machines
    bare.pop("DO_NOT_TRACK", None)
    program[-1] = PROGRAM.format(salt=os.urandom(8).hex())

    done = subprocess.run(program, env=bare, check=True, capture_output=True, text=True)

    assert done.stdout.strip() == "None"
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
