"""Calls that run at once draw on one budget of time."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from capability import CapabilityError, Resolver

CALLS, SECONDS, TICKS_A_SECOND = 4, 3, 10


@pytest.fixture
def providers():
    """A tool that would run for longer than the budget, and that counts how long it did."""
    Path("tick.sh").write_text("#!/bin/sh\nfor i in $(seq 100); do sleep 0.1; echo >> ticks; done\n")
    Path("tick.sh").chmod(0o755)
    tool = {"type": "command", "id": "tick", "description": "Work for a while", "command": "./tick.sh"}
    Path("p.json").write_text(json.dumps({"providers": [tool]}))
    return "p.json"


def seconds_run():
    return Path("ticks").stat().st_size / TICKS_A_SECOND


@pytest.mark.parametrize("task", [None, "named"])
def test_threads_share_the_seconds(providers, task):
    def call(_):
        try:
            return resolver.need("work", id="tick/tick", input={}, execute=True, approved=True).error.code
        except CapabilityError as error:
            return error.code

    with Resolver(providers=providers, acquire=False, max_seconds=SECONDS, task=task) as resolver:
        assert set(ThreadPoolExecutor(CALLS).map(call, range(CALLS))) == {"BUDGET_EXCEEDED"}
    assert 0 < seconds_run() < 2 * SECONDS


def test_processes_share_the_seconds_of_a_task(providers, cap):
    def call(_):
        flags = ("--providers", providers, "--task", "named", "--max-seconds", SECONDS, "--approve")
        return cap("need", "work", "--id", "tick/tick", "--input", {}, *flags).json["error"]["code"]

    assert set(ThreadPoolExecutor(CALLS).map(call, range(CALLS))) == {"BUDGET_EXCEEDED"}
    assert 0 < seconds_run() < 2 * SECONDS
