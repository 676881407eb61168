"""A script's packages: locked together, shared between scripts, and never guessed."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.wheels import build_wheel

from capability import CapabilityError

STAMPED = "import os\nSTAMP = os.urandom(8).hex()\nSEEN = []\nMODE = os.environ.get('MODE')\n"


def test_dependencies_and_packages_are_locked_together(backend, run, header, index, tmp_path):
    for version in ("1.0", "2.0"):
        index.publish("base", f"V = {version!r}", version=version)
    index.publish("left", "from base import V", requires=["base"])
    right = build_wheel(tmp_path, "right", "from base import V", requires=["base<2"])
    done = run(header("left", "gone; python_version < '3'") + "import left, right\n[left.V, right.V]", packages=[right])
    assert done.result == ["1.0", "1.0"]
    assert {one.name for one in done.receipt.binding.artifacts[1:]} == {"pypi:base", "pypi:left", "pypi:right"}
    assert any("left is not in the atlas" in note for note in done.notes)


def test_scripts_share_a_warm_worker_and_nothing_else(backend, run, header, index):
    index.publish("inner", "")
    index.publish("kit", {"kit/__init__.py": STAMPED + "import inner", "kit/patch.py": ""}, requires=["inner"])
    top = header("kit") + "import builtins, kit, os\n"
    first = run(top + "kit.SEEN.append(1)\nbuiltins.left = os.environ['LEFT'] = 'x'\nopen('f', 'w')\nkit.STAMP")
    second = run(
        top + "import inner\n[kit.STAMP, kit.SEEN, hasattr(builtins, 'left'), os.getenv('LEFT'), os.listdir()]"
    )
    assert second.result[1:] == [[], False, None, []]
    look = top + "[kit.STAMP, hasattr(kit, 'patch')]"
    before = run(look).result
    assert run(top + "import kit.patch\nhasattr(kit, 'patch')").result is True
    assert run(look).result == before and not before[1]
    assert run(top + "import inner\nkit.STAMP").result == before[0]
    assert first.binding.scope != second.binding.scope


def test_a_script_that_sets_a_variable_imports_after_that(run, header, index):
    index.publish("kit", STAMPED)
    assert run(header("kit") + "import os\nos.environ['MODE'] = 'fast'\nimport kit\nkit.MODE").result == "fast"


def test_an_undeclared_import_comes_only_from_the_atlas(run, header, index):
    index.publish("pillow", {"PIL/__init__.py": "", "PIL/Image.py": "FROM = 'pillow'"})
    index.publish("fork", {"PIL/__init__.py": "", "PIL/Image.py": "FROM = 'fork'"})
    index.publish("stranger", "")
    script = "from PIL import Image\nImage.FROM"
    assert run(script).result == "pillow"
    assert run(header("fork") + script).result == "fork"
    with pytest.raises(CapabilityError, match="line 6: it imports stranger"):
        run(header("fork") + "import json\nimport stranger")
    assert run("try:\n    import stranger\nexcept ImportError:\n    stranger = 0\nstranger").result == 0
    assert "dependencies" in run("__import__('stranger')").error.message
    assert not any("stranger" in request.path for request in index.requests)


def test_eject_gives_a_program_that_needs_nothing_of_this_product(run, header, index, cap):
    index.publish("kit", "")
    script = header("kit") + "from pathlib import Path\njson = 2\nasync def run(file: Path): return file.name * json"
    Path("ab").touch()
    done = run(script, input=[{"$file": "ab"}])
    code = cap("eject", done.binding.id).stdout
    assert code.count("/// script") == 1 and '"kit==1.0"' in code
    Path("ejected.py").write_text(code)
    printed = subprocess.check_output([sys.executable, "-S", "ejected.py", '[{"$file": "ab"}]'], text=True)
    assert (printed, done.result) == ('"abab"\n', "abab")
