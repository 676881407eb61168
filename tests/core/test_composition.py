import pytest

from capability import CapabilityError
from capability._model.chains import steps_of


@pytest.fixture
def resolver(resolver):
    @resolver.register(effects=[])
    def add_up_prices(prices: list[float]):
        """Add up prices."""
        return sum(prices)

    return resolver


def chain(resolver, prices, **terms):
    return resolver.need("add up prices then create an invoice", input={"prices": prices}, execute=True, **terms)


@pytest.mark.parametrize(
    ("intent", "steps"),
    [
        ("trim text, and then hash it", ["trim text", "hash it"]),
        ("trim text -> hash it |> show it", ["trim text", "hash it", "show it"]),
        ("convert miles -> km", ["convert miles -> km"]),
        ("strengthen a password", ["strengthen a password"]),
    ],
)
def test_steps(intent, steps):
    assert steps_of(intent) == steps


def test_the_built_ins_compose(cap):
    done = cap("compose-intent", "normalize text then slugify text", "--input", {"text": "  Hello Capability World  "})
    assert (done.code, done.json["result"]) == (0, {"slug": "hello-capability-world"})


def test_a_step_with_an_unknown_id_makes_the_whole_a_gap(cap):
    done = cap("compose-intent", "text/slugify -> text/nothing", "--input", {"text": "a"}, "--no-acquire")
    assert (done.code, done.json["gap"]["evidence"]["compositionAttempts"][0]["unmet"]) == (2, "text/nothing")


def test_an_empty_input_is_no_value_for_the_first_steps_optional_field(resolver):
    @resolver.register(effects=[])
    def list_prices(limit: int = 2):
        """List prices."""
        return [1, 2, 3][:limit]

    assert resolver.need("list prices then add up prices", input={}, execute=True).result == 3


def test_each_step_has_a_receipt_that_the_composites_names(resolver, billing, store):
    resolution = chain(resolver, [1, 2], approved=True)
    assert (resolution.result, billing.calls) == ({"invoice": 1}, [{"amount": 3}])
    steps = [store.receipts.get(receipt_id).capability.id for receipt_id in resolution.receipt.steps]
    assert (steps, resolution.receipt.effects) == (["app/add_up_prices", "billing/create_invoice"], ("database.write",))
    assert resolution.ability([4]) == {"invoice": 2}


def test_every_effect_is_authorized_before_step_one(resolver, billing, store):
    @resolver.register(effects=["email.send"])
    def email_the_accountant(invoice: int):
        """Email the accountant."""
        return f"sent {invoice}"

    def ask():
        return resolver.need("create an invoice then email the accountant", input={"amount": 1}, execute=True)

    approval = ask().approval
    assert (approval.effects, billing.calls) == (("database.write", "email.send"), [])
    store.approvals.approve(approval.id, by="cli")
    assert ask().result == "sent 1"


def test_a_failure_says_which_steps_had_run(resolver):
    resolution = chain(resolver, [-1], approved=True)
    assert (resolution.status, len(resolution.receipt.steps)) == ("failed", 2)
    assert [step["call"] for step in resolution.error.details["completedSteps"]] == ["app/add_up_prices"]
    assert "Step 2 of 2" in resolution.error.message
    assert resolution.receipt.error.message == "Step 2 failed with ValueError."


def test_one_unmet_step_makes_the_whole_a_gap(resolver, billing):
    resolution = resolver.need(
        "create an invoice then launch a balloon", input={"amount": 1}, execute=True, approved=True
    )
    assert (resolution.status, billing.calls) == ("unresolved", [])
    assert resolution.gap.evidence.composition_attempts[0]["unmet"] == "launch a balloon"


def test_tools_that_merely_share_a_noun_plan_nothing(resolver):
    resolution = resolver.need("translate text to French then summarize text", input={"text": "hi"}, execute=True)
    assert (resolution.status, resolution.receipt) == ("unresolved", None)


def test_a_known_contradiction_is_refused(resolver, billing):
    resolution = resolver.need("slugify text then create an invoice", input={"text": "a"}, execute=True, approved=True)
    assert (resolution.status, billing.calls) == ("unresolved", [])
    assert "amount takes number" in resolution.gap.evidence.composition_attempts[0]["reason"]


def test_later_steps_take_the_callers_other_fields(resolver):
    intent = "normalize text then slugify text"
    assert resolver.need(intent, input={"text": "A  b", "separator": "_"}, execute=True).result == {"slug": "a_b"}
    with pytest.raises(CapabilityError, match="no step takes seperator"):
        resolver.need(intent, input={"text": "A  b", "seperator": "_"}, execute=True)


def test_a_chain_is_held_to_the_examples(resolver):
    def ask(slug):
        examples = [({"text": " A b"}, {"slug": slug})]
        return resolver.need("normalize text then slugify text", input={"text": "c"}, examples=examples, execute=True)

    assert (ask("a-b").assurance, ask("other").status) == ("examples", "unresolved")


def test_a_step_that_fails_an_example_does_not_quote_its_file(resolver, tmp_path):
    @resolver.register(effects=[])
    def read_ledger(ledger: bytes):
        """Read a ledger."""
        raise ValueError("private words")

    (tmp_path / "in.txt").write_text("private words")
    examples = [({"ledger": {"$file": str(tmp_path / "in.txt")}}, 3)]
    unmet = resolver.need("read a ledger then add up prices", examples=examples, execute=True, approved=True)
    assert "Step 1, 'read a ledger', is unmet: example 1 failed." in unmet.notes
    assert "private words" not in str(unmet.document())


def test_nobody_is_asked_to_approve_packages_that_only_loosely_match_a_step(cap, index):
    done = cap("compose-intent", "translate text to French then summarize text", "--input", {"text": "hi"})
    assert (done.code, done.json["gap"]["evidence"]["compositionAttempts"][0]["unmet"]) == (
        2,
        "translate text to French",
    )
    assert index.requests == []
