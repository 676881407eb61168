"""What docs/python.md promises of an application's providers."""

import asyncio

from capability import Resolver


def test_an_async_provider_is_awaited_inside_a_running_loop():
    class Weather:
        id = "weather"

        async def discover(self, intent):
            return [{"id": "forecast", "description": "Get the forecast for a city", "effects": [], "sky": "Sunny"}]

        async def execute(self, offer, input):
            return f"{offer['sky']} in {input['city']}"

    async def main():
        with Resolver(acquire=False) as resolver:
            resolver.register(Weather())
            return resolver.need("get the forecast for a city", input={"city": "Oslo"}, execute=True).result

    assert asyncio.run(main()) == "Sunny in Oslo"


def test_a_batch_may_fill_one_object_again_and_again():
    def inputs(row):
        for row["n"] in range(20):
            yield row

    with Resolver(acquire=False) as resolver:
        resolver.register(lambda n: n, effects=[])
        echo = resolver.need("echo", id="app/lambda").ability
        assert [item.result for item in echo.map(inputs({}))] == list(range(20))


def test_each_call_of_an_ability_has_the_effects_of_its_own_input(tmp_path):
    (file := tmp_path / "a.txt").write_text("x")
    with Resolver(acquire=False) as resolver:
        resolver.register(lambda data: len(data), effects=[])
        first = resolver.need("size", id="app/lambda", input=["ab"], execute=True, approved=True)
        assert first.receipt.effects == ()
        assert first.ability.run([{"$file": str(file)}]).receipt.effects == ("filesystem.read",)
