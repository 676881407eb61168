import json
import math
import subprocess
import tarfile
import time

import pytest
from support.tarballs import build_tarball
from support.wheels import build_wheel

from capability import CapabilityError, need
from capability._model import limits
from capability._plans import tree as trees
from capability._proof.trial_protocol import PlanTester

UMD = """(function (root, make) { module.exports = make(); })(this, function () {
  var api = {};
  ["left", "right"].forEach(function (side) {
    api[side] = function (text, width) { return side === "left" ? text.padStart(width) : text.padEnd(width); };
  });
  return api;
});"""
WORDS = """export default async function (text, { separator = " ", reverse = false } = {}) {
  const words = text.split(" ");
  return (reverse ? words.reverse() : words).join(separator);
}"""
MONEY = """class Money {
  constructor(amount) { this.cents = Math.round(amount * 100); }
  times(factor) { return new Money((this.cents * factor) / 100); }
  format() { return `$${(this.cents / 100).toFixed(2)}`; }
}
exports.Money = Money;"""
ESM = {"type": "module"}


def test_values_cross_the_boundary_exactly(ask):
    source = """exports.all = async (big, bytes, odd) => ({
      next: big + 1n, bytes: bytes.reverse(), odd: -odd, date: new Date(0), map: new Map([[1, undefined]]),
      set: new Set(["b", "a"]), gone: undefined, holes: [undefined], floats: new Float32Array([0.5]), large: 2 ** 70,
      generated: (function* () { yield "é😀" })(), point: new (class { x = 1; size() {} })(),
    })"""
    result = ask(source, [10**30, {"$bytes": "AQI="}, {"$float": "inf"}], symbol="all").result
    assert result == {
        "next": 10**30 + 1,
        "bytes": {"$bytes": "AgE="},
        "odd": {"$float": "-inf"},
        "map": {"1": None},
        "date": "1970-01-01T00:00:00.000Z",
        "set": ["b", "a"],
        "holes": [None],
        "floats": [0.5],
        "large": 2.0**70,
        "generated": ["é😀"],
        "point": {"x": 1},
    }
    assert isinstance(result["large"], float)


def test_a_failure_costs_only_its_own_call(ask, monkeypatch):
    source = """let calls = 0;
    const ways = {
      loop() { for (;;); }, exit: () => process.exit(3), never: () => new Promise(() => {}), formless: () => () => 1,
      reject: async () => { throw new RangeError("no") }, late: () => new Promise(() => setTimeout(() => missing)),
      print() { console.log("{}"); require("fs").writeSync(1, '{"value": 0}\\nhalf'); return ++calls },
    };
    exports.act = (way) => ways[way]()"""
    monkeypatch.setattr(limits, "CALL_SECONDS", 2)
    act = ask(source, ["print"], symbol="act").ability
    endings = {"loop": "TIMEOUT", "exit": "CRASHED", "formless": "INVALID_OUTPUT"}
    for way, code in (endings | dict.fromkeys(("never", "reject", "late"), "EXECUTION_FAILED")).items():
        with pytest.raises(CapabilityError) as caught:
            act(way)
        assert caught.value.code == code
    assert [act("print"), act("print")] == [1, 1]


def test_the_next_process_is_started_before_it_is_needed(ask):
    age = ask("const born = Date.now(); exports.born = () => born", [], symbol="born").ability
    for _ in range(20):
        time.sleep(0.5)
        if (asked := time.time() * 1000) > age():
            return
    pytest.fail(f"no process was there at {asked}")


def test_examples_find_options_of_an_async_default_export(ask):
    examples = [(["a b c"], "c-b-a"), (["one two"], "two-one")]
    done = ask(WORDS, ["x y"], intent="reverse the words", examples=examples, fields=ESM, name="@my/word-tools")
    assert (done.result, done.call) == ("y-x", 'await wordTools(a, {reverse: true, separator: "-"})')


def test_examples_find_a_method_chain(ask):
    done = ask(MONEY, [3, 3], intent="multiply money", examples=[([1.5, 3], "$4.50"), ([10, 0.25], "$2.50")])
    assert (done.result, done.call) == ("$9.00", "new tiny.Money(a).times(b).format()")


def test_a_trial_that_hangs_costs_only_its_own_slot(ask, new_binder):
    binding = ask("exports.spin = (n) => { while (n); return 'done' }", [0], symbol="spin").binding
    runner = new_binder().open(binding)
    tester = PlanTester(runner, chars=100, out=None, deadline=math.inf)
    replies = tester.each([trees.call(trees.ref("tiny", "spin"), [trees.const(n)]) for n in (0, 1, 0)], [], 0.1)
    runner.close()
    assert [(reply.value, reply.overran) for reply in replies] == [("done", False), (None, True), ("done", False)]


def test_a_package_of_data_is_looked_up(ask):
    table = {"index.json": json.dumps({"red": "#ff0000", "navy": "#000080", "teal": "#008080"})}
    done = ask(table, ["teal"], intent="colour code", examples=[(["red"], "#ff0000"), (["navy"], "#000080")])
    assert (done.result, done.call) == ("#008080", "tiny[a]")


def test_a_bundle_is_listed_in_the_sandbox(ask):
    examples = [(["ab", 5], "ab   "), (["xyz", 4], "xyz ")]
    assert ask(UMD, ["q", 3], intent="pad text", examples=examples).call == "tiny.right(a, b)"
    assert ask(UMD, ["q", 3], symbol="left").result == "  q"
    with pytest.raises(CapabilityError, match=r"tiny\.left"):
        ask(UMD, ["q", 3], symbol="lefd")


def test_a_module_may_import_more_files_than_can_be_open(ask):
    files = {f"{n}.js": f"export const f{n} = () => {n}" for n in range(2 * limits.OPEN_FILES)}
    index = "".join(f"export * from './{name}';" for name in files)
    assert ask(files | {"index.js": index}, [], symbol="f300", fields=ESM).result == 300


def test_a_package_that_cannot_be_imported_says_why(ask):
    with pytest.raises(CapabilityError, match="Importing tiny failed: Cannot find module 'unbuilt'"):
        ask("require('unbuilt'); exports.f = (a) => a", [1], examples=[([2], 4)])


def test_named_arguments_take_their_places_and_the_rest_are_options(ask):
    source = "exports.f = (text, width, options) => [text, width, options.fill]"
    assert ask(source, {"fill": "-", "width": 1, "text": "a"}, symbol="f").result == ["a", 1, "-"]
    assert ask(source, {"fill": "-", "text": "a"}, symbol="f").result == ["a", None, "-"]
    assert ask(source, ["a", 1, {}], symbol="f").ability(text="b", fill="+") == ["b", None, "+"]


def test_a_caller_writes_the_call(ask):
    call = "a.map((x) => new (require('tiny').Money)(x).times(-b * 2).format().replace(/\\$/g, '\\u20ac'))"
    assert ask(MONEY, [[1, 2], 2], call=call).result == ["€-4.00", "€-8.00"]
    for bad in (
        "tiny.Money.constructor(a)",
        "process.exit(a)",
        "tiny.f(a); x()",
        "require('other').f(a)",
        "tiny(`${a}`)",
    ):
        with pytest.raises(CapabilityError) as caught:
            ask(MONEY, [1], call=bad)
        assert caught.value.code == "INVALID_CALL"


def test_files_go_in_and_out(ask, tmp_path):
    (tmp_path / "in.txt").write_text("quiet")
    source = "const fs = require('fs'); exports.f = (a, b) => fs.writeFileSync(b, fs.readFileSync(a, 'utf8') + '!')"
    ask(source, [{"$file": str(tmp_path / "in.txt")}], call="tiny.f(a, out)", out=tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text() == "quiet!"


def test_a_folder_goes_in_read_only_and_many_files_come_out(backend, ask, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/.a").write_bytes(data := bytes(range(256)) * 9000)
    source = """const fs = require('fs'); exports.f = (a, b) => {
        try { fs.writeFileSync(a + '/.a', 'changed') } catch {}
        fs.mkdirSync(b + '/sub');
        for (const name of ['one', 'sub/two']) fs.writeFileSync(b + '/' + name, fs.readFileSync(a + '/.a'))
    }"""
    done = ask(source, [{"$file": str(tmp_path / "in")}], call="tiny.f(a, out)", out=f"{tmp_path}/made/")
    assert done.result == ["one", "sub/two"], done.error
    assert (tmp_path / "made/one").read_bytes() == (tmp_path / "made/sub/two").read_bytes() == data


def test_a_command_gets_arguments_and_stdin(ask):
    script = """#!/usr/bin/env node
    let text = ""; for await (const piece of process.stdin) text += piece;
    console.log(process.argv.slice(2).join("+"), text); console.error("note"); process.exitCode = text ? 0 : 2"""
    terms = {"symbol": "say", "fields": {"bin": {"say": "cli.mjs"}}}
    done = ask({"cli.mjs": script}, {"args": ["a b", 1], "kwargs": {"stdin": "é"}}, **terms)
    assert done.result == {"exitCode": 0, "stdout": "a b+1 é\n", "stderr": "note\n"}
    assert ask({"cli.mjs": script}, [], **terms).error.message == "say ended with status 2. note"


def test_changed_files_are_restored_before_they_run(empty_cache, ask):
    one = ask("exports.one = () => 1", [], symbol="one").ability
    [file] = empty_cache.rglob("node_modules/tiny/index.js")
    one()
    file.write_text("exports.one = () => 2")
    assert ([one(), one(), one()], file.read_text()) == ([1, 1, 1], "exports.one = () => 1")


def test_many_calls_can_share_a_process(ask, new_binder):
    binding = ask("let sum = 0; exports.add = (n) => (sum += n.valueOf())", [1], symbol="add").binding
    runner = new_binder().open(binding)
    first, failed, last = runner.call_each(binding, [[1], [None], [2]])
    runner.close()
    assert (first.value, failed.code, last.value) == (1, "EXECUTION_FAILED", 3)


@pytest.mark.parametrize(
    ("source", "fields", "call", "given", "expected"),
    [
        (WORDS, ESM, "(await tiny(a, {separator: b})).length", ["x y", "--"], 4),
        (UMD, {}, "tiny.left(text, width)", {"width": 2, "text": "x"}, " x"),
        ("exports.__esModule = true; exports.default = (n) => [n + 1n]", {}, "tiny(a)", [2**64], [2**64 + 1]),
    ],
)
def test_ejected_code_runs_without_this_product(ask, cap, tmp_path, source, fields, call, given, expected):
    done = ask(source, given, call=call, fields=fields)
    with tarfile.open(tmp_path / "tiny-1.0.0.tgz") as archive:
        archive.extractall(tmp_path / "node_modules", filter="data")
    (tmp_path / "node_modules/package").rename(tmp_path / "node_modules/tiny")
    printed = cap("eject", done.binding.id).stdout
    (tmp_path / "run.mjs").write_text(json.loads(printed)["code"] if printed.startswith("{") else printed)
    output = subprocess.check_output(["node", tmp_path / "run.mjs", json.dumps(given)])
    assert json.loads(output) == done.result == expected


def test_a_python_function_and_a_javascript_one_compose(tmp_path):
    wheel = build_wheel(
        tmp_path, "loud", 'def shout_text(text: str) -> str:\n    "Shout text."\n    return text.upper()'
    )
    tarball = build_tarball(
        tmp_path, "mirror", "/** Reverse text. */\nexports.reverseText = (text) => [...text].reverse().join('')"
    )
    packages = [str(wheel), f"npm:{tarball}"]
    done = need("shout text then reverse text", input=["abc"], packages=packages, execute=True, approved=True)
    assert (done.result, len(done.receipt.steps)) == ("CBA", 2)


def test_a_real_package_is_proven_by_example():
    examples = [(["foo-bar"], "FooBar"), (["big red dog"], "BigRedDog")]
    done = need(
        "camel case", input=["a-b-cd"], examples=examples, packages=["npm:camelcase"], execute=True, approved=True
    )
    assert (done.result, done.call) == ("ABCd", "camelcase(a, {pascalCase: true})")
