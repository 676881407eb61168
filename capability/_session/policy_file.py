"""Reading a policy, and refusing rules that would not do what they say."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from capability._model import limits
from capability._model.allowance import size_in_bytes
from capability._model.binding import Access
from capability._model.errors import CapabilityError
from capability._model.policy import CHANGES, LABELS, READS, Policy, covers, labels_among, package_label
from capability._system import disk

_KEYS = ("allow", "deny", "requireApproval")


def load_policy(policy: str | os.PathLike[str] | Mapping[str, Any] | None) -> Policy:
    """Read a policy from a JSON or YAML file, or from the same data. Raises INVALID_CONFIG."""
    if policy is None:
        return Policy()
    origin = "The policy" if isinstance(policy, Mapping) else str(policy)
    data = policy if isinstance(policy, Mapping) else disk.read_document(Path(policy).expanduser())
    if not isinstance(data, Mapping):
        raise CapabilityError("INVALID_CONFIG", f"{origin} must be an object with allow, deny or requireApproval.")
    lists: dict[str, tuple[str, ...]] = {}
    for key, patterns in data.items():
        if key == "limits":
            continue
        if key in ("record", "approvers"):
            if not (patterns and isinstance(patterns, list | tuple) and all(isinstance(n, str) for n in patterns)):
                raise CapabilityError("INVALID_CONFIG", f"{origin}: {key} must be a list of one or more names.")
            lists[key] = tuple(name.strip() for name in patterns)
            continue
        if key not in _KEYS:
            cause = f"{origin} has the unknown key {key!r}."
            raise CapabilityError(
                "INVALID_CONFIG", cause, "Use allow, deny, requireApproval, limits, record and approvers."
            )
        if not isinstance(patterns, list | tuple) or not all(isinstance(pattern, str) for pattern in patterns):
            raise CapabilityError("INVALID_CONFIG", f"{origin}: {key} must be a list of strings.")
        lists[key] = tuple(_pattern(text, f"{origin}: {key}") for text in patterns)
    allow, ask = lists.get("allow", ()), lists.get("requireApproval", ())
    if lists.get("allow") != () and labels_among(allow + ask) == list(allow + ask):  # it grants no effect of its own
        allow, ask = allow + READS, ask + CHANGES
    most = _limits(data.get("limits", {}), origin)
    return Policy(allow, lists.get("deny", ()), ask, None, *most, lists.get("record", ()), lists.get("approvers"))


def _limits(given: Any, origin: str) -> tuple[float, int]:
    """The most time and memory that a binding may ask for."""
    least, most = (limits.CALL_SECONDS, limits.MEMORY_BYTES), (limits.SCRIPT_SECONDS, limits.SCRIPT_MEMORY_BYTES)
    with suppress(TypeError, ValueError):
        if isinstance(given, Mapping) and given.keys() <= {"seconds", "memory"}:
            wanted = given.get("seconds", most[0]), size_in_bytes(given.get("memory", most[1]))
            if all(low <= one <= high for low, one, high in zip(least, wanted, most, strict=True)):
                return wanted
    memory = f"{least[1] // limits.MIB}MiB to {most[1] // limits.MIB}MiB"
    remedy = f"It takes seconds, from {least[0]} to {most[0]}, and memory, from {memory}."
    raise CapabilityError("INVALID_CONFIG", f"{origin}: limits is not usable.", remedy)


def _pattern(text: str, origin: str) -> str:
    if (path := text.strip().removeprefix("out:").lstrip()) != text.strip() and path.startswith(("/", "~")):
        text = f"out:{Path(path).expanduser().resolve()}"  # as a need's `out` is
    # A pattern that can match nothing would leave its writer believing that something is denied.
    pattern = re.sub(r"^licence:", "license:", re.sub(r":\s+", ":", text.strip().lower()))
    prefixed = pattern.startswith((*LABELS, "custom:"))
    if "*" in pattern[:-1].removeprefix("host:*.") or not (
        prefixed or any(covers([pattern], name) for name in READS + CHANGES)
    ):
        remedy = f"Name an effect such as network.connect or custom:NAME, or start with {', '.join(LABELS)}."
        raise CapabilityError("INVALID_CONFIG", f"{origin}: {text!r} can match nothing.", f"{remedy} A * may end it.")
    if advice := _malformed(pattern):
        raise CapabilityError("INVALID_CONFIG", f"{origin}: {text!r} can match nothing.", advice)
    if pattern.startswith("package:") and pattern.count(":") == 1 and pattern != "package:*":
        pattern = pattern.replace(":", ":pypi:")  # a bare name means what it does in --package
    if pattern.startswith("package:") and re.search(r"[=<>~]|[^:]@", pattern):
        raise CapabilityError("INVALID_CONFIG", f"{origin}: {text!r} has a version.", "Name the package alone.")
    return package_label(pattern)


def _malformed(pattern: str) -> str | None:
    """How to write a label that no binding could have."""
    prefix, colon, name = pattern.partition(":")
    if colon and (not name or re.search(r"[?\[\],|]", name) or (" " in name and prefix not in ("license", "out"))):
        return "Give one name a pattern; only a * at the end stands for other text."
    if prefix == "access" and not any(covers([name], access) for access in get_args(Access)):
        return f"The classes are {', '.join(get_args(Access))}."
    if prefix == "tool" and "/" not in name and not name.endswith("*"):
        return "A tool's id is PROVIDER/NAME, as `cap find` shows it."
    if prefix == "out" and not name.startswith(("/", "*")):
        return "Write out:* or a full path, such as out:/srv/reports/*."
    if prefix == "host" and not re.fullmatch(r"\*|(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*(:\d+)?", name):
        return "Write host:NAME, host:NAME:PORT, host:*.DOMAIN or host:*."
    if prefix == "source" and "/" in name:
        return f"For tools, write tool:{name}."
    if prefix == "package" and ":" not in name and re.search("^@|/", name):
        return "A bare name is PyPI's; write package:npm:NAME or package:oci:IMAGE."
    return None
