"""What the receipts, lists and gaps say afterwards of runs that did not simply succeed."""

import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from capability import Resolver
from capability._cli.gaps import gaps
from capability._cli.receipts import receipts
from capability._store import Store

SEND = "tool:mail/send_reminder"


def told(command, *words):
    return CliRunner().invoke(command, words, catch_exceptions=False).stdout


def listed(*words):
    return json.loads(told(receipts, "list", *words))


@pytest.fixture
def store(home):
    with closing(Store(home)) as store:
        yield store


def test_a_gap_that_a_tool_has_met_goes_to_the_end_until_it_comes_up_again():
    def met():
        return [(gap["intent"][:4], gap.get("met")) for gap in json.loads(told(gaps))["gaps"]]

    with Resolver(acquire=False) as bare, Resolver(acquire=False) as equipped:
        for intent in ("fold a crane!", "fold a crane!", "bake bread"):
            bare.need(intent)

        @equipped.register(effects=[])
        def fold_a_crane():
            "Fold a crane."

        done = equipped.need("Fold a crane", execute=True, approved=True)
        assert met() == [("bake", None), ("fold", done.binding.id)]
        bare.need("fold a crane")
        assert met() == [("fold", None), ("bake", None)]
