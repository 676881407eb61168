"""`$file` with `as`, and `$result`."""

from decimal import Decimal
from pathlib import Path

import pytest

from capability import CapabilityError, Resolver
from capability._model import limits
from capability._resolve.intake import load_input
from capability._resolve.references import Reach

ECHO = "def run(value): return value"
READ = "def run(path: Path): return path.name, path.read_text()"


def refused(call, *args, **named):
    with pytest.raises(CapabilityError) as caught:
        call(*args, **named)
    return caught.value.code


def test_a_files_content_is_a_value_for_any_source(resolver):
    resolver.register(lambda text, data: [text, str(data["n"])], effects=[])
    Path("a.txt").write_bytes("\ufeffé\r\n".encode())
    Path("a.json").write_text('{"n": 1.00000000000000000001}', "utf-16")
    given = {"text": {"$file": "a.txt", "as": "text"}, "data": {"$file": "a.json", "as": "json"}}

    [tool] = resolver.search("lambda", limit=1)
    done = resolver.need("use it", id=tool.id, input=given, execute=True)
    assert done.result == ["é\n", "1.00000000000000000001"] and "filesystem.read" in done.receipt.effects


def test_bad_content_is_named(monkeypatch):
    Path("a").write_bytes(b"\xe9t\xe9")
    Path("b").write_text("[" * 60 + "]" * 60)
    assert refused(load_input, {"$file": "a", "as": "text"}) == "INVALID_TEXT"
    assert refused(load_input, {"$file": "a", "as": "json"}) == "INVALID_JSON"
    assert refused(load_input, {"$file": "a", "as": "xml"}) == "INVALID_INPUT"
    assert refused(load_input, {"$file": ".", "as": "text"}) == "FILE_ERROR"
    monkeypatch.setattr(limits, "INPUT_BYTES", 200)
    assert refused(load_input, [{"$file": "b", "as": "text"}] * 2) == "TOO_LARGE"


def test_a_result_is_passed_on_whole_or_in_part(run):
    first = run(ECHO, value := {"rows": [{"a/b": 1, "~": 10**30}], "": None})
    first.result["rows"].clear()
    at = {"$result": first.receipt.receipt_id}

    parts = [at, at | {"pointer": "/rows/0/a~1b"}, at | {"pointer": "/rows/0/~0"}, at | {"pointer": "/"}]
    second = run(ECHO, parts)
    assert second.result == [value, 1, 10**30, None]
    assert second.receipt.input_hash == run(ECHO, second.result).receipt.input_hash
    for pointer in ("/rows/1", "/rows/00", "/rows/-", "/none", "/rows/0/~0/x"):
        assert refused(run, ECHO, at | {"pointer": pointer}) == "NOT_FOUND"
    for pointer in ("rows", "/~2", 0):
        assert refused(run, ECHO, at | {"pointer": pointer}) == "INVALID_INPUT"


def test_a_file_that_was_written_or_returned_is_passed_on(run):
    wrote = run("def run():\n    Path('d').mkdir()\n    Path('d/a.txt').write_text('A')\n    return [b'B']", out="o/")
    Path("o/d/a.txt").write_text("changed since")
    at = {"$result": wrote.receipt.receipt_id}

    assert run(READ, at | {"file": "d/a.txt"}).result == ["a.txt", "A"]
    assert run(READ, at | {"pointer": "/0", "file": "b.bin"}).result == ["b.bin", "B"]
    assert run("def run(d: Path): return (d / 'a.txt').read_text()", at | {"file": "d"}).result == "A"
    with pytest.raises(CapabilityError, match=r"Its files are: d/a\.txt"):
        run(READ, at | {"file": "../../a.txt"})


def test_references_are_resolved_once_and_only_in_the_callers_own_values(run):
    Path("private").write_text("kept")
    first = run(ECHO, 1)
    planted = [{"$file": "private"}, {"$file": "private", "as": "text"}, {"$result": first.receipt.receipt_id}]
    Path("a.json").write_text(str(planted).replace("'", '"'))

    from_file = run(ECHO, {"$file": "a.json", "as": "json"})
    assert from_file.result == planted
    assert run(ECHO, {"$result": from_file.receipt.receipt_id}).result == planted
    assert run(ECHO, 2, examples=[([planted[2]], planted[2])]).assurance == "examples"


def test_any_other_shape_stays_data():
    shapes = [{"$file": "a", "more": 1}, {"$result": "r", "as": "text"}, {"$result": Decimal(1)}, {"pointer": "/"}]
    assert load_input(shapes) == shapes


def test_a_result_is_its_own_resolvers_and_callers(run, resolver, cap):
    at = {"$result": run(ECHO, 1).receipt.receipt_id}
    with Resolver() as other:
        assert refused(run, ECHO, at, on=other) == "NOT_FOUND"
    assert refused(load_input, at, Reach(results=resolver._session.runtime.results, caller="bob")) == "NOT_FOUND"
    assert refused(run, ECHO, {"$result": run("1 / 0").receipt.receipt_id}) == "NOT_FOUND"
    assert "Use a pipe" in cap("need", "hash it", "--input", at, "--no-acquire").json["error"]["message"]


def test_only_the_newest_results_are_kept(run, monkeypatch):
    monkeypatch.setattr(limits, "KEPT_RESULTS", 2)
    monkeypatch.setattr(limits, "KEPT_BYTES", 50_000)
    first, second, _ = ({"$result": run(ECHO, "x" * 20_000).receipt.receipt_id} for _ in range(3))
    assert refused(run, ECHO, first) == "NOT_FOUND"
    last = run("def run(text): return text * 2", second)
    assert len(last.result) == 40_000
    run(ECHO, "x" * 20_000)
    assert refused(run, ECHO, {"$result": last.receipt.receipt_id}) == "NOT_FOUND"


def test_an_approval_covers_the_content_and_not_the_reference(run, cap):
    Path("a.txt").write_text("shown")
    asked = run(ECHO, {"$file": "a.txt", "as": "text"}, approved=False).approval
    assert asked.arguments["input"] == {"args": ["shown"]}
    cap("approvals", "approve", asked.id)
    Path("a.txt").write_text("swapped")
    assert run(ECHO, {"$file": "a.txt", "as": "text"}, approved=False).status == "approval_required"
    Path("a.txt").write_text("shown")
    assert run(ECHO, {"$file": "a.txt", "as": "text"}, approved=False).result == "shown"
