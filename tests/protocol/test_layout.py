"""The package keeps the shape that docs/architecture.md shows. import-linter checks its layers."""

import ast
import re
import sys
from pathlib import Path

import pytest

from capability._model.receipt import Consent
from capability._run.gate import Permit

ROOT = Path(__file__).parents[2]
CORE = ROOT / "capability"


def test_few_files_stand_at_the_top():
    assert len([path for path in CORE.iterdir() if path.is_file()]) <= 12


def test_every_path_in_the_architecture_page_exists():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text())

    assert len(named) > 20
    assert [name for name in named if not (ROOT / name).exists() and not any(CORE.rglob(name.rstrip("/")))] == []


def test_code_for_the_sandbox_imports_only_the_standard_library_and_its_neighbours():
    files = [path for path in CORE.rglob("*.py") if {"guest", "launcher"} & set(path.parts)]
    nodes = [(path, node) for path in files for node in ast.walk(ast.parse(path.read_bytes()))]
    imported = [(path, alias.name) for path, node in nodes if isinstance(node, ast.Import) for alias in node.names]
    imported += [(path, node.module) for path, node in nodes if isinstance(node, ast.ImportFrom) and not node.level]

    foreign = [(path.name, name) for path, name in imported if name.partition(".")[0] not in sys.stdlib_module_names]
    assert files
    assert [(file, name) for file, name in foreign if not {"guest", "launcher"} & set(name.split("."))] == []


def test_only_the_gate_makes_a_permit_and_only_the_pool_opens_a_source():
    with pytest.raises(TypeError, match="Only the gate"):
        Permit("scope", Consent(by="policy"), object())

    opening = [path for path in CORE.rglob("*.py") if re.search(r"\bsource\.open\(", path.read_text())]
    assert opening == [CORE / "_run/pool.py"]
