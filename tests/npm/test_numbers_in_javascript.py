from decimal import Decimal


def test_a_decimal_reaches_javascript_whole_or_not_at_all(ask):
    done = ask("exports.twice = (x) => x * 2", [Decimal("9.50")], symbol="twice")
    assert done.result == 19
    for digits in ("1.123456789012345678", "99999999999999.99", "1e400"):
        assert done.ability.run([Decimal(digits)]).error.code == "INVALID_INPUT"
    assert done.ability(1) == 2


def test_map_keys_that_would_merge_are_a_failure_and_not_a_loss(ask):
    done = ask('exports.both = () => new Map([[1, "a"], ["1", "b"]])', [], symbol="both")
    assert done.status == "failed" and "same once written as text" in done.error.message


def test_an_instance_comes_back_whole_or_not_at_all(ask):
    source = """
        const kinds = {
          open: class { cents = 5; add() {} },
          secret: class { unit = "EUR"; #cents = 5; total() { return this.#cents } },
          getter: class { unit = "EUR"; get cents() { return 5 } },
          symbol: class { unit = "EUR"; [Symbol("cents")] = 5 },
          error: class extends Error { code = 1; constructor() { super("why") } },
          items: class { size = 1; *[Symbol.iterator]() { yield 5 } },
        };
        exports.make = (kind) => new kinds[kind]();
    """
    done = ask(source, ["open"], symbol="make")
    assert done.result == {"cents": 5}
    for kind in ("secret", "getter", "symbol", "error", "items"):
        assert "leave out" in done.ability.run([kind]).error.message, kind
