"""A JavaScript script as a file that needs nothing of this product."""

import json
import re
from textwrap import indent

from capability._model.binding import Binding
from capability._model.need import Script
from capability._plans.javascript.program import heading, main_function
from capability._providers.script.javascript.outline import parsed

_REQUIRE = 'globalThis.require ??= (await import("node:module")).createRequire(import.meta.url);\n'
_IN_A_MODULE = """const { realpathSync } = await import("node:fs");
const { fileURLToPath } = await import("node:url");
if (process.argv.length < 3 || realpathSync(process.argv[1]) !== fileURLToPath(import.meta.url)) return;
const exported = await import(import.meta.url);
"""
_IN_COMMON_JS = "if (process.argv.length < 3 || require.main !== module) return;\nconst exported = module.exports;\n"
_CALL = """const { createRequire } = await import("node:module");
const run = [exported.run, exported.default, exported].find((found) => typeof found === "function").bind(exported);
await main(%s, [], false);

"""


def program(script: Script, binding: Binding) -> str:
    """The text under a comment that pins every package. `run` is called with the JSON input on the command line."""
    found = parsed(script.text)
    text = re.sub(r"\A#!.*\n", "", found.code if found.entry else script.text).strip("\n") + "\n"
    mixed = found.is_module and re.search(r"\brequire\(", text)
    code = heading(binding, ".mjs" if found.is_module else ".cjs") + (_REQUIRE if mixed else "") + text
    if not found.entry:
        return code
    slots = found.entry.slots
    others_at = next((at for at, slot in enumerate(slots) if slot.startswith("{}")), len(slots))
    main = _CALL % json.dumps(slots) + main_function(True, others_at)
    main = _IN_A_MODULE + main if found.is_module else _IN_COMMON_JS + main.replace("import.meta.url", "__filename")
    # In a function, so that its names don't take the place of the script's own.
    return f"{code}\n;(async () => {{\n{indent(main, '  ')}}})();\n"
