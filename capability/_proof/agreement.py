"""How well a plan's own words agree with the intent, on a scale that holds across packages."""

import re
from collections.abc import Iterator, Sequence
from operator import mul
from typing import NamedTuple

from capability._model.ports import Operation
from capability._model.text import summary
from capability._plans import tree as trees
from capability._proof.expected_answer import side
from capability._proof.operations import RankedOperations, last_name, share, stems
from capability._proof.steps import Chain
from capability._ranking import terms, words
from capability._ranking.conversions import direction


class Signs(NamedTuple):
    """What speaks for or against a plan."""

    meaning: float  # how near its names and first sentence are to the intent
    hinted: float  # how much nearer they are to the atlas phrase that matched
    named: float  # the share of its name that the intent says
    advertised: float  # how well a phrase that says its name matches the intent
    in_path: float  # the share of the intent that its dotted names say
    in_doc: float  # or its documentation
    marked: float  # the same, for names, acronyms and literals alone
    way: float  # whether it converts in the intent's direction
    side: float  # whether it reads a format where the intent does, or writes it
    depth: float  # modules and classes on the way to it that nothing points to
    unasked: float  # words of its name that nothing points to
    undocumented: float
    deprecated: float


_WEIGHTS = Signs(1.05, 0.55, 0.06, 0.07, 0.09, 0.28, 0.07, 0.06, 0.14, -0.06, -0.03, -0.05, -0.05)
_MARKED = re.compile(r"(?<=\s)(?:[A-Z#]\S*|\S*\d\S*)")


def agreements(api: RankedOperations, chains: Sequence[Chain]) -> list[float]:
    """About 0.3 for a plan that has nothing to do with the intent, and 0.9 for one that restates it."""
    return [sum(map(mul, _WEIGHTS, signs)) for signs in _signs(api, chains)]


def deciding(chain: Chain) -> Operation:
    """The operation that gives a plan its meaning: its last, unless that one only writes the result out."""
    operations = chain.operations
    return operations[-2] if len(operations) > 1 and trees.writes(chain.tree) else operations[-1]


def is_named(api: RankedOperations, operation: Operation) -> bool:
    """Whether the intent has every word of an operation's name."""
    name = set(terms(last_name(operation)))
    return bool(name) and name <= api.asked


def _prose(api: RankedOperations, chain: Chain) -> str:
    key = deciding(chain)
    names = [operation.symbol for operation in chain.operations[: chain.operations.index(key) + 1]]
    names += [node["path"].rpartition(".")[2] for node in trees.walk(chain.tree) if node.get("path", "")[-1:].isupper()]
    doc = summary(key.doc) or api.about.get(key.module) or summary(chain.operations[0].doc)
    return f"{' '.join(dict.fromkeys(words(' '.join(names))))}: {doc}"


def _signs(api: RankedOperations, chains: Sequence[Chain]) -> Iterator[Signs]:
    texts = [_prose(api, chain) for chain in chains]
    phrase, trust = api.phrase
    direct = api.ranker.similarity(api.intent, texts)
    hinted = api.ranker.similarity(phrase, texts) if phrase else direct
    asked, said = api.asked, api.asked | stems(phrase)
    marked = stems(" ".join(_MARKED.findall(api.intent))) & asked
    for chain, meaning, other in zip(chains, direct, hinted, strict=True):
        key, opening = deciding(chain), chain.operations[0]
        name = last_name(key)
        constants = [node["const"] for node in trees.walk(chain.tree) if isinstance(node.get("const"), str)]
        path = stems(" ".join([*constants, *(operation.symbol for operation in chain.operations)]))
        known = path | stems(f"{key.doc[:500]} {api.about.get(key.module, '')}")
        rooms = [*re.split(r"[./]", opening.module.lstrip("@"))[1:], *opening.path.split(".")[:-1]]
        if not key.doc and not rooms and len(chain.operations) == 1:  # then the atlas's word on the package stands in
            meaning = max(meaning, (meaning + trust) / 2)
        yield Signs(
            meaning=meaning,
            hinted=trust * (other - meaning),
            named=max(share(name, asked), 0.7 * share(name, said)),
            advertised=api.advertised(name),
            in_path=len(asked & path) / (len(asked) or 1),
            in_doc=len(asked & known) / (len(asked) or 1),
            marked=len(marked & known) / len(marked) if marked else 0.5,
            way=direction(api.intent, name) or 0.5 * direction(api.intent, summary(key.doc)),
            side=side(api.intent, name),
            depth=sum(1.3 - share(room, said) for room in rooms),
            unasked=sum(1 - share(word, said) for word in stems(f"{name} {last_name(opening)}")),
            undocumented=not key.doc and bool(rooms),
            deprecated="deprecated" in key.doc[:300].lower(),
        )
