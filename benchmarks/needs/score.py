"""Measure how often `cap need` is right on a file of needs (docs/accuracy.md).

python benchmarks/needs/score.py benchmarks/needs/development.jsonl --mode plain --ecosystem pypi
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import click

from capability._model import json_values

_SECONDS = 120


def _ask(case: dict[str, Any], mode: str, input: Any) -> dict[str, Any]:
    """One run in a new home, so that nothing is remembered from another need."""
    words = ["need", case["intent"], "--input", json.dumps(input), "--approve"]
    for example in case["examples"] if mode != "plain" else ():
        words += ["--example", json.dumps(example["input"]), json.dumps(example["output"])]
    words += ["--package", case["oracle"]["package"]] if mode == "named" else []
    with tempfile.TemporaryDirectory() as home:
        command, environment = [sys.executable, "-m", "capability", *words], os.environ | {"CAPABILITY_HOME": home}
        try:
            done = subprocess.run(command, capture_output=True, env=environment, timeout=_SECONDS)
            return dict(json_values.loads(done.stdout))
        except (subprocess.TimeoutExpired, ValueError):
            return {}


def _grade(case: dict[str, Any], mode: str) -> tuple[str, str]:
    pairs = [(case["input"], case["expect"])]
    if mode == "plain" and isinstance(case["expect"], bool):  # a single yes or no could be a guess
        pairs += [(example["input"], example["output"]) for example in case["examples"]]
    for input, expected in pairs:
        reply = _ask(case, mode, input)
        if reply.get("status") != "executed":
            return "declined" if reply.get("status") in ("unresolved", "ambiguous") else "broke", ""
        if not case["oracle"] or not json_values.same(reply["result"], expected):
            return "wrong", reply["call"]
    return "right", reply["call"]


def _counts(case: dict[str, Any], mode: str, ecosystem: str | None) -> bool:
    if not case["oracle"]:
        return mode != "named" and (mode != "plain" or case["canonical"])
    return case["oracle"]["package"].startswith(ecosystem or "") and (mode != "plain" or case["canonical"])


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--mode", type=click.Choice(["named", "examples", "plain"]), default="examples")
@click.option("--ecosystem", help="Leave out the needs of other ecosystems than this one, such as pypi.")
def main(file: Path, mode: str, ecosystem: str | None) -> None:
    """Grade every need in FILE, and print the totals."""
    cases = [case for case in map(json.loads, file.read_text("utf-8").splitlines()) if _counts(case, mode, ecosystem)]
    grades: Counter[str] = Counter()
    seconds = []
    for case in cases:
        began = time.monotonic()
        grade, call = _grade(case, mode)
        seconds.append(time.monotonic() - began)
        grades[grade] += 1
        click.echo(f"{grade:9}{seconds[-1]:6.1f} s  {case['id']}  {call}")
    solvable = sum(bool(case["oracle"]) for case in cases)
    click.echo(f"{dict(grades)} of {len(cases)} needs, {solvable} solvable; median {statistics.median(seconds):.1f} s")


if __name__ == "__main__":
    main()
