"""The tools, in listed order. Each is a thin view of what the command line also uses."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from capability._mcp import needs, world
from capability._mcp.allowances import Allowances
from capability._mcp.arguments import SCHEMAS, Arguments, read_arguments
from capability._mcp.needs import Reply
from capability._mcp.service import CallScope
from capability._model.errors import CapabilityError
from capability._model.need import ABSENT
from capability._model.text import clip
from capability._resolve.intake import named_software
from capability._store import context_registry
from capability._workflows import browse

_LISTED_CONTEXT_CHARS = 120

_NEED = (
    "Get something done, in a sandbox and with a receipt: by your own script, a connected tool, or a proven library. "
    "Always set execute:true to run.\n"
    "SCRIPT. For anything beyond one call, write Python with any PyPI wheels: "
    '{"query":"chart sales by region","script":"# /// script\\n# dependencies = [\\"pandas\\", \\"matplotlib\\"]'
    "\\n# ///\\nimport pandas as pd\\ndef run(sales, by):\\n    t = pd.read_csv(sales).groupby(by).total.sum()\\n"
    "    t.plot.bar().figure.savefig('chart.png')\\n    return t.to_dict()\","
    '"input":{"sales":{"$file":"sales.csv"},"by":"region"},"out":"report/","execute":true}. '
    "Each input field is an argument of run, which may be async and returns plain JSON data. To pass a list, put it in "
    "a field. With no run, the result is the last expression or what was printed. "
    "Declare every package, also those loaded indirectly (openpyxl for "
    "pandas' Excel). There is no network, no installed program and no file but those in input. For more than 30 s or "
    '1 GiB, add to the header # [tool.capability], # seconds = 300, # memory = "4GiB". '
    "For JavaScript with npm packages, write the header in // comments, even if empty, and export function run. "
    "A script that passes examples, or has remember:true, answers the same query later without being sent.\n"
    'FILES. {"$file":PATH} anywhere in input is a read-only file or folder, and arrives as a path (str, or Path if so '
    'annotated); add "as":"text" or "json" for its content. A relative PATH or out starts in the workspace, if there '
    "is one. The script has its own empty working folder: write output there, by relative names. "
    "out keeps it: a file name for the one file written, or a folder ending in / for all. "
    '{"$result":RECEIPT_ID} passes on an earlier result unread; add "pointer":"/a/0" for a part, or "file":NAME for a '
    "file that it wrote.\n"
    'TOOLS. ids:["shop/*"] shows what connected tools take. A script lists those it calls (# [tool.capability], '
    '# tools = ["shop/send"]), '
    "and imports call(id, input) or, for one approval, call_all(id, inputs) from capability.script. Repeat a stopped "
    "run, even edited, with the same query and input: no write is sent twice. id with inputs needs no script.\n"
    "WORDS. With no script, a connected tool or a library call is found for the query. To compute something, give two "
    "examples, unlike each other and shaped like your input: only code that reproduces them is used. Example: "
    '{"query":"plural of a noun","input":{"args":["cactus"]},"examples":[{"input":{"args":["mouse"]},"output":"mice"},'
    '{"input":{"args":["box"]},"output":"boxes"}],"execute":true}.\n'
    "Unless status is executed, do what next says. Only a person can approve."
)


@dataclass(frozen=True)
class Tool:
    """`unlisted` arguments are taken but not declared, which keeps the listing small."""

    name: str
    description: str
    view: Callable[[CallScope, Arguments], Reply]
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    unlisted: tuple[str, ...] = ()
    looks_only: bool = False

    def document(self, contexts: Sequence[str] = ()) -> dict[str, Any]:
        """The tool as it is listed. Given a choice of contexts, every tool takes one."""
        properties = {name: SCHEMAS[name] for name in self.required + self.optional}
        if len(contexts) > 1:
            names = clip(", ".join(contexts), _LISTED_CONTEXT_CHARS)
            properties["context"] = {"type": "string", "description": f"The set of tools and accounts to use: {names}"}
        schema = {"type": "object", "properties": properties}
        return {
            "name": self.name,
            "description": self.description,
            "inputSchema": schema | ({"required": list(self.required)} if self.required else {}),
            **({"annotations": {"readOnlyHint": True}} if self.looks_only else {}),
        }

    def run(self, scope: CallScope, sent: dict[str, Any]) -> Reply:
        """Check the arguments and do the work. It blocks. Raises CapabilityError."""
        return self.view(scope, read_arguments(sent, self.required + self.optional + self.unlisted))


def offered(allowances: Allowances, contexts: Sequence[str]) -> tuple[Tool, ...]:
    """The tools that a server lists."""
    if allowances.tools == "need":
        return _TOOLS[:1]
    return (*_TOOLS, SELECT_CONTEXT) if len(contexts) > 1 else _TOOLS


def _search(scope: CallScope, arguments: Arguments) -> Reply:
    limit = min(arguments.get("limit", 10), needs.LONGEST_PAGE)
    page = browse.find(scope.session, arguments.get("query", ""), limit=limit, cursor=arguments.get("cursor"))
    advice = "capability_inspect gives a tool's input schema. A package's id goes in capability_need's packages."
    return page | {"next": advice if page["results"] else "Nothing matches. Try capability_need with examples."}


def _inspect(scope: CallScope, arguments: Arguments) -> Reply:
    if "ids" in arguments:
        return browse.look_up(scope.session, arguments["ids"])
    if re.fullmatch(r"receipt_[\w-]+", arguments["id"]):
        return needs.read(scope, arguments["id"])
    return browse.info(scope.session, arguments["id"], file=arguments.get("file"))


def _execute(scope: CallScope, arguments: Arguments) -> Reply:
    resolution = needs.resolve(scope, f"run {arguments['id']}", arguments, execute=True)
    if resolution.status == "ready":
        raise CapabilityError("NOT_EXECUTABLE", f"{arguments['id']} can't be run.", "Read it with capability_inspect.")
    return resolution


def _metabolize(scope: CallScope, arguments: Arguments) -> Reply:
    names = {"python": "pythonPackage", "python_version": "pythonVersion", "oci": "ociImage", "oci_args": "ociArgs"}
    software = {name: arguments[key] for name, key in names.items() if key in arguments}
    packages, given = named_software(arguments.get("input", ABSENT), **software)
    return needs.resolve(scope, arguments["query"], Arguments(arguments, packages=packages, input=given))


def _probe_site(scope: CallScope, arguments: Arguments) -> Reply:
    from capability._providers.native.indexes import probe

    return probe(scope.session.host, arguments["site"], scope.allowances.check_address)


def _doctor(scope: CallScope, arguments: Arguments) -> Reply:
    from capability._workflows.doctor import diagnose

    return diagnose(scope.session.host, arguments.get("index"), scope.allowances.check_address)


def _context(scope: CallScope, arguments: Arguments) -> Reply:
    known = context_registry.read(scope.allowances.options.settings.home).contexts
    listed = [{"name": name, "description": known[name].description or ""} for name in scope.contexts if name in known]
    return {"context": scope.context, "contexts": listed}


SELECT_CONTEXT = Tool(
    "capability_context",
    "Show the contexts that you may use. With context, select one for this connection's later calls.",
    _context,
)
_TOOLS = (
    Tool(
        "capability_need",
        _NEED,
        needs.need,
        optional=(  # `ids`, `handle` and `id` each do without a query
            *("query", "input", "inputs", "ids", "execute", "examples", "script", "remember", "packages", "call", "id"),
            *("reject", "out", "idempotencyKey", "handle", "offset", "approved", "externalOnly"),
        ),
        unlisted=("symbol", "effects"),
    ),
    Tool(
        "capability_search",
        "Search the connected tools, skills and the package catalogue. Nothing runs. An empty query lists every tool.",
        _search,
        ("query",),
        ("limit", "cursor"),
        looks_only=True,
    ),
    Tool(
        "capability_search_world",
        "Search the connected tools, the package catalogue and, if the owner allows it, npm and GitHub. Nothing runs.",
        world.search_world,
        ("query",),
        ("limit", "npm", "github"),
        looks_only=True,
    ),
    Tool(
        "capability_mine_repository",
        "List the functions, command lines and HTTP operations in one commit of a repository. None of its code runs.",
        world.mine_repository,
        ("repository",),
        ("ref", "query", "limit", "maxFiles"),
        looks_only=True,
    ),
    Tool(
        "capability_forge_repository",
        "Bind a repository's function through the published package that matches its commit. With an input, it runs.",
        world.forge_repository,
        ("repository",),
        ("ref", "query", "symbol", "candidateId", "input", "examples", "approved", "allowUnverifiedSource"),
    ),
    Tool(
        "capability_solve",
        "Like capability_need, preferring npm packages. With an input, it runs.",
        lambda scope, arguments: needs.resolve(scope, arguments["query"], arguments, prefer="npm"),
        ("query",),
        ("input", "examples", "approved", "externalOnly"),
    ),
    Tool(
        "capability_metabolize",
        "Like capability_need, with the Python package or container image that you name. With an input, it runs.",
        _metabolize,
        ("query",),
        ("input", "examples", "approved", "pythonPackage", "pythonVersion", "ociImage", "ociArgs", "externalOnly"),
    ),
    Tool(
        "capability_compose",
        "Chain steps, each from any source, feeding each result to the next. With an input, the chain runs.",
        lambda scope, arguments: needs.resolve(scope, arguments["intent"], arguments, is_chain=True),
        ("intent",),
        ("input", "examples", "packages", "idempotencyKey", "approved"),
    ),
    Tool("capability_coverage", "Show what each source can do on this machine.", world.coverage, looks_only=True),
    Tool(
        "capability_inspect",
        "Show a tool's schemas and effects, or a binding, package or receipt; or load a skill or one of its files.",
        _inspect,
        ("id",),
        ("file",),
        unlisted=("ids",),
        looks_only=True,
    ),
    Tool(
        "capability_execute",
        "Run a tool or a binding by its id.",
        _execute,
        ("id", "input"),
        ("out", "idempotencyKey", "approved"),
    ),
    Tool(
        "capability_probe_site",
        "Read the capability indexes that a site publishes. Nothing is installed or run.",
        _probe_site,
        ("site",),
        looks_only=True,
    ),
    Tool(
        "capability_doctor",
        "Check what works on this machine: sandboxes, runtimes and the store.",
        _doctor,
        optional=("index",),
        looks_only=True,
    ),
)
