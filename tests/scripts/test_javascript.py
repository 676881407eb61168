"""Scripts in JavaScript: how they are written, what they depend on, and their lifecycle."""

import gzip
import json
import os
import socket
import subprocess
from pathlib import Path
from textwrap import dedent

import pytest
from support.npm_registry import registry  # noqa: F401
from support.tarballs import build_tarball

from capability import CapabilityError, Resolver

pytestmark = pytest.mark.usefixtures("registry")

WORDS = "multiply by the house factor"
ENTRIES = [
    "export function run(a, b = 1) { return a - b; }",
    "const run = async (a, b) => a - await b;\nexport { run };",
    "export default (a, b) => a - b;",
    "exports.run = function (a, b) { total = a - b; return total; };",
    "module.exports = { async run(a, b) { return a - b; } };",
    "function run(a, b) { return a - b; }",
    "export function run({ b, a = 0 }) { return a - b; }",
]
PROGRAMS = [
    ("const n = await Promise.resolve(20);\nn + 1 // the answer", 21),
    ("async function run() { return 21; }\nrun();", 21),
    ("setTimeout(() => console.log('é'), 5);\nrequire('fs').writeSync(1, 'a');\nprocess.stdout.write('b')", "abé\n"),
    ("if (require.main === module) console.log(process.argv[2]);\nprocess.exit(0);\n1", "7\n"),
    (
        "import fs from 'node:fs';\n[fs.readdirSync('.'), fs.readFileSync(0, 'utf8'), require('os').EOL]",
        [[], "in", "\n"],
    ),
]
PRYING = """
    const fs = require("fs"), { once } = require("events"), { execFileSync } = require("child_process");
    exports.run = async ({ secret, port, parent }) => {
      const attempts = {
        read: () => fs.readFileSync(secret),
        write: () => fs.writeFileSync(secret + ".planted", ""),
        chmod: () => fs.chmodSync(secret, 0o777),
        package: () => fs.writeFileSync(require.resolve("kit"), ""),
        tcp: () => once(require("net").connect(port, "127.0.0.1"), "connect"),
        environment: () => process.env.HOST_SECRET.length,
        signal: () => process.kill(parent, 0),
        program: () => execFileSync(process.execPath, ["-e", `fs.readFileSync(${JSON.stringify(secret)})`]),
        state: () => [globalThis.left, require("kit").left, fs.existsSync(process.env.HOME + "/left")].find(Boolean).x,
        scratch: () => fs.writeFileSync(process.env.HOME + "/left", (globalThis.left = require("kit").left = "x")),
      };
      const worked = [];
      for (const [name, attempt] of Object.entries(attempts)) try { await attempt(); worked.push(name); } catch {}
      return worked;
    };
"""


def js(text, *dependencies, **own):
    lines = ["/// script", f"dependencies = {list(dependencies)!r}", "[tool.capability]"]
    lines += [*(f"{key} = {value!r}" for key, value in own.items()), "///"]
    return "".join(f"// {line}\n" for line in lines) + dedent(text).lstrip("\n")


def test_run_is_found_however_it_is_exported(run):
    for text in ENTRIES:
        assert run(js(text), input={"b": 2, "a": 5}).result == 3, text
    assert run(js(ENTRIES[0]), input=[5]).result == 4
    for input in ({"a": 5, "c": 2}, {"b": 2}):
        with pytest.raises(CapabilityError, match=r"does not fit the script's run\(a, b\)"):
            run(js(ENTRIES[0]), input=input)
    assert run(js(ENTRIES[0]), input={"args": [5], "kwargs": {"a": 6}}).error.code == "INVALID_INPUT"


def test_a_program_gives_its_last_expression_or_what_it_printed(run):
    for text, result in PROGRAMS:
        assert run(js(text), input={"args": [7], "kwargs": {"stdin": "in"}}).result == result, text


def test_an_error_has_its_line_and_what_was_printed(run):
    Path("job.mjs").write_text(
        "function inner(o) {\n  return o.a.b;\n}\n"
        "export const run = () => {\n  console.log('so far');\n  inner({});\n};"
    )
    failed = run(Path("job.mjs"), input=[])
    assert "TypeError" in failed.error.message and "line 6: inner({});\n  line 2: return o.a.b;" in failed.error.message
    assert failed.document()["stdout"] == "so far\n"
    for text, said in {
        "require('fs').readFileSync('/data.csv')": '{"$file": PATH}',
        "await fetch('http://127.0.0.1:8/')": "hosts = ",
        "Promise.reject(new Error('lost'));\n1": "lost",
        "await new Promise(() => {})": "never settles",
        "process.exitCode = 3": "exited with 3",
    }.items():
        assert said in run(js(text), input=[]).error.message, text
    late = run(js("console.log('begun');\nfor (;;);", seconds=0.2), input=[])
    assert (late.error.code, late.document()["stdout"]) == ("TIMEOUT", "begun\n")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (js("const a = 1;\nlet b: number = 2;", "kit"), "line 6: SyntaxError"),
        (js("export function run() {\n  return [1, 2;\n}", "kit"), "line 6: SyntaxError"),
        (js("import x from './other.js';", "kit"), "line 5: a script is one file"),
        (js("1", "kit@file:/etc"), "does not name an npm package"),
        (js("1", "kit==1.0"), "NAME@RANGE"),
        (js("1;\nconst x = require('@acme/unheard-of/x');"), "line 6: it imports @acme/unheard-of,"),
    ],
)
def test_a_faulty_script_is_refused_before_anything_is_fetched(run, registry, script, cause):  # noqa: F811
    with pytest.raises(CapabilityError, match=cause):
        run(script, input=[])
    assert registry.requests == []


def test_packages_are_locked_together_and_travel_in_a_lock(run, registry, cap, monkeypatch, tmp_path):  # noqa: F811
    registry.publish("base", "exports.K = 5")
    registry.publish("@acme/kit", "export { K } from 'base'", type="module", dependencies={"base": "*"})
    registry.publish("semver", "exports.one = 1")
    local = build_tarball(tmp_path, "mine", "module.exports = 0")
    text = """
        import { K } from "@acme/kit";
        import semver from "semver";
        export const run = (n) => n * K * semver.one + require("mine");
    """
    done = run(js(text, "@acme/kit@^1"), WORDS, packages=[f"npm:{local}"], examples=[([1], 5)], input=[2])
    assert (done.result, done.receipt.isolation.runtime[:4]) == (10, "node")
    assert {one.name for one in done.binding.artifacts[1:]} == {"npm:@acme/kit", "npm:base", "npm:mine", "npm:semver"}
    assert [one.result for one in done.ability.map([[1], [3]])] == [5, 15]
    assert cap("replay", done.receipt.receipt_id, "--input", [2], "--approve").json["result"] == 10
    assert "mine-1.0.0.tgz @acme/kit@1.0.0 semver@1.0.0 base@1.0.0\n" in cap("eject", done.binding.id).stdout

    assert cap("lock", "--platform", "node22-aarch64").code == 0
    registry.publish("base", "exports.K = 6", version="2.0.0")
    for name in ("HOME", "CACHE"):
        monkeypatch.setenv(f"CAPABILITY_{name}", str(tmp_path / name))
    assert cap("lock", "--check").json["findings"] == []
    with Resolver(locked=True) as elsewhere:
        assert run(None, WORDS, on=elsewhere, input=[3]).result == 15
    [lock] = Path().glob("*.lock*")
    lock.write_text(lock.read_text().replace('"semver"', '"other"'))
    with Resolver(locked=True) as elsewhere, pytest.raises(CapabilityError, match="locked for other is semver"):
        run(None, WORDS, on=elsewhere, input=[3])


@pytest.mark.parametrize("at", [1, 3, 5, 6])
def test_eject_gives_a_program_that_needs_nothing_of_this_product(run, cap, at):
    code = cap("eject", run(js(ENTRIES[at]), input={"a": 1, "b": 1}).binding.id).stdout
    (path := Path("ejected.mjs" if "a .mjs file" in code else "ejected.cjs")).write_text(code)
    assert json.loads(subprocess.check_output(["node", path, '{"b": 2, "a": 5}'])) == 3


def test_a_folder_goes_in_and_files_come_out_whole_or_not_at_all(backend, run):
    Path("notes").mkdir()
    for name in "ab":
        Path(f"notes/{name}.txt").write_text(name * 100_000)
    text = """
        import fs from "node:fs";
        import { createGzip } from "node:zlib";
        export function run(folder, fail) {
          for (const name of fs.readdirSync(folder)) {
            fs.createReadStream(`${folder}/${name}`).pipe(createGzip()).pipe(fs.createWriteStream(`${name}.gz`));
          }
          process.stdout.write("zipping");
          if (fail) setTimeout(() => fs.writeFileSync(`${folder}/a.txt`, ""), 20);
          return folder.split("/").pop();
        }
    """
    failed = run(js(text), input=[{"$file": "notes"}, True], out="zipped/")
    assert (failed.status, list(Path().glob("zipped/*"))) == ("failed", [])
    done = run(js(text), input=[{"$file": "notes"}, False], out="zipped/")
    assert (done.result, done.stdout) == ("notes", "zipping")
    assert [gzip.decompress(Path(f"zipped/{name}.txt.gz").read_bytes()) for name in "ab"] == [
        Path(f"notes/{name}.txt").read_bytes() for name in "ab"
    ]


def test_a_script_gets_the_memory_that_it_asks_for(run):
    text = "Buffer.alloc(1.2e9).length"
    assert 'memory = "' in run(js(text), input=[]).error.message
    assert run(js(text, memory="2GiB"), input=[]).result == 1.2e9


def test_a_prying_script_is_contained(backend, monkeypatch, run, tmp_path):
    monkeypatch.setenv("HOST_SECRET", "private")
    (secret := tmp_path / "secret").write_text("private")
    before, packages = secret.stat(), [f"npm:{build_tarball(tmp_path, 'kit', '')}"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        targets = {"secret": str(secret), "port": server.getsockname()[1], "parent": os.getpid()}
        assert [run(js(PRYING), packages=packages, input=targets).result for _ in range(2)] == [["scratch"]] * 2
    assert secret.stat().st_ctime == before.st_ctime
    assert run(js("Buffer.alloc(2 ** 31).length"), input=[]).error.code == "OUT_OF_MEMORY"
