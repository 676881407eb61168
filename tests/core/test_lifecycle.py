import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import capability
from capability import CapabilityError
from capability._model.hashing import digest


def invoice(resolver, amount=5, **terms):
    return resolver.need("create an invoice", input={"amount": amount}, execute=True, **terms)


def test_the_public_names_are_few():
    assert capability.__all__ == ["CapabilityError", "Resolution", "Resolver", "aneed", "need"]
    package = Path(capability.__file__).parent
    assert {path.stem for path in package.iterdir() if not path.name.startswith("_")} == {"protocol", "py", "script"}


def test_without_execute_nothing_runs(resolver, billing):
    resolution = resolver.need("create an invoice", input={"amount": 5}, approved=True)
    assert (resolution.status, resolution.candidate.id, billing.calls) == ("ready", "billing/create_invoice", [])
    assert resolution.next and resolution.receipt is None


def test_an_effect_waits_for_approval(resolver, billing):
    resolution = invoice(resolver)
    assert (resolution.status, billing.calls) == ("approval_required", [])
    assert resolution.approval.effects == ("database.write",)
    assert resolution.approval.id in resolution.next


@pytest.mark.parametrize("word", ["false", "yes", 1])
def test_only_true_is_approval(resolver, word):
    assert invoice(resolver, approved=word).status == "approval_required"


def test_a_run_leaves_a_receipt_of_hashes(resolver, store):
    resolution = invoice(resolver, approved=True)
    assert (resolution.status, resolution.result) == ("executed", {"invoice": 1})
    receipt = resolution.receipt.document()
    assert receipt == json.loads(next(store.receipts.texts()))
    assert (receipt["inputHash"], receipt["outputHash"]) == (digest({"amount": 5}), digest({"invoice": 1}))
    assert receipt["approval"] == {"by": "caller"}
    assert receipt["binding"]["digest"] == resolution.binding.digest
    assert {"receiptId", "planId", "capability", "status", "startedAt", "endedAt", "durationMs", "effects"} < set(
        receipt
    )
    assert not {"input", "output"} & set(receipt)


def test_values_are_kept_on_request(open_resolver):
    receipt = invoice(open_resolver(keep_values=True), approved=True).receipt
    assert (receipt.input, receipt.output) == ({"amount": 5}, {"invoice": 1})


def test_a_failed_run_leaves_a_receipt(resolver, store):
    resolution = invoice(resolver, -1, approved=True)
    assert (resolution.status, resolution.error.message) == ("failed", "ValueError: negative amount")
    assert store.receipts.get(resolution.receipt.receipt_id).status == "failed"


def test_an_input_that_breaks_the_schema_runs_nothing(resolver, billing):
    with pytest.raises(CapabilityError, match="amount") as raised:
        invoice(resolver, "five", approved=True)
    assert (raised.value.code, billing.calls) == ("INVALID_INPUT", [])


def test_examples_are_never_tried_on_a_tool_with_effects(resolver, billing):
    resolution = invoice(resolver, approved=True, examples=[({"amount": 1}, {"invoice": 1})])
    assert (resolution.assurance, billing.calls) == ("ranked", [{"amount": 5}])


def test_an_unmet_need_is_a_gap(resolver):
    resolution = resolver.need("Launch a weather balloon!", examples=[([1], None)])
    gap = resolution.document()["gap"]
    assert (resolution.status, gap["id"]) == ("unresolved", "gap/launch-a-weather-balloon")
    assert gap["searched"] == ["native"]
    assert (gap["required"]["input"]["examples"], gap["required"]["output"]["examples"]) == ([[1]], [None])


def test_a_broken_provider_stops_no_other_and_is_not_called_searched(resolver):
    class Broken:
        id, priority, execute = "broken", 1, None

        def discover(self, intent):
            raise ConnectionError("no route")

    resolver.register(Broken())
    resolution = invoice(resolver, approved=True)
    assert resolution.status == "executed"
    assert [(c.state, c.detail) for c in resolution.considered if c.provider == "broken"] == [
        ("unavailable", "no route")
    ]


def test_two_equal_tools_are_ambiguous_until_one_is_picked(resolver, billing):
    other = type(billing)()
    other.id = "accounts"
    resolver.register(other)
    resolution = invoice(resolver, approved=True)
    assert resolution.status == "ambiguous"
    assert {c["inputSchema"]["required"][0] for c in resolution.document()["candidates"]} == {"amount"}
    assert invoice(resolver, approved=True, id="accounts/create_invoice").assurance == "named"
    assert (billing.calls, other.calls) == ([], [{"amount": 5}])


def test_the_effects_ceiling_rejects_a_tool(resolver, billing):
    resolution = invoice(resolver, approved=True, effects=["database.read"])
    assert (resolution.status, billing.calls) == ("unresolved", [])
    assert "ceiling" in resolution.gap.evidence.native_candidates[0]["reason"]


def test_a_function_is_a_provider(resolver):
    @resolver.register(effects=[])
    def count_bytes(data: bytes, extra: int = 0) -> int:
        """Count the bytes in a payload."""
        return len(data) + extra

    resolution = resolver.need("count the bytes in a payload", input=[b"abc"], examples=[([b""], 0)], execute=True)
    assert (resolution.result, resolution.assurance) == (3, "examples")
    assert resolution.ability(b"ab", extra=10**30) == 10**30 + 2
    with pytest.raises(CapabilityError, match="extra"):
        resolution.ability(b"ab", extra="x")


def test_undeclared_effects_are_opaque(resolver):
    @resolver.register
    async def ring_the_bell():
        """Ring the bell."""
        return "ding"

    assert resolver.need("ring the bell", execute=True).approval.effects == ("custom:external.opaque-effects",)
    assert resolver.need("ring the bell", execute=True, approved=True).result == "ding"


def test_a_harmless_tool_that_fails_an_example_is_rejected(resolver):
    @resolver.register(effects=[])
    def double_a_number(number: int):
        """Double a number."""
        return number * 3

    resolution = resolver.need("double a number", input=4, examples=[(1, 2)], execute=True)
    assert (resolution.status, resolution.receipt.purpose) == ("unresolved", "proof")
    assert "example 1 gave 3" in str(resolution.gap.evidence.native_candidates)


def test_an_ability_needs_the_approval_that_its_need_would(resolver, billing):
    ability = resolver.need("create an invoice").ability
    with pytest.raises(CapabilityError) as raised:
        ability(amount=5)
    assert (raised.value.code, billing.calls) == ("APPROVAL_REQUIRED", [])
    assert resolver.need("create an invoice", approved=True).ability(amount=5) == {"invoice": 1}


def test_the_result_can_go_to_a_file(resolver, tmp_path):
    resolution = invoice(resolver, approved=True, out=tmp_path / "new/invoice.json")
    assert json.loads(Path(resolution.result["$file"]).read_text()) == {"invoice": 1}
    assert "filesystem.write" in resolution.receipt.effects


def test_threads_and_a_running_loop_share_one_resolver(resolver):
    async def inside_a_loop():
        blocking = invoice(resolver, approved=True)
        return [blocking, await resolver.aneed("create an invoice", input={"amount": 1}, execute=True, approved=True)]

    with ThreadPoolExecutor(8) as threads:
        resolutions = list(threads.map(lambda _: invoice(resolver, approved=True), range(16)))
    resolutions += asyncio.run(inside_a_loop())
    assert sorted(resolution.receipt.sequence for resolution in resolutions) == list(range(1, 19))


def test_an_interrupted_run_leaves_a_receipt(resolver, billing, store):
    def interrupt(offer, input):
        raise KeyboardInterrupt

    billing.execute = interrupt
    with pytest.raises(KeyboardInterrupt):
        invoice(resolver, approved=True)
    assert json.loads(next(store.receipts.texts()))["error"]["code"] == "CANCELLED"


def test_the_intent_to_run_is_stored_until_the_receipt_is(resolver, billing, store):
    billing.execute = lambda offer, input: list(store.documents.all("attempt"))
    resolution = invoice(resolver, approved=True)
    assert (resolution.result, store.documents.all("attempt")) == ([resolution.receipt.receipt_id], {})


@pytest.mark.parametrize("text", ["card 4111-1111", "two\nlines", "long " * 1000])
def test_a_receipt_does_not_keep_an_input_that_its_error_quotes(resolver, text):
    @resolver.register(effects=[])
    def parse_a_number(text: str):
        """Parse a number."""
        return float(text)

    resolution = resolver.need("parse a number", input=[text], execute=True)
    assert text[:3] in resolution.error.message
    assert resolution.receipt.error.message == "The call failed with ValueError."


def test_a_file_that_cannot_be_written_stops_the_call_before_its_effects(resolver, billing, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(CapabilityError, match="not a writable folder"):
        resolver.need("create an invoice", input={"amount": 1}, out=tmp_path / "file/out", execute=True, approved=True)
    assert billing.calls == []
