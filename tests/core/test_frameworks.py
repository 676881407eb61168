"""Abilities under an event loop, and as the tools of agent frameworks."""

import asyncio
import inspect
import time
from contextlib import aclosing

import pytest
from support.wheels import build_wheel

from capability import Resolver

SOURCE = '''
import time
def nap(seconds):
    time.sleep(seconds)
def join(words: list[str], /, sep="-", *, loud: bool = False):
    """Join some words."""
    return sep.join(words).upper() if loud else sep.join(words)
'''
NODE = {"type": "object", "properties": {"name": {"type": "string"}, "next": {"$ref": "#/$defs/node"}}}
FIELDS = {"page-size": {"type": "integer", "description": "How many."}, "from": {"$ref": "#/$defs/node"}}


class Shop:
    id = "shop"

    def discover(self, intent):
        schema = {"type": "object", "properties": FIELDS, "required": ["page-size"], "$defs": {"node": NODE}}
        return [{"id": "list-orders", "description": "List orders.", "input": schema, "effects": []}]

    def execute(self, offer, input):
        return input


@pytest.fixture
def ability(tmp_path, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    wheel = str(build_wheel(tmp_path, "kit", SOURCE))
    with Resolver() as resolver:
        resolver.register(Shop())
        yield (
            lambda **asked: resolver.need("do", **asked, packages=[wheel] * ("id" not in asked), approved=True).ability
        )


def in_pydantic_ai(tool, arguments):
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    seen = []

    def model(messages, info):
        [offered] = info.function_tools
        seen[:] = offered.name, offered.description, offered.parameters_json_schema, messages[-1].parts[0].content
        return ModelResponse([ToolCallPart(offered.name, arguments) if len(messages) == 1 else TextPart("Done.")])

    asyncio.run(Agent(FunctionModel(model), tools=[tool]).run("Go."))
    return seen


def in_langchain(function, arguments):
    from langchain_core.tools import tool
    from langchain_core.utils.function_calling import convert_to_openai_tool

    offered = convert_to_openai_tool(made := tool(function))["function"]
    return offered["name"], offered["description"], offered["parameters"], asyncio.run(made.ainvoke(arguments))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("framework", [in_pydantic_ai, in_langchain])
def test_a_framework_takes_an_ability_as_a_tool(ability, framework):
    join, orders = ability(symbol="join"), ability(id="shop/list-orders")
    for tool in (join, join.acall):
        name, description, schema, result = framework(tool, {"words": ["a", "b"], "loud": True})
        assert (name, description, schema["required"], result) == ("join", "Join some words.", ["words"], "A-B")
    name, _, schema, result = framework(orders.acall, {"page_size": 2, "from_": {"name": "a"}})
    assert (name, result) == ("list_orders", {"page-size": 2, "from": {"name": "a"}})
    assert schema["properties"]["page_size"] == FIELDS["page-size"]
    assert schema["properties"]["from_"]["properties"]["name"] == {"type": "string"}
    assert framework(orders, {"page_size": 2})[3] == {"page-size": 2}
    assert framework(ability(call="kit.join([a, b])", input=["x", "y"]), {"a": "c", "b": "d"})[3] == "c-d"


def test_an_ability_has_a_signature(ability):
    assert list(inspect.signature(join := ability(symbol="join")).parameters) == ["words", "sep", "loud"]
    assert inspect.iscoroutinefunction(join.acall)


async def first_of(batch):
    async with aclosing(batch):
        return await anext(batch)


@pytest.mark.parametrize(
    "form", [lambda nap: nap.acall(25), lambda nap: nap.arun([25]), lambda nap: first_of(nap.amap([25]))]
)
def test_a_call_leaves_the_loop_free_and_stops_when_it_is_cancelled(ability, form, cap):
    nap = ability(symbol="nap")
    nap(0)

    async def cut_off():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(form(nap), 1)

    started = time.monotonic()
    asyncio.run(cut_off())  # which waits for the threads
    assert time.monotonic() - started < 15
    failed = cap("receipts", "list", "--status", "failed").json["receipts"]
    assert [receipt["error"]["code"] for receipt in failed] == ["CANCELLED"]


def test_a_resolver_has_async_forms():
    async def use():
        async with Resolver(acquire=False) as resolver:
            [best] = await resolver.asearch("slugify text", limit=1)
            slugify = (await resolver.aneed("slugify", id=best.id)).ability
            return [item.result["slug"] async for item in slugify.amap({"text": text} for text in "AB")]

    assert asyncio.run(use()) == ["a", "b"]
