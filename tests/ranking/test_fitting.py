import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
REFIT = (
    "import json; from benchmarks.tools import fit; print(json.dumps(fit.fit(fit.Cases(fit.recorded(), 'meaning'))))"
)


def test_the_shipped_weights_are_what_the_recorded_needs_give():
    done = subprocess.run([sys.executable, "-c", REFIT], cwd=ROOT, capture_output=True, text=True, check=True)
    shipped = json.loads((ROOT / "capability/_ranking/tool_odds.json").read_text())["meaning"]
    for part, values in json.loads(done.stdout.splitlines()[-1]).items():
        assert shipped[part] == pytest.approx(values, abs=0.02)
