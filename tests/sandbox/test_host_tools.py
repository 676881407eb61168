"""Tools that run on the host, such as git, uv and npm."""

import os
import select
import subprocess

import pytest

from capability._system.process import run_tool


def test_a_tool_that_is_slow_to_read_gets_all_of_its_input():
    done = run_tool(["sh", "-c", "sleep 0.3; wc -c"], 60, input=bytes(1_000_000))
    assert (done.returncode, int(done.stdout)) == (0, 1_000_000)


@pytest.mark.parametrize("ending", ["wait", "exit"])
def test_a_tool_that_overruns_is_ended_with_its_children(ending):
    ours, theirs = os.pipe()
    with pytest.raises(subprocess.TimeoutExpired):
        run_tool(["sh", "-c", f"sleep 60 & {ending}"], 0.5, pass_fds=[theirs])
    os.close(theirs)
    with os.fdopen(ours, "rb") as held_by_child:
        assert select.select([held_by_child], [], [], 20)[0]
