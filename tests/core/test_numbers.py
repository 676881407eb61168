"""Numbers keep every digit on the way in, on the way out and in a hash."""

import json
import time
from decimal import Decimal
from fractions import Fraction

import numpy
import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st

from capability import CapabilityError, Resolver
from capability._model import hashing, json_values, schemas
from capability._model.hashing import canonical, digest
from capability._resolve.intake import load_input
from capability._system.yaml import parse_yaml

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
LONG = ["1.123456789012345678", "99999999999999.99", "9007199254740993.0", "0.10000000000000001", "1e400", "1e-400"]


@pytest.mark.parametrize("digits", [*LONG, "4.9e-324", "9" * 5000], ids=lambda digits: digits[:24])
@pytest.mark.parametrize("read", [json_values.loads, lambda t: json_values.parse(t.encode("utf-16"), "x"), parse_yaml])
def test_a_number_is_written_with_the_digits_that_were_read(read, digits):
    text = f'{{"a": [{digits}]}}'
    value = load_input(read(text, "x") if read is parse_yaml else read(text))
    assert json.loads(json_values.dumps(value), parse_float=Decimal, parse_int=Decimal) == {"a": [Decimal(digits)]}
    assert digest(json_values.loads(json_values.dumps(value))) == digest(value)


@seeded
@given(st.from_regex(r"-?[1-9][0-9]{0,20}\.[0-9]{1,20}(e-?[0-9]{1,3})?", fullmatch=True))
def test_no_digit_is_lost_whatever_the_length(digits):
    assert Decimal(json_values.dumps(json_values.loads(digits))) == Decimal(digits)


def test_a_double_printed_in_full_is_still_a_float_and_hashes_as_one():
    value = json_values.result(
        json_values.loads("[0.10000000000000001, -122.419415500000000918, 1.50000000000000000000]")
    )
    assert isinstance(value[0], float) and value[0] * 2 == 0.2 and type(value[2]) is float
    assert digest(value[0]) == digest(0.1)
    assert schemas.violations({"items": {"maximum": value[0]}}, [value[0], 1]) == [
        "1: 1 is greater than the maximum of 0.1"
    ]


def test_decimals_hash_by_value():
    long = Decimal(LONG[0])
    assert canonical(long) == b'{"$int":"1123456789012345678e-18"}' == canonical(Decimal(LONG[0] + "00"))
    assert len(set(map(digest, [long, float(long), str(long), json.loads(canonical(long))]))) == 4
    assert digest(Decimal("9.50")) == digest(9.5)


numberlike = st.sampled_from(["1.0", "-0.0]", "1e-07", "9" * 17, '1.0\n"', "2.0}", 1.0, -0.0, -10.0, 1e16, 1e21, 1e-6])
leaves = numberlike | st.floats() | st.integers() | st.integers(2**53 - 2, 2**53 + 2) | st.booleans() | st.text()
keys = st.text(max_size=2) | st.sampled_from(["1.0", "$int"])


@seeded
@given(st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=10))
def test_the_quick_canonical_form_is_the_specified_one(value):
    assert canonical(value) == rfc8785.dumps(hashing._tagged(value))


@pytest.mark.parametrize(
    ("a", "b", "is_same"),
    [
        (0.1 + 0.2, 0.3, True),
        (2.0, 2, True),
        (Decimal("0.30"), 0.1 + 0.2, True),
        (Decimal("1.10"), "1.10", True),
        (1e22 / 3, 1e22 * (1 / 3), True),
        (1700000000, 1700000000.75, False),
        (1700000000.000001, 1700000000.0, False),
        (1700000000750.0, 1700000000751.0, False),
        (12345678901.23, 12345678901.24, False),
        (9007199254740990.0, 9007199254740991.0, False),
        (2**60 + 1, float(2**60), False),
        (10**400, 1e308, False),
        (1.0000000001, 1.0, False),
        (1e-20, 0.0, False),
        (Decimal(LONG[0]), float(LONG[0]), False),
        (True, 1, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_only_rounding_error_is_forgiven(a, b, is_same):
    assert json_values.same([a], [b]) is json_values.same([b], [a]) is is_same


def test_numpy_values_keep_their_precision_and_units():
    moment = numpy.array(["2024-01-02T03:04:05.000000006"], "datetime64[ns]")
    third = numpy.longdouble(1) / 3
    value = json_values.plain([moment, numpy.timedelta64(5, "ns"), numpy.uint64(2**64 - 1), numpy.array([third])])
    assert value[:3] == [["2024-01-02T03:04:05.000000006"], "5 nanoseconds", 2**64 - 1]
    assert numpy.longdouble(json_values.dumps(value[3][0])) == third


def test_a_fraction_is_refused_rather_than_rounded():
    with pytest.raises(CapabilityError, match="Fraction has no JSON form"):
        load_input([Fraction(1, 3)])


def test_a_registered_function_gets_decimals_and_a_copy_of_its_input():
    with Resolver(acquire=False) as resolver:

        @resolver.register(effects=[])
        def total(amounts):
            """Total the amounts."""
            return amounts.pop() + sum(amounts)

        for amounts, expected in (([Decimal("0.10"), Decimal("0.20")], "0.30"), ([1, 2], 3)):
            done = resolver.need("total the amounts", id="app/total", input=[amounts], execute=True)
            assert (done.result, len(amounts), done.receipt.input_hash) == (expected, 2, digest([amounts]))


def test_a_value_that_holds_itself_is_refused_at_once():
    value = []
    value += [value, value]
    with pytest.raises(CapabilityError) as raised:
        load_input(value)
    assert raised.value.code == "TOO_DEEP"


@pytest.mark.parametrize("row", ["[7]", '{"a":1.5,"b":"é"}'])
def test_many_small_values_cost_a_few_times_what_json_does(row):
    def cost(work):
        start = time.process_time()
        work()
        return time.process_time() - start

    def take_in():
        value = json_values.parse(text, "input")
        assert load_input(value) is value
        assert not schemas.violations({"type": "array"}, value) and digest(value)

    text = f"[{','.join([row] * 50_000)}]"
    assert min(cost(take_in) for _ in range(3)) < 10 * min(cost(lambda: json.dumps(json.loads(text))) for _ in range(3))


@pytest.mark.parametrize("number", [Decimal("1.123456789012345678"), 2**53 + 1])
def test_a_float_parameter_refuses_a_number_that_it_would_round(number):
    with Resolver(acquire=False) as resolver:

        @resolver.register(effects=[])
        def show(rates: list[float], amount: Decimal) -> str:
            return f"{rates} {amount}"

        def ask(*input):
            return resolver.need("show", id="app/show", input=list(input), execute=True)

        assert ask([Decimal("9.50")], number).result == f"[9.5] {number}"
        assert "every digit" in ask([number], 1).error.message
