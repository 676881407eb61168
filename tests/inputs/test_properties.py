"""Seeded properties of values, plans and the project's own parsers."""

import csv
import io
import json
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from capability import CapabilityError, _plans
from capability._cli.each.files import inputs
from capability._model import json_values
from capability._plans import tree as trees
from capability._providers.config import reading
from capability._run.batch import LULL
from capability._sandbox.guest import values as guest
from capability._sandbox.guest.evaluation import Evaluation
from capability._system.yaml import parse_yaml

seeded = settings(derandomize=True, database=None, max_examples=50, deadline=None, suppress_health_check=[*HealthCheck])

NAMES = st.text(max_size=4).filter(lambda name: not name.startswith("$"))
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.binary(max_size=8)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(NAMES, inner), max_leaves=6)
TREES = st.recursive(
    st.sampled_from([trees.arg(0), trees.arg(1)]) | VALUES.map(json_values.plain).map(trees.const),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda parts: {"list": parts})
        | st.lists(inner, max_size=2).map(lambda parts: {"tuple": parts})
        | st.dictionaries(NAMES, inner, max_size=2).map(lambda fields: {"object": fields})
        | inner.map(lambda part: trees.call(trees.ref("builtins", "repr"), [part]))
        | inner.map(lambda part: trees.item({"list": [part]}, -1))
        | st.tuples(inner, inner).map(lambda pair: trees.call(trees.ref("operator", "eq"), pair))
        | inner.map(lambda part: {"each": {"list": [trees.IT]}, "of": {"list": [part]}})
    ),
    max_leaves=5,
)


@seeded
@given(VALUES)
def test_a_value_survives_the_way_to_a_guest_and_back(value):
    sent = json_values.dumps(json_values.plain(value))
    arrived = guest.decode(json.loads(sent), None)
    assert repr(arrived) == repr(value)
    assert json_values.dumps(guest.Encoder(10**6).encode(arrived)) == sent


@seeded
@given(st.from_regex(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?(e-?[0-9]{1,3})?", fullmatch=True))
def test_a_number_keeps_its_digits_in_json_and_yaml(digits):
    for number in (json_values.parse(digits, "x"), parse_yaml(digits, "x")):
        assert Decimal(json_values.dumps(number)) == Decimal(digits)


@seeded
@given(TREES)
def test_a_printed_plan_gives_what_the_plan_gives(tree):
    planned = Evaluation({"args": [3, "x"], "kwargs": {}}).value(tree)
    assert repr(eval(_plans.plan("python", tree).call, {"a": 3, "b": "x"})) == repr(planned)


def batch(name, data):
    Path(name).write_bytes(data)
    with Path(name).open("rb") as file:
        text = dict.fromkeys("ab", {"type": "string"})  # noqa: RUF024
        return [input for _, input in inputs(file, None, lambda like: text) if input is not LULL]


CELLS = st.text(st.characters(codec="utf-8", exclude_characters="\r"), max_size=6)


@seeded
@given(st.lists(st.tuples(CELLS, CELLS.filter(str.strip)), min_size=1), st.sampled_from(",;\t"), st.booleans())
def test_rows_and_arrays_are_read_as_they_were_written(rows, delimiter, indented):
    csv.writer(table := io.StringIO(), delimiter=delimiter).writerows(["ab", *rows])
    wanted = [{"a": a, "b": b} for a, b in rows]
    assert batch("in.csv", table.getvalue().encode()) == wanted
    assert batch("in.json", json.dumps(wanted, indent=1 if indented else None).encode()) == wanted


PARSERS = {
    "providers.json": lambda text: reading.parse(text, Path("p.json")),
    "providers.yaml": lambda text: reading.parse(text, Path("p.yaml")),
    "providers.toml": lambda text: reading.parse(text, Path("p.toml")),
    "batch.json": lambda text: batch("in.json", text.encode(errors="surrogatepass")),
    "batch.csv": lambda text: batch("in.csv", text.encode(errors="surrogatepass")),
    "python": lambda text: _plans.plan("python", _plans.dialect("python").parse(text, ["kit"], ["n"])),
    "javascript": lambda text: _plans.plan("javascript", _plans.dialect("javascript").parse(text, ["kit"], ["n"])),
}
PIECES = [*"[]{}(),:;\"'\\\n\t\0 -*&!.=ab1", "kit.f(", "/*", "//", "1e999", "\ud83d", "é", "0x", "=>", "..."]


@pytest.mark.parametrize("parser", PARSERS)
@seeded
@given(text=st.lists(st.sampled_from(PIECES)).map("".join))
@example(text="[" * 5000 + "]" * 5000)
@example(text="kit.f(" * 3000 + ")" * 3000)
@example(text="kit.f(" + "9" * 5000 + ")")
def test_a_parser_reads_any_text_or_says_what_is_wrong(parser, text):
    try:
        PARSERS[parser](text)
    except CapabilityError as error:
        assert error.code.startswith(("INVALID_", "TOO_"))
