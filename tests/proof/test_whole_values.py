"""Values reach a package's code, and come back from it, with nothing lost."""

import datetime
from decimal import Decimal

import pytest

LONG = Decimal("1.123456789012345678")


def test_decimals_arrive_as_decimals_and_return_as_text(ask):
    done = ask("def total(xs): return sum(xs)", "total", symbol="total", input=[[Decimal("0.10"), Decimal("0.20")]])
    assert (done.result, done.ability([LONG, 10**20])) == ("0.30", "100000000000000000001.1234568")
    assert done.ability([LONG]) == str(LONG)


def test_a_long_number_on_the_command_line_arrives_whole(ask, cap):
    named = ask("def shown(x): return repr(x)", "show", symbol="shown", input=[1]).binding.id
    assert cap("need", "show", "--id", named, "--input", f"[{LONG}]", "--approve").json["result"] == repr(LONG)


def test_a_call_is_proven_on_decimals(ask):
    source = 'def doubled(amount):\n    """Double an amount."""\n    return amount * 2'
    done = ask(source, "double an amount", input=[LONG], examples=[([Decimal("617.25")], Decimal("1234.50"))])
    assert (done.result, done.assurance) == (str(LONG * 2), "examples")


@pytest.mark.parametrize(("given", "expected"), [(1700000000.75, 1700000000.75), (10**17 + 1, 10**17 + 1)])
def test_a_near_miss_does_not_pass_an_example(ask, given, expected):
    done = ask("def near(x): return float(int(x))", "near", call="kit.near(a)", examples=[([given], expected)])
    assert done.status == "unresolved"


def test_results_keep_their_precision(ask):
    source = """
import datetime, fractions, numbers
class Wide:
    def __float__(self): return 0.1
    def __sub__(self, other): return 1e-30
    def __str__(self): return "0.100000000000000000000000000001"
numbers.Real.register(Wide)
def all_of(day): return [Wide(), fractions.Fraction(1, 3), 2**70 + 1, datetime.timedelta(microseconds=1), day]
"""
    done = ask(source, "all", symbol="all_of", input=[datetime.date(2024, 1, 2)])
    assert done.result == ["0.100000000000000000000000000001", "1/3", 2**70 + 1, "PT0.000001S", "2024-01-02"]
