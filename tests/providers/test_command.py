"""Local commands: a fixed program and a typed template."""

import sys
from pathlib import Path

import pytest
from support.scripted_server import eventually, running

from capability import CapabilityError

SHOW = "import json, sys; print(json.dumps(sys.argv[1:]))"


def python(code, *args, **fields):
    entry = {"type": "command", "id": "my", "name": "tool", "description": "Count the words in a text"}
    return entry | {"command": sys.executable, "args": ["-S", "-c", code, *args], **fields}


def test_a_need_ends_at_a_command(resolver):
    entry = python("", command="wc", args=["-w"], stdin="{text}", parameters={"text": "string"})
    tools = resolver(entry)
    ask = {"input": {"text": "one two three " * 100_000}, "execute": True}
    assert "wc -w" in tools.need("count the words in a text", **ask).approval.subjects[0].notices[0]
    done = tools.need("count the words in a text", **ask, approved=True)
    assert (done.result, done.receipt.metadata) == ("300000\n", {"exitStatus": 0})


def test_a_value_stays_one_argument(resolver, run):
    tools = resolver(python(SHOW, "{a}", "--b={a}", "{{a}}", "{print $1}", parameters={"a": "string"}, output="json"))
    for value in ["two words", "$(id); `id` | '\"", "*", "{a} ${HOME}", "a\nb", "", "é😀"]:
        assert run(tools, "my/tool", a=value).result == [value, f"--b={value}", "{a}", "{print $1}"]


def test_types_defaults_flags_groups_and_arrays(resolver, run):
    parameters = {
        "count": {"type": "integer", "default": 10, "minimum": 0},
        "loud": {"type": "boolean", "flag": "-v"},
        "tag": {"type": "array", "required": False},
        "ratio": {"type": "number", "required": False},
        "files": "array",
    }
    args = ["-n", "{count}", "{loud}", ["-t", "{tag}"], "--ratio={ratio}", "--", "{files}"]
    tools = resolver(python(SHOW, *args, parameters=parameters, output="json"))
    assert run(tools, "my/tool", files=["a"], loud=False).result == ["-n", "10", "--", "a"]
    full = run(tools, "my/tool", files=["-a", "b c"], loud=True, tag=["x", "y"], count=0.0, ratio=1e-7)
    assert full.result == ["-n", "0", "-v", "-t", "x", "-t", "y", "--ratio=0.0000001", "--", "-a", "b c"]
    for wrong in ({"files": []}, {"files": ["a"], "count": "three"}, {"files": ["a"], "other": 1}):
        with pytest.raises(CapabilityError, match="does not fit"):
            run(tools, "my/tool", **wrong)


@pytest.mark.parametrize(
    ("word", "kind", "value"),
    [("{a}", "string", "--help"), ("{a}", "integer", -5), ("{a}", "array", ["x", "-y"]), ("{a}-x", "string", "")],
)
def test_a_value_cannot_become_an_option(resolver, run, word, kind, value):
    code = "open('ran', 'w')"
    refused = run(resolver(python(code, word, parameters={"a": kind})), "my/tool", a=value)
    assert (refused.error.code, Path("ran").exists()) == ("INVALID_INPUT", False)
    run(resolver(python(code, word, parameters={"a": {"type": kind, "allowDash": True}})), "my/tool", a=value)
    assert Path("ran").exists()


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"args": ["{b}"]}, "field 'args': {b} is not in `parameters`"),
        ({"args": []}, "'parameters.a' appears in neither"),
        ({"args": [{"a": None}]}, "in YAML, quote"),
        ({"command": "{a}"}, "field 'command': the program is fixed"),
        ({"command": "/bin/sh", "args": ["-ec", "echo {a}"]}, "a shell would run a parameter as code"),
        ({"args": ["-o", "{a}"], "parameters": {"a": {"required": False}}}, "-o would take the next word"),
        ({"parameters": {"a": {"type": "integer", "default": "x"}}}, "field 'parameters.a': its default"),
    ],
)
def test_an_unsafe_or_mistaken_template_is_refused(resolver, fields, said):
    with pytest.raises(CapabilityError) as raised:
        resolver(python("", "{a}", parameters={"a": "string"}) | fields)
    assert said in raised.value.message


def test_only_named_variables_reach_the_program(resolver, run, monkeypatch):
    monkeypatch.setenv("NAMED", "1")
    monkeypatch.setenv("OTHER", "2")
    lines = run(resolver(python("", command="env", args=[], env={"A": "${NAMED}"}, output="lines")), "my/tool").result
    assert "A=1" in lines
    assert not {line.partition("=")[0] for line in lines} & {"NAMED", "OTHER", "CAPABILITY_HOME"}


@pytest.mark.parametrize(("access", "code"), [("read", "TIMEOUT"), ("write", "UNCERTAIN")])
def test_the_deadline_ends_the_program_and_its_children(resolver, run, access, code):
    entry = python("", command="sh", args=["-c", "sleep 120 & echo $! > child; wait"], callSeconds=1, access=access)
    failed = run(resolver(entry), "my/tool")
    assert (failed.error.code, failed.receipt.status) == (code, "failed")
    eventually(lambda: not running(Path("child").read_text().strip()))


def test_a_program_that_is_killed_has_an_uncertain_outcome(resolver, run):
    assert run(resolver(python("import os; os.kill(os.getpid(), 9)")), "my/tool").error.code == "UNCERTAIN"


def test_output_is_bounded(resolver, run):
    error = run(resolver(python("", command="yes", args=[], access="read")), "my/tool").error
    assert error.code == "TOO_LARGE" and "limit of 8,388,608 bytes" in error.message


def test_only_the_end_of_standard_error_is_kept(resolver, run):
    code = "import sys; sys.stderr.write('x' * 50_000_000 + 'the end')"
    [note] = [note for note in run(resolver(python(code)), "my/tool").notes if "standard error" in note]
    assert note.endswith("the end") and len(note) < 2_000


def test_a_failure_gives_the_status_and_the_message(resolver, run):
    code = "import os, sys; os.write(1, b'\\xff'); sys.exit('no such thing')"
    failed = run(resolver(python(code)), "my/tool")
    assert (failed.error.message, failed.error.details) == ("my exited with status 1. no such thing", {"exitStatus": 1})
    assert run(resolver(python(code, successCodes=[0, 1])), "my/tool").result == {"$bytes": "/w=="}


def test_an_edited_script_is_another_binding(resolver, run):
    Path("job.py").write_text("print(1)")
    tools = resolver(python("", args=["job.py"]))
    first = run(tools, "my/tool")
    Path("job.py").write_text("print(22)")
    second = run(tools, "my/tool")
    assert (first.result, second.result) == ("1\n", "22\n")
    assert first.binding.scope != second.binding.scope
