"""A JavaScript binding as an ES module that needs nothing of this product."""

import shlex

from capability._model.binding import Binding
from capability._model.text import inert
from capability._plans import tree as trees
from capability._plans.javascript.syntax import GLOBALS, Printer, identifier, literal, member, variable
from capability._plans.tree import Tree

_IMPORTS = """import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

// The object that holds an export, in either module system.
async function holder(module, name) {
  const namespace = await import(module).catch(() => ({ default: createRequire(import.meta.url)(module) }));
  const outer = namespace.default;
  const compiled = outer?.__esModule || outer?.[Symbol.toStringTag] === "Module";
  if (name === "default") return compiled && "default" in outer ? outer : namespace;
  if (name in namespace) return outer?.[name] === namespace[name] ? outer : namespace;
  return [outer, outer?.default].find((owner) => name in Object(owner)) ?? namespace;
}
"""
_MAIN = r"""
// JSON has no bytes, and JavaScript's own parser rounds long integers.
function read(text) {
  const long = (token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  const exact = text.replace(/"(?:\\.|[^"\\])*"|[-+.\w]+/g, (token) => (long(token) ? `{"$int":"${token}"}` : token));
  return JSON.parse(exact, (key, value) => {
    if (typeof value?.$bytes === "string") return Buffer.from(value.$bytes, "base64");
    return value?.$int ? BigInt(value.$int) : (value?.$file ?? value);
  });
}

function write(value) {
  if (typeof value === "bigint") return String(value);
  if (value instanceof Uint8Array) return write({ $bytes: Buffer.from(value).toString("base64") });
  if (value instanceof Map) return write(Object.fromEntries(value));
  if (value instanceof RegExp) return write(String(value));
  if (value === null || typeof value !== "object") return JSON.stringify(value) ?? "null";
  if (value.toJSON) return write(value.toJSON());
  if (value[Symbol.iterator]) return `[${Array.from(value, write)}]`;
  const fields = Object.entries(value).filter(([, item]) => item !== undefined && typeof item !== "function");
  return `{${fields.map(([key, item]) => `${JSON.stringify(key)}:${write(item)}`)}}`;
}

if (process.argv.length > 2 && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  let given = read(process.argv[2]);
  if (given?.constructor !== Object) given = { args: Array.isArray(given) ? given : [given] };
  else if (Object.keys(given).some((key) => key !== "args" && key !== "kwargs")) given = { kwargs: given };
  const { args = [], kwargs = {} } = given;
  console.log(write(await run(%s)));
}
"""
_COMMAND = """import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const script = fileURLToPath(new URL(%s, import.meta.url));
process.exit(spawnSync(process.execPath, [script, ...process.argv.slice(2)], { stdio: "inherit" }).status ?? 1);
"""
_OWN_NAMES = ("holder", "read", "write", "run", "args", "given", "process", "console", "module", GLOBALS)


def program(binding: Binding) -> str:
    """Source that exports `run`, and calls it with the JSON input on its command line, if there is one."""
    assert binding.plan
    tree = binding.plan.tree
    trees.validate(tree)
    if "script" in tree:
        return _heading(binding) + _COMMAND % literal(f"node_modules/{tree['of']['module']}/{tree['of']['path']}")
    return _heading(binding) + _IMPORTS + _function(binding, tree)


def _heading(binding: Binding) -> str:
    local = binding.locator.startswith("npm:/")
    pins = [binding.locator.removeprefix("npm:")] if local else []
    placed = binding.details.get("layout", {})
    for artifact in binding.artifacts[local:]:
        name = artifact.name.removeprefix("npm:")
        pin = f"{name}@{artifact.version}"
        if placed.get(f"node_modules/{name}", pin) == pin and pin not in binding.details.get("variants", {}):
            pins.append(pin)
    lines = [
        f"{binding.locator}: {binding.contract.description}",
        "Save this as a .mjs file, in a folder where you have run:",
        f"npm install --ignore-scripts --save-exact {shlex.join(pins)}",
    ]
    return "".join(f"// {inert(line, one_line=True)}\n" for line in lines) + "\n"


def _function(binding: Binding, tree: Tree) -> str:
    taken = {
        *_OWN_NAMES,
        *(node["path"].partition(".")[0] for node in trees.walk(tree) if node.get("module") == GLOBALS),
    }

    def free(name: str) -> str:
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    wanted = trees.parameters(tree, binding.contract.positional or ())
    parameters = {slot: free(variable(slot)) for slot in wanted}
    holders: dict[tuple[str, str], str] = {}

    def export(module: str, name: str) -> str:
        if (module, name) not in holders:
            holders[module, name] = free(identifier(module))
        return holders[module, name] if name == "default" else member(holders[module, name], name)

    body = Printer(parameters.__getitem__, export).show(tree)
    loads = "".join(
        f"const {f'{{ default: {local} }}' if name == 'default' else local} = "
        f"await holder({literal(module)}, {literal(name)});\n"
        for (module, name), local in holders.items()
    )
    signature = [*parameters.values(), *(["out"] if trees.writes(tree) else [])]
    passed = [f"{at} in args ? args[{at}] : {member('kwargs', trees.letter(slot))}" for at, slot in enumerate(wanted)]
    passed += ["process.argv[3]"] if trees.writes(tree) else []
    function = f"export async function run({', '.join(signature)}) {{\n  return {body};\n}}\n"
    return f"\n{loads}\n{function}" + _MAIN % ", ".join(passed)
