"""Holding this implementation to the JSON vectors, which an implementation in any language can read."""

import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from capability._model import exchange, json_values, soundness
from capability._model.binding import Binding
from capability._model.hashing import canonical
from capability._providers.native import builtins
from capability._session.policy_file import load_policy
from capability._store.keys import SigningKey
from capability._system import disk
from capability_conformance._sources import Check

FOLDER = Path(__file__).with_name("vectors")


def check_vectors() -> list[Check]:
    """One check for each file."""
    checks = []
    for name, answer in _ANSWERS.items():
        cases = disk.read_document(FOLDER / f"{name}.json")["cases"]
        wrong = [case["name"] for case in cases if canonical(answer(case["given"])) != canonical(case["expected"])]
        checks.append(Check(name, "fail", "; ".join(wrong)) if wrong else Check(name, "pass", f"{len(cases)} cases"))
    return checks


def _hashing(text: str) -> Any:
    form = canonical(json_values.loads(text))
    return {"canonical": form.decode(), "sha256": hashlib.sha256(form).hexdigest()}


def _binding(document: Any) -> Any:
    binding = Binding.model_validate(document)
    return (
        {"sound": False}
        if soundness.faults(binding)
        else {"sound": True, "scope": binding.scope, "digest": binding.digest}
    )


def _document(document: Any) -> Any:
    kind = exchange.kind_of(document)
    return {"kind": kind, "valid": bool(kind and not exchange.issues(exchange.KINDS[kind][0], document))}


def _signature(given: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        disk.write_bytes(path := Path(folder, "key"), given["seed"].encode(), mode=0o600)
        signed, digest = SigningKey(path).sign(given["document"])
    return {"keyId": signed["keyId"], "signature": signed["signature"], "digest": digest}


_ANSWERS: dict[str, Callable[[Any], Any]] = {
    "arguments": lambda given: dict(zip(("args", "kwargs"), json_values.arguments(given), strict=True)),
    "bindings": _binding,
    "builtins": lambda given: builtins.FUNCTIONS[given["id"]](given["input"]),
    "documents": _document,
    "hashing": _hashing,
    "policy": lambda given: load_policy(given["policy"]).decide(given["effects"]).verdict,
    "signatures": _signature,
}
