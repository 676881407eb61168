"""The shipped binders keep to the imports that BINDERS.md allows them."""

import re
import subprocess
import sys
from pathlib import Path

import grimp

GUIDE = Path(__file__).parents[2] / "BINDERS.md"


def test_the_shipped_binders_import_the_protocol_and_the_listed_services():
    services = set(re.findall(r"^\| `(capability\._\S+)` \|", GUIDE.read_text(), re.MULTILINE))
    graph = grimp.build_graph("capability", "capability_binders", cache_dir=None)
    binders = graph.find_descendants("capability_binders") | {"capability_binders"}
    imported = {name for module in binders for name in graph.find_modules_directly_imported_by(module)}
    assert imported - binders == {"capability.protocol", *services}
    assert len(services) <= 10
    assert not [name for name in services if name.split(".")[1] in ("_proof", "_resolve", "_run", "_store")]


def test_importing_the_protocol_loads_no_service():
    code = "import sys, capability.protocol; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "capability.protocol" in loaded
    assert not {"capability._sandbox", "capability._store", "capability._ranking", "httpx", "numpy"} & set(loaded)
