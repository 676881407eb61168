import dataclasses
import datetime
import enum
import json
from decimal import Decimal

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st

from capability import CapabilityError
from capability._model import json_values, limits
from capability._model.hashing import canonical, digest
from capability._model.text import inert
from capability._resolve.intake import build_need
from capability._resolve.references import Reach

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
keys = st.text() | st.sampled_from(["$int", "$object"])
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=12)
seeded = settings(derandomize=True, deadline=None, database=None)


@seeded
@given(values)
def test_json_values_cross_unchanged(value):
    assert json_values.loads(json_values.dumps(json_values.plain(value))) == value


@seeded
@given(st.binary())
def test_bytes_cross_unchanged(data):
    assert json_values.as_bytes(json_values.loads(json_values.dumps(json_values.plain(data)))) == data


@seeded
@given(st.dictionaries(keys, values))
def test_a_hash_ignores_key_order_and_survives_storage(value):
    assert digest(value) == digest(dict(reversed(value.items()))) == digest(json_values.loads(json_values.dumps(value)))


small = st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | st.floats(-1e30, 1e30) | st.text()


@seeded
@given(st.recursive(small, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner), max_leaves=12))
def test_the_canonical_form_is_rfc_8785(value):
    assert canonical(value) == rfc8785.dumps(value)


@seeded
@given(st.integers(2**53, 10**40))
def test_big_integers_hash_exactly(number):
    spellings = [number, number + 1, str(number), {"$int": str(number)}, {"$object": {"$int": str(number)}}]
    assert len(set(map(digest, spellings))) == len(spellings)


@seeded
@given(st.text())
def test_inert_json_means_the_same(text):
    shown = inert(json_values.dumps(text), as_json=True)
    assert json.loads(shown) == text
    assert not set(shown) & set("\x1b\x7f\x9b\u202e")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"b": 1, "a": [True, None, "é"]}, '{"a":[true,null,"é"],"b":1}'),
        ({"10": 1, "9": 2}, '{"10":1,"9":2}'),
        ([1.0, 1e21, 1e-7, -0.0, 0.000001], "[1,1e+21,1e-7,0,0.000001]"),
        ({"\uff5e": 1, "😀": 2}, '{"😀":2,"\uff5e":1}'),
        (2**53 + 1, '{"$int":"9007199254740993"}'),
    ],
)
def test_canonical_form(value, text):
    assert canonical(value).decode() == text


def test_python_values_become_plain_data():
    colour = enum.Enum("Colour", {"RED": "red"})
    point = dataclasses.make_dataclass("Point", ["x"])
    value = (colour.RED, point(1), {10, 9}, Decimal("1.10"), datetime.date(2020, 1, 2), float("nan"), {1: b"a"})
    expected = ["red", {"x": 1}, [9, 10], Decimal("1.10"), "2020-01-02", {"$float": "nan"}, {"1": {"$bytes": "YQ=="}}]
    assert json_values.plain(value) == expected


def test_an_integer_past_the_interpreters_digit_limit_is_exact():
    assert json_values.loads(json_values.dumps(10**6000 + 1)) == 10**6000 + 1


def nested(levels):
    value = []
    for _ in range(levels):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"input": object()}, "INVALID_INPUT"),
        ({"input": {1: "a", "1": "b"}}, "INVALID_INPUT"),
        ({"input": "\ud800"}, "INVALID_INPUT"),
        ({"input": {"$bytes": "not base64!"}}, "INVALID_INPUT"),
        ({"input": {"$file": "missing.png"}}, "FILE_ERROR"),
        ({"input": nested(limits.NESTING_LEVELS + 1)}, "TOO_DEEP"),
        ({"examples": [("only input",)]}, "INVALID_INPUT"),
        ({"packages": ["npm:"]}, "INVALID_INPUT"),
    ],
)
def test_bad_input_has_a_stable_code(arguments, code):
    with pytest.raises(CapabilityError) as raised:
        build_need("do it", **arguments)
    assert raised.value.code == code


def test_a_link_does_not_lead_out_of_the_allowed_folders(tmp_path):
    allowed = tmp_path / "allowed"
    allowed.mkdir()
    (tmp_path / "private.whl").write_text("x")
    (allowed / "link.whl").symlink_to(tmp_path / "private.whl")
    link = str(allowed / "link.whl")
    for arguments in ({"input": {"$file": link}}, {"out": link}, {"packages": [link]}):
        with pytest.raises(CapabilityError, match="outside the folders"):
            build_need("do it", reach=Reach([allowed]), **arguments)
