"""Starting a project or script. Text from a gap or flag reaches a file only as JSON or an escaped string literal."""

import keyword
import re
import secrets
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from capability._model import exchange, json_values
from capability._model.binding import Schema
from capability._model.errors import CapabilityError
from capability._model.exchange import Manifest
from capability._model.gap import Gap, examples_of
from capability._model.text import clip
from capability._resolve.gaps import slug
from capability._system import disk
from capability._workflows.authoring.signatures import annotation, signature

_TEMPLATES = Path(__file__).with_name("templates")
_PLAIN_INPUT: Schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
_NAME_CHARS = 80


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the caller may decide; the rest comes from the gap or the folder's name."""

    name: str | None = None
    id: str | None = None
    description: str | None = None
    repository: str | None = None
    force: bool = False


def scaffold(folder: Path, choices: Choices, gap: Gap | None = None) -> dict[str, Any]:
    """Write a project whose function raises NotImplementedError. Raises ALREADY_EXISTS or INVALID_MANIFEST."""
    folder = folder.expanduser().resolve()
    if folder.exists() and not (folder.is_dir() and (choices.force or not any(folder.iterdir()))):
        raise CapabilityError("ALREADY_EXISTS", f"{folder} is not an empty folder.", "Name another, or use --force.")
    name = slug(choices.name or (gap.intent if gap else folder.name))
    package = _package_name(name)
    manifest, parameters = _manifest(name, choices, gap)
    returns = annotation(manifest.output)
    values = {
        "name": name,
        "package": package,
        "id": manifest.id,
        "summary": _escaped(" ".join(manifest.description.split())),
        "purpose": _escaped(manifest.description),
        "parameters": parameters,
        "returns": returns,
        "imports": "\nfrom typing import Any\n" if re.search(r"\bAny\b", f"{parameters} {returns}") else "",
        "urls": f'\n[project.urls]\nRepository = "{_escaped(choices.repository)}"\n' if choices.repository else "",
        "gap": 'gap = "gap.json"\n' if gap else "",
        "terms": "\n`gap.json` has the contract, the effects ceiling, and what was already tried.\n" if gap else "",
    }
    files = {
        path: Template(disk.read_text(_TEMPLATES / template)).substitute(values)
        for path, template in (
            ("pyproject.toml", "pyproject.toml.txt"),
            ("README.md", "README.md.txt"),
            (f"src/{package}/__init__.py", "module.py.txt"),
            ("tests/test_examples.py", "test_examples.py.txt"),
        )
    }
    documents = {"capability.json": manifest} | ({"gap.json": gap} if gap else {})
    files |= {path: json_values.dumps(document.document(), indent=2) + "\n" for path, document in documents.items()}
    files[f"src/{package}/py.typed"] = ""
    copies = _write(folder, files)
    quoted = shlex.quote(str(folder))
    steps = [f"Implement run() in {folder}/src/{package}/__init__.py"]
    steps += [] if gap and examples_of(gap) else [f"Add examples to {folder}/capability.json"]
    steps += [f"cap readiness {quoted}", f"cap install {quoted}"]
    steps += [
        "Or, for a few lines, run `cap build-gap` again with NAME.py for the folder: that writes a script"
    ] * bool(gap)
    made = {"directory": str(folder), "packageName": name, "capabilityId": manifest.id, "files": sorted(files)}
    made |= {"replaced": str(copies)} if copies else {}
    return made | ({"gap": gap.document(), "gapFile": str(folder / "gap.json")} if gap else {}) | {"next": steps}


def script_for(file: Path, choices: Choices, gap: Gap) -> dict[str, Any]:
    """Write one script whose `run` raises NotImplementedError. Raises ALREADY_EXISTS."""
    file = file.expanduser().parent.resolve() / file.name
    if file.is_dir() or (file.exists() and not choices.force):
        raise CapabilityError("ALREADY_EXISTS", f"{file} exists.", "Name another, or use --force.")
    if choices.name or choices.id or choices.repository:
        raise CapabilityError(
            "INVALID_INPUT", "--name, --id and --repo are for a project; a script has its file's name."
        )
    parameters, returns = signature(gap.required.input).parameters, annotation(gap.required.output)
    imports = "\nfrom typing import Any\n" if re.search(r"\bAny\b", f"{parameters} {returns}") else ""
    values = {"imports": imports, "parameters": parameters, "returns": returns, "purpose": _escaped(gap.intent)}
    copies = _write(file.parent, {file.name: Template(disk.read_text(_TEMPLATES / "script.py.txt")).substitute(values)})
    pairs = [["--example", json_values.dumps(one.input), json_values.dumps(one.output)] for one in examples_of(gap)]
    proving = [word for pair in pairs for word in pair] or ["--remember", "--input", "JSON"]
    steps = [
        f"Implement run() in {file}",
        shlex.join(["cap", "need", "--script", str(file), *proving, "--", gap.intent]),
        "To share it, keep it in a folder that a providers file lists with `type: scripts`",
    ]
    made = {"directory": str(file.parent), "script": str(file), "files": [file.name], "gap": gap.document()}
    return made | ({"replaced": str(copies)} if copies else {}) | {"next": steps}


def _manifest(name: str, choices: Choices, gap: Gap | None) -> tuple[Manifest, str]:
    taken = signature(gap.required.input if gap else _PLAIN_INPUT)
    output = gap.required.output if gap else {"type": "string"}
    description = gap.intent if gap else choices.description or name.replace("-", " ")
    examples = [example.document() for example in examples_of(gap)] if gap else []
    metadata = {"positional": taken.positional, "examples": examples} | ({"intents": [gap.intent]} if gap else {})
    manifest = {
        "specVersion": "0.1",
        "id": choices.id or f"local/{name}",
        "version": "0.1.0",
        "name": clip(" ".join(description.split()), _NAME_CHARS) if gap else name,
        "description": description,
        "input": taken.input,
        "output": output and {key: value for key, value in output.items() if key != "examples"},
        "effects": list(gap.required.effects_ceiling) if gap else [],
        "metadata": metadata,
    }
    return exchange.load(Manifest, manifest, "The new manifest", "INVALID_MANIFEST"), taken.parameters


def _package_name(name: str) -> str:
    package = name.replace("-", "_")
    taken = package in (*sys.stdlib_module_names, "capability", "pytest", "tests") or keyword.iskeyword(package)
    return f"cap_{package}" if taken or package[0].isdigit() else package


def _escaped(text: str) -> str:
    """The inside of a string literal, in the escapes that Python and TOML share."""
    known = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"}
    return "".join(known.get(char) or (char if char.isprintable() else f"\\U{ord(char):08x}") for char in text)


def _write(folder: Path, files: dict[str, str]) -> Path | None:
    """Returns the folder with a copy of each file that was replaced, if any was."""
    if escaping := [path for path in files if not (folder / path).resolve().is_relative_to(folder)]:
        raise CapabilityError("ALREADY_EXISTS", f"{folder / escaping[0]} is a link that leads out of the project.")
    present = [path for path in files if (folder / path).is_file()]
    replaced = {path: data for path in present if (data := disk.read_bytes(folder / path)) != files[path].encode()}
    copies = folder / f".replaced-{secrets.token_hex(4)}"
    for path, data in replaced.items():
        disk.write_bytes(copies / path, data, mode=(folder / path).stat().st_mode & 0o777)
    for path, text in files.items():
        disk.write_bytes(folder / path, text.encode())
    return copies if replaced else None
