"""Ejected code takes and gives the same values as the sandbox."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.tarballs import build_tarball
from support.wheels import build_wheel

from capability import Resolver, _plans
from capability._model import json_values

PYTHON = """
import collections, dataclasses, datetime, decimal, enum, fractions, pathlib
@dataclasses.dataclass
class Point:
    x: object
class Opaque:
    pass
def look(x, flag=False):
    print("noise")
    return [repr(x), x, flag]
async def kinds(x):
    return [datetime.timedelta(x), float("inf"), Point({2, 1}), decimal.Decimal("1.10"), fractions.Fraction(1, 3), 1j,
            enum.Enum("E", "A").A, {(1, 2): b"a"}, 10**5000, iter([1]), pathlib.PurePath("a")]
def opaque(x):
    return [Opaque(), collections.UserDict({1: 1, "1": 2})][x]
"""
JAVASCRIPT = """
class Point { constructor(x) { this.x = x } }
class Closed { #x = 1; y = 2; get x() { return this.#x } }
exports.look = (x, flag = false) => (console.log("noise"), [require("util").inspect(x, {depth: 9}), x, flag]);
exports.kinds = async (x) => [new Point(x), new Map([[1, 2]]), new Set([1]), NaN, 2 ** 70, 2n ** 70n, new Date(0),
  new ArrayBuffer(1), new Float64Array([1.5]), /a/g, new String("a")];
exports.opaque = (x) => [new Closed(), new Map([[1, 1], ["1", 2]])][x];
"""
LONG = "[12345678901234567890123, 0.10000000000000001, 1.50, 1e300, -0, NaN]"
TAGGED = '[{"$float": "-inf"}, {"$bytes": "aGk="}, {"$bytes": "aGk=", "name": "x"}, {"$int": "1"}, {"__proto__": 1}]'
CASES = [
    ("look", f"[[{LONG}, {TAGGED}]]"),
    ("look", "[1.123456789012345678901]"),
    ("look", '{"$bytes": "aGk="}'),
    ("look", '{"x": 1, "flag": true}'),
    ("kinds", "[1]"),
    ("opaque", "[0]"),
    ("opaque", "[1]"),
]
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary(max_size=8)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8)


@pytest.fixture(params=["python", "javascript"])
def both(request, tmp_path):
    """Run a function on some JSON in the sandbox and as ejected code. A failure is None."""
    if request.param == "python":
        package = str(build_wheel(tmp_path, "kit", PYTHON))
        command = [sys.executable, "-S", tmp_path / "run.py"]
    else:
        with tarfile.open(tarball := build_tarball(tmp_path, "kit", JAVASCRIPT)) as archive:
            archive.extractall(tmp_path / "node_modules", filter="data")
        (tmp_path / "node_modules/package").rename(tmp_path / "node_modules/kit")
        package, command = f"npm:{tarball}", ["node", tmp_path / "run.mjs"]

    def run(symbol, text, **how):
        input = json_values.parse(text, "input")
        done = resolver.need("f", packages=[package], input=input, execute=True, approved=True, symbol=symbol, **how)
        Path(command[-1]).write_text(_plans.dialect(request.param).program(done.binding))
        ejected = subprocess.run([*command, text], env=os.environ | {"PYTHONPATH": package}, capture_output=True)
        outputs = done.result, None if ejected.returncode else json_values.loads(ejected.stdout)
        return [json_values.dumps(output) for output in outputs]

    with Resolver() as resolver:
        yield run


def test_long_numbers_tags_and_instances_come_out_the_same(both):
    results = [both(*case) for case in CASES]
    assert [ejected for _, ejected in results] == [sandboxed for sandboxed, _ in results]
    assert "null" not in (results[0][0], results[3][0], results[4][0])
    assert results[-1] == results[-2] == ["null", "null"]


def test_any_values_come_out_the_same(both):
    @settings(derandomize=True, database=None, max_examples=4, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(VALUES, min_size=20, max_size=20))
    def check(values):
        sandboxed, ejected = both("look", json.dumps([json_values.plain(values)]))
        assert sandboxed == ejected != "null"

    check()
