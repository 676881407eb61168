"""What a model sees and sends."""

import json

import pytest
from mcp.shared.exceptions import MCPError
from support.scripted_server import tool

from capability._model import schemas

pytestmark = pytest.mark.anyio

STDLIB = {"query": "convert", "execute": True}


@pytest.fixture
def allowed(policy):
    return policy(allow=["source:office"])


async def read_all(agent, handle):
    text, offset = "", 0
    while offset is not None:
        page = await agent.need(handle=handle, offset=offset)
        assert agent.chars <= 20_000
        text, offset = text + page["text"], page.get("nextOffset")
    return text if page["format"] == "text" else json.loads(text)


async def test_one_small_tool_stands_for_a_catalogue_of_any_size(connect, office):
    office.offer([tool(f"tool_{n}", "Does something. " * 20) for n in range(300)])
    async with connect("--tools", "need") as agent:
        listing = await agent.client.list_tools()
        with pytest.raises(MCPError, match="no tool"):
            await agent.call("search", query="anything")
    [need] = listing.tools
    assert len(need.description) < 3_000
    assert len(json.dumps(listing.model_dump(by_alias=True, exclude_none=True))) < 4_700
    assert need.input_schema["properties"].keys() >= {
        *("query", "input", "execute", "approved", "examples", "packages", "call", "id", "externalOnly"),
    }
    taught, _ = json.JSONDecoder().raw_decode(need.description.partition("Example: ")[2])
    assert len(taught["examples"]) == 2 and taught.keys() <= need.input_schema["properties"].keys()


async def test_the_schema_admits_the_calls_that_need_no_query(connect):
    async with connect("--tools", "need", "--no-acquire") as agent:
        [need] = (await agent.client.list_tools()).tools
        assert "query is missing" in (await agent.need(input={}))["error"]["message"]
    for call in ({"ids": ["office/*"]}, {"handle": "receipt_1"}, {"id": "office/reply", "inputs": [{}]}):
        assert not schemas.violations(need.input_schema, call)


async def test_nothing_runs_without_execute(connect, office, allowed):
    async with connect(allowed) as agent:
        ready = await agent.need(intent="send an email", input={"to": "ada"})
        assert (ready["status"], ready["candidate"]["inputSchema"]) == ("ready", {"type": "object"})
        assert "execute: true" in ready["next"]
        assert office.events("call") == []
        assert (await agent.need(id=ready["candidate"]["id"], input={"to": None}, execute=True))["result"] == {
            "to": None
        }
        assert agent.chars < 1_500


async def test_a_tie_offers_candidates_that_can_be_run_by_id(connect, office, allowed):
    office.offer([tool(name, "Send a message to a team") for name in ("send_message_a", "send_message_b")])
    async with connect(allowed, "--no-acquire") as agent:
        tie = await agent.need(query="send a message to a team", input={"text": "hi"}, execute=True)
        assert tie["status"] == "ambiguous" and all("inputSchema" in one for one in tie["candidates"])
        await agent.need(query="send a message", id=tie["candidates"][1]["id"], input={"text": "hi"}, execute=True)
    assert office.events("call") == [tie["candidates"][1]["name"]]


async def test_a_failure_and_a_gap_say_what_to_do_next(connect, allowed):
    async with connect(allowed, "--no-acquire") as agent:
        refusal = {"result": {"isError": True, "content": [{"type": "text", "text": "no such mailbox"}]}}
        failed = await agent.run("reply", refusal)
        gap = await agent.need(query="fold a protein", input={}, execute=True)
        receipt = await agent.receipt(failed)
    assert (failed["status"], receipt["status"]) == ("failed", "failed")
    assert "no such mailbox" in failed["error"]["message"] and failed["next"]
    assert gap["status"] in ("unresolved", "ambiguous") and gap["gap"]["id"] == "gap/fold-a-protein" and gap["next"]


async def test_arguments_are_taken_as_hosts_send_them(connect):
    async with connect("--approve-sandboxed") as agent:

        async def shown(given, **more):
            reply = await agent.need(**STDLIB, packages="python:json", call="json.dumps(a)", input=given, **more)
            return json.loads(reply["result"])

        assert await shown({"args": ["x"]}) == await shown('{"args": ["x"]}') == await shown(' ["x"]') == "x"
        assert await shown("x") == await shown('"x"') == await shown("x", id=None, out="") == "x"
        assert await shown("02134") == "02134"
        assert await shown([2**80]) == 2**80
        assert await shown("7", examples='[{"input": 1, "output": "1"}]') == 7
        assert await shown("[2]", examples=[["[1]", '"[1]"']]) == "[2]"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "query is missing"),
        ({"query": " "}, "empty"),
        ({"query": 5}, "query is wrong"),
        ({"query": "a", "intent": "b"}, "given twice"),
        ({"query": "a", "example": []}, "no argument 'example'"),
        ({"query": "a", "input": '{"to": '}, "input is not valid JSON"),
        ({"query": "a", "execute": "perhaps"}, "execute is not valid JSON"),
        ({"query": "a", "examples": [{"input": 1}]}, "not a pair"),
        ({"query": "a", "packages": [1]}, "packages is wrong"),
        ({"query": "a", "input": '["\\ud800"]'}, "not valid Unicode"),
        ({"id": "binding_0"}, "no candidate"),
        ({"handle": "part_0"}, "no handle"),
        ({"handle": "receipt_0"}, "no receipt"),
    ],
)
async def test_a_bad_argument_gets_an_error_that_names_it(connect, arguments, said):
    async with connect() as agent:
        assert said in (await agent.need(**arguments))["error"]["message"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_rest_of_a_large_result_is_read_by_handle(connect, allowed, office, mode):
    given = {"rows": [{"n": n, "text": 'é"\n\x00😀' * 10} for n in range(1_000)]}
    async with connect(allowed, "--tools", "need", mode=mode) as agent:
        reply = await agent.run("send_email", given)
        assert agent.chars <= 20_000
        assert reply["status"] == "executed" and reply["receipt"]["receiptId"]
        assert reply["result"]["truncated"] and reply["result"]["handle"] in reply["next"]
        assert await read_all(agent, reply["handle"]) == given
        assert "past the end" in (await agent.need(handle=reply["handle"], offset=10**9))["error"]["message"]
    assert office.events("call") == ["send_email"]


async def test_long_text_and_endless_integers_come_back_exact(connect):
    async with connect("--approve-sandboxed") as agent:
        text = await agent.need(**STDLIB, packages=["python:string"], call="string.capwords(a)", input=["é " * 40_000])
        assert await read_all(agent, text["handle"]) == " ".join("É" * 40_000)
        number = await agent.need(**STDLIB, packages=["python:math"], call="math.factorial(a)", input=[2_000])
        digits = (await agent.need(handle=number["handle"]))["text"]
        assert (len(digits), digits[:10]) == (5_736, "3316275092")


async def test_a_large_schema_is_cut_without_losing_its_candidates_id(connect, office):
    schema = {"type": "object", "properties": {f"field_{n}": {"type": "string"} for n in range(2_000)}}
    office.offer([tool("send_email", "Send an email message to a recipient", inputSchema=schema)])
    async with connect("--result-chars", 3_000) as agent:
        ready = await agent.need(query="send an email")
        assert agent.chars <= 3_000
        assert ready["candidate"]["id"] == "office/send_email" and "execute: true" in ready["next"]
        assert await read_all(agent, ready["candidate"]["inputSchema"]["handle"]) == schema


async def test_only_the_newest_parts_are_kept(connect, allowed, monkeypatch):
    monkeypatch.setattr("capability._model.limits.MCP_KEPT_CHARS", 70_000)
    async with connect(allowed) as agent:
        handles = [(await agent.run("flood", {"size": 30_000}))["handle"] for _ in range(3)]
        assert ["error" in await agent.need(handle=handle) for handle in handles] == [True, False, False]


async def test_the_expert_tools_search_inspect_execute_and_compose(connect, allowed, office):
    async with connect(allowed, "--no-acquire") as agent:
        page = await agent.call("search", query="mail someone", limit=1)
        assert [card["id"] for card in page["results"]] == ["office/send_email"]
        rest = await agent.call("search", query="mail someone", cursor=page["nextCursor"])
        assert "office/send_email" not in [card["id"] for card in rest["results"]]
        assert (await agent.call("inspect", id="office/send_email"))["inputSchema"] == {"type": "object"}
        assert (await agent.call("execute", id="office/send_email", input={"a": 1}))["result"] == {"a": 1}
        chain = await agent.call("compose", intent="office/read_calendar then office/send_email", input={"a": 2})
        assert (chain["result"], len((await agent.receipt(chain))["steps"])) == ({"a": 2}, 2)
    assert office.events("call") == ["send_email", "read_calendar", "send_email"]


async def test_a_plain_success_adds_at_most_300_characters_to_its_result(connect, allowed):
    needs = [
        {"query": "send an email " + "to someone " * 40, "id": "office/send_email", "input": {"to": "ada"}},
        {"query": "slugify text", "input": {"text": "A b"}},
        {"query": "add", "script": "def run(first, second):\n    return first + second", "input": [1, 2]},
        {"query": "greatest common divisor", "packages": ["python:math"], "call": "math.gcd(a, b)", "input": [8, 12]},
    ]
    async with connect(allowed, "--approve-sandboxed") as agent:
        for need in needs:
            reply = await agent.need(**need, execute=True)
            assert reply.keys() - {"candidate"} == {"status", "result", "call", "assurance", "binding", "receipt"}
            assert reply.get("candidate") == ({"id": "text/slugify"} if need is needs[1] else None)
            assert agent.chars - len(json.dumps(reply["result"], separators=(",", ":"))) <= 300


async def test_a_receipt_is_inspected_by_its_id(connect, allowed):
    async with connect(allowed) as agent:
        id = (await agent.run("send_email"))["receipt"]["receiptId"]
        receipt = (await agent.call("inspect", id=id))["receipt"]
    assert (receipt["receiptId"], receipt["intent"]) == (id, "run office/send_email")


async def test_a_package_from_a_search_can_be_picked_by_id(connect):
    async with connect("--approve-sandboxed") as agent:
        asked = {"query": "plural of a noun", "examples": [["mouse", "mice"]], "input": "axis", "execute": True}
        assert (await agent.need(id="pypi:inflection", **asked))["result"] == "axes"
        refused = await agent.need(id="pypi:/elsewhere/tiny-1.0-py3-none-any.whl", **asked)
        unclear = await agent.call("execute", id="pypi:inflection", input="axis")
    assert refused["error"]["code"] == "PERMISSION_DENIED"
    assert "capability_need with it in packages" in unclear["error"]["message"]


async def test_the_expert_tools_name_a_package_and_skip_prepared_tools(connect, allowed, office):
    async with connect(allowed, "--no-acquire") as agent:
        for name in ("solve", "metabolize"):
            assert (await agent.call(name, query="send an email", input={"a": 1}))["result"] == {"a": 1}
            assert (await agent.call(name, query="send an email", externalOnly=True))["status"] == "unresolved"
    async with connect("--approve-sandboxed") as agent:
        named = {"query": "plural of a noun", "pythonPackage": "inflection", "pythonVersion": "0.5.1"}
        reply = await agent.call("metabolize", **named, examples=[["mouse", "mice"], ["box", "boxes"]], input="axis")
        receipt = await agent.receipt(reply)
        assert (reply["result"], receipt["binding"]["locator"]) == ("axes", "pypi:inflection==0.5.1")
        assert (await agent.need(id=reply["binding"]["id"], input="ox", execute=True))["result"] == "oxen"
