"""Choosing among the operations of an API, through `Resolver.need`."""

import json
from pathlib import Path

import pytest

from capability import CapabilityError, Resolver

TEXT = {"type": "string"}


def operation(id, summary, key=None, **fields):
    parameters = [{"name": key, "in": "path", "required": True, "schema": {"type": "integer"}}] if key else []
    schema = {"type": "object", "properties": fields}
    body = {"requestBody": {"content": {"application/json": {"schema": schema}}}} if fields else {}
    return {"operationId": id, "summary": summary, "parameters": parameters, "responses": {}, **body}


PATHS = {
    "/books": {"get": operation("listBooks", "List books"), "post": operation("addBook", "Add a book", title=TEXT)},
    "/books/{book}": {
        "get": operation("getBook", "Get a book", "book"),
        "patch": operation("updateBook", "Update a book", "book", title=TEXT, shelf=TEXT),
        "delete": operation("deleteBook", "Delete a book", "book"),
    },
    "/loans/{loan}/renewal": {"post": operation("op7", "Renew a loan", "loan", weeks={"type": "integer"})},
    "/readers/{reader}": {"get": operation("getReader", "Get a reader", "reader")},
    "/branches/{branch}/log": {"get": operation("getSignInLog", "Get the sign-in log", "branch")},
}


def library(paths=PATHS, **options):
    Path("api.json").write_text(json.dumps({"openapi": "3.1.0", "info": {"title": "L"}, "paths": paths}))
    entry = {"type": "openapi", "id": "library", "source": "api.json", "baseUrl": "http://127.0.0.1:9"}
    return Resolver(providers={"providers": [entry]}, **{"acquire": False} | options)


def names(reply):
    return [one.name for one in (reply.candidates or filter(None, [reply.candidate]))]


def test_the_input_finds_an_operation_that_the_words_alone_would_not():
    decoys = {f"/shelves{n}/{{shelf}}": {"put": operation(f"move{n}", "Move a shelf", "shelf")} for n in range(60)}
    with library(PATHS | decoys) as resolver:
        assert "updateBook" in names(
            resolver.need("move it to another shelf", input={"book": 1, "body": {"shelf": "B"}})
        )


def test_a_value_that_converts_does_not_rule_its_tool_out():
    with library() as resolver:
        reply = resolver.need("extend the loan by two weeks", input={"loan": "4", "body": {"weeks": "2"}})
    assert (reply.status, names(reply)) == ("ready", ["op7"])


def test_only_a_tool_that_is_named_raises_an_input_error():
    with library() as resolver:
        assert "getReader" in names(resolver.need("who signed in just now", input={"reader": 1}))
        guess = resolver.need("look up one of the books", input={"isbn": "1"})
        with pytest.raises(CapabilityError, match="does not fit library/getbook"):
            resolver.need("get a book", input={"isbn": "1"})
    assert (guess.status, "getBook" in names(guess)) == ("ambiguous", True)
    assert all("does not fit" in one.notices[-1] for one in guess.candidates)


def test_an_input_that_fits_runs_nothing_and_the_five_nearest_are_shown():
    with library() as resolver:
        reply = resolver.need("print a barcode label for a book", input={"book": 1}, execute=True, approved=True)
    assert (reply.status, reply.receipt, len(reply.candidates)) == ("ambiguous", None, 5)
    assert {one.source for one in reply.candidates} == {"library"}


def test_a_need_with_only_weak_candidates_is_kept_as_a_gap_too(cap):
    with library() as resolver:
        reply = resolver.need("translate a book into French")
    assert (reply.status, len(reply.candidates)) == ("ambiguous", 5)
    assert reply.gap.id in str(cap("gaps").json)


def test_a_write_does_not_run_while_another_operation_is_plausible():
    twin = {"/books/{book}/copy": {"delete": operation("discardBook", "Discard a book", "book")}}
    with library() as alone:
        assert alone.need("remove a book", input={"book": 1}).status == "ready"
    with library(PATHS | twin) as resolver:
        reply = resolver.need("remove a book", input={"book": 1})
    assert (reply.status, set(names(reply)[:2])) == ("ambiguous", {"deleteBook", "discardBook"})


def test_weak_candidates_let_a_need_reach_packages():
    with library(acquire=True, policy={"deny": ["package:*"]}) as resolver:
        weak, plausible = (resolver.need(intent) for intent in ("validate the ISBN of a book", "show all the books"))
    assert "pypi" in {entry.kind for entry in weak.considered} - {entry.kind for entry in plausible.considered}


def test_two_examples_settle_a_pure_tool_and_one_does_not():
    with Resolver(acquire=False) as resolver:

        @resolver.register(effects=[])
        def mirror(text: str) -> str:
            """Give the characters of a text from last to first."""
            return text[::-1]

        examples = [({"text": "ab"}, "ba"), ({"text": "xyz"}, "zyx")]
        one, two = (
            resolver.need("spell a word backwards", input={"text": "no"}, examples=examples[:count], execute=True)
            for count in (1, 2)
        )
    assert (one.result, two.result, two.assurance) == (None, "on", "examples")
