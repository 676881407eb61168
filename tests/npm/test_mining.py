import json

import pytest

from capability_binders.npm._mining.evidence import effect_evidence
from capability_binders.npm._mining.operations import mine


@pytest.fixture
def mined(tmp_path):
    def run(files, **fields):
        folder = tmp_path / "node_modules/pkg"
        for path, text in {"package.json": json.dumps({"name": "pkg", **fields}), **files}.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, newline="")
        return {operation.symbol: operation for operation in mine(folder, "pkg")}

    return run


def kinds(operations):
    return {symbol: operation.kind for symbol, operation in operations.items() if operation.path}


def shape(operation):
    return [(p.name, p.kind, p.default, *([p.choices] if p.choices else [])) for p in operation.parameters]


def test_es_modules_are_followed_through_re_exports(mined):
    found = mined(
        {
            "index.js": "export * from './a.js'; export {default as shout} from './b'; export * as tools from 'dep';\n"
            "const hidden = 1; export const LIMIT = 3, _private = () => 1; export default async (text) => text",
            "a.js": "export * from './index.js';\r\n/** Trim text. */\r\nexport function trim(text, ...more) {}",
            "b/index.js": "// Make it loud.\nexport default function (text, times = 2) {}",
            "../dep/package.json": "{}",
            "../dep/index.js": "exports.hammer = (nail) => nail",
        }
    )
    functions = ("pkg.default", "pkg.trim", "pkg.shout", "pkg.tools.hammer")
    assert kinds(found) == dict.fromkeys(functions, "function") | {"pkg.LIMIT": "value"}
    assert (found["pkg.trim"].doc, found["pkg.trim"].file, found["pkg.trim"].line) == ("Trim text.", "a.js", 3)
    assert shape(found["pkg.shout"]) == [("text", "positional", None), ("times", "positional", "2")]
    assert (found["pkg.shout"].doc, found["pkg.default"].is_async) == ("Make it loud.", True)


@pytest.mark.parametrize(
    "source",
    [
        "exports.run = function (text) {}",
        "module.exports = { run(text) {} }",
        "function run(text) {}\nmodule.exports = { run }",
        "const api = module.exports = {}; api.run = (text) => 1",
        "module.exports = require('./inner')",
        "module.exports = { ...require('./inner') }",
        "const { run: go } = require('./inner'); module.exports['run'] = go",
        "exports.run = void 0; __exportStar(require('./inner'), exports)",
        "var i = require('./inner'); Object.defineProperty(exports, 'run', { get: function () { return i.run; } })",
        "var all = {}; __export(all, { run: () => run }); module.exports = __toCommonJS(all); function run(text) {}",
    ],
)
def test_commonjs_in_its_many_spellings(mined, source):
    found = mined({"index.js": source, "inner.js": "exports.run = (text) => text"})
    assert (kinds(found), shape(found["pkg.run"])) == ({"pkg.run": "function"}, [("text", "positional", None)])


def test_types_give_options_choices_overloads_and_methods(mined):
    types = """
        type Unit = 'px' | 'em';
        interface Base { /** @default true */ readonly round?: boolean }
        export interface Options extends Base { unit?: Unit; onDone?: () => void }
        declare class Size { constructor(text: string); static zero(): Size; grow(): Size; private x(): void }
        /** Read a size. */
        declare function size(text: string, options?: Partial<Options>): Size;
        declare function size(value: number): Size;
        declare namespace size { function load(url: string): Promise<string>; const Shape: typeof Size }
        export = size;
    """
    found = mined({"lib/main.d.ts": types, "lib/main.js": "\nmodule.exports = function (a, b) {}"}, main="lib/main")
    default = found["pkg.default"]
    assert shape(default) == [
        ("text", "positional", None),
        ("options", "positional", "undefined"),
        ("round", "keyword", "true"),
        ("unit", "keyword", "undefined", ("px", "em")),
    ]
    assert (default.doc, default.returns, default.file, default.line) == ("Read a size.", "Size", "lib/main.js", 2)
    assert (default.parameters[0].annotation, found["pkg.load"].is_async) == ("string | number", True)
    assert kinds(found) == {
        "pkg.default": "function",
        "pkg.load": "function",
        "pkg.Shape": "class",
        "pkg.Shape.zero": "static",
        "pkg.Shape.grow": "method",
    }


@pytest.mark.parametrize(
    "files",
    [
        {"index.js": "/** @param {'up'|'down'} [opts.way] */\nexports.f = (text, opts) => 1"},
        {"index.js": "exports.f = (text, options) => help(options)\nconst help = (opts) => opts.way === 'down'"},
        {"index.js": "exports.f = (text, options) => 1", "README.md": "## Options\n\n- `way`: 'up' or 'down'\n"},
        {"index.js": "exports.f = (text, options) => 1", "readme.md": "```js\nf('x', {way: 'down'})\n```"},
    ],
)
def test_untyped_options_come_from_comments_code_or_the_readme(mined, files):
    [option] = [parameter for parameter in mined(files)["pkg.f"].parameters if parameter.kind == "keyword"]
    assert (option.name, "down" in option.choices) == ("way", True)


def test_a_namespace_may_be_the_default_export_and_parts_may_be_missing(mined):
    index = "export * as default from './a.js'; export * from './a.js'; export class Odd extends {}"
    assert "pkg.trim" in mined({"index.js": index, "a.js": "export function trim(text) {}"})


def test_an_exports_map_decides_what_is_public(mined):
    files = {f"{name}.js": f"export const {name.replace('/', '')} = () => 1" for name in ("a", "b", "c", "x/d", "e")}
    exports = {".": {"browser": "./c.js", "import": "./a.js"}, "./sync": "./b.js", "./more/*": "./x/*.js", "./no": None}
    found = mined(files | {"cli.js": ""}, exports=exports, main="e.js", bin={"go": "./cli.js", "bad": "../../x"})
    assert kinds(found) == dict.fromkeys(("pkg.a", "pkg/sync.b", "pkg/more/d.xd"), "function") | {
        "pkg.cli.js": "script"
    }


def test_a_bundle_is_marked_as_unread_and_nothing_outside_is_read(mined, tmp_path):
    assert mined({"index.js": "exports.f = () => 1"})["pkg"].parameters == ()
    assert mined({"index.js": "(function (f) { module.exports = f() })(() => ({}))"})["pkg"].parameters is None
    (tmp_path / "outside.js").write_text("exports.secret = () => 1")
    assert kinds(mined({"index.js": "module.exports = require('../../outside.js')"})).keys() <= {"pkg.default"}


def test_effects_are_pointed_out(mined, tmp_path):
    found = mined({"index.js": "const cp = require('child_process')\nexports.f = () => fetch(process.env.URL)"})
    assert effect_evidence(tmp_path / "node_modules/pkg", found["pkg.f"]) == [
        "process.spawn: node:child_process at index.js:1",
        "network.connect: fetch at index.js:2",
        "environment.read: process.env at index.js:2",
    ]
