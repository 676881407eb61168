"""A third party's binder for `folder:PATH`, a folder of Python modules. test_library_binder.py installs it."""

import ast
import hashlib
from pathlib import Path

from capability.protocol import (
    OPAQUE,
    Artifact,
    Authority,
    Binding,
    Candidate,
    CapabilityError,
    Contract,
    Operation,
    Parameter,
    PythonRunner,
    digest,
    disk,
)


class FolderBinder:
    id = kind = "folder"

    def __init__(self, host):
        self.host = host

    def find(self, need):
        return [Candidate(id=ref, name=Path(ref).name, source=self.id, kind=self.kind) for ref in need.packages]

    def bind(self, candidate, need):
        folder = Path(candidate.id.removeprefix("folder:")).resolve()
        modules = read(folder)
        return Binding(
            source=self.id,
            locator=f"folder:{folder}",
            contract=Contract(id=f"folder/{folder.name.lower()}", name=folder.name, effects=(OPAQUE,)),
            artifacts=(Artifact(name=f"folder:{folder.name}", digest=fingerprint(modules)),),
            authority=Authority(complete=False, effects=(OPAQUE,), contained=True),
            evidence=(f"It holds {', '.join(modules)}.",),
        )

    def language(self, binding):
        return "python"

    def operations(self, binding):
        return [
            Operation(
                module=module,
                path=node.name,
                kind="function",
                parameters=tuple(Parameter(argument.arg) for argument in node.args.args),
                doc=ast.get_docstring(node) or "",
            )
            for module, code in bound(binding).items()
            for node in ast.parse(code).body  # parsed, never imported
            if isinstance(node, ast.FunctionDef)
        ]

    def evidence(self, binding, operation):
        return []

    def open(self, binding):
        # The sandbox gets a copy, so that it sees no other file and no later edit.
        modules = bound(binding)
        copy = self.host.settings.cache / "folder" / fingerprint(modules).replace(":", "-")
        copy.mkdir(parents=True, exist_ok=True)
        copy.chmod(0o755)
        for module, code in modules.items():
            disk.write_bytes(copy / f"{module}.py", code, mode=0o644)

        def verify():
            if read(copy) != modules:
                raise CapabilityError("HASH_MISMATCH", f"The cached copy of {binding.locator} was changed.")

        return PythonRunner(self.host, paths=[copy], modules=list(modules), verify=verify)

    def close(self):
        pass


def read(folder):
    return {path.stem: disk.read_bytes(path) for path in sorted(folder.glob("*.py"))}


def fingerprint(modules):
    return "sha256:" + digest({module: hashlib.sha256(code).hexdigest() for module, code in modules.items()})


def bound(binding):
    modules = read(Path(binding.locator.removeprefix("folder:")))
    if fingerprint(modules) != binding.artifacts[0].digest:
        raise CapabilityError("STALE_BINDING", f"{binding.locator} has changed since it was bound.")
    return modules
