"""Scripts through an official MCP client."""

import json

import pytest

pytestmark = pytest.mark.anyio


async def test_a_script_runs_and_is_remembered(connect):
    async with connect("--tools", "need", "--approve-sandboxed", "--no-acquire") as agent:
        script = "def run(n):\n    print('got', n)\n    return 10 // n"
        first = await agent.need(query="share ten", script=script, input={"n": 2}, remember=True, execute=True)
        assert (first["result"], first["stdout"]) == (5, "got 2\n")
        failed = await agent.need(query="share ten", input={"n": 0}, execute=True)
        assert "line 3" in failed["error"]["message"] and failed["stdout"] == "got 0\n"


async def test_the_script_that_the_description_teaches_is_a_sound_call(connect):
    from capability._providers.script.header import header_of
    from capability._providers.script.languages import language_of, read_script

    async with connect("--tools", "need") as agent:
        [need] = (await agent.client.list_tools()).tools
    taught, _ = json.JSONDecoder().raw_decode(need.description[need.description.index('{"query"') :])
    script = read_script(taught["script"])
    assert taught.keys() <= need.input_schema["properties"].keys() and header_of(script).dependencies
    assert language_of(script).outline(script).positional == tuple(taught["input"])
