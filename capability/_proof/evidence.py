"""What speaks for or against a plan, as numbers. More is better, except of `any` and `named`."""

import math
import re
from collections.abc import Sequence
from typing import Any

from capability._model import json_values
from capability._model.need import Need
from capability._model.ports import Parameter
from capability._model.shapes import json_type
from capability._model.text import summary
from capability._plans import tree as trees
from capability._plans.arguments import by_slot
from capability._proof.expected_answer import answers, described, side
from capability._proof.gathering import news
from capability._proof.odds import Signs
from capability._proof.operations import is_mentioned, last_name, share, stems
from capability._proof.outside import outwardness
from capability._proof.tried_plans import TriedPlan, agree
from capability._ranking import words
from capability._ranking.conversions import direction

_MARKED = re.compile(r"(?<=\s)(?:[A-Z#]\S*|\S*\d\S*)")
_AGAINST_LUCK = ("meaning", "apt", "in_path", "unmarked", "depth", "outward")
_ONLY_AGAINST_LUCK = ("unexplained",)
_REPR = re.compile(r"<.* at 0x|[A-Z]\w+\(\w+=")


def own_signs(need: Need, plans: Sequence[TriedPlan]) -> list[Signs]:
    """The signs of one package's plans, each taken alone."""
    if not plans:
        return []
    api = plans[0].package.api
    texts = list(map(_prose, plans))
    phrase, trust = api.phrase
    meanings = api.ranker.similarity(api.intent, texts)
    hinted = api.ranker.similarity(phrase, texts) if phrase else meanings
    aptness = api.ranker.aptness(api.intent, texts)
    shared: dict[str, float] = {"package": trust, "outward": -outwardness(api.ranker, need.intent)}
    restating = {plan.operation.symbol: plan for plan in reversed(plans) if plan.restates_intent}
    found: list[Signs] = []
    for plan, meaning, other, apt in zip(plans, meanings, hinted, aptness, strict=True):
        signs = shared | _of_words(plan) | _of_form(plan) | {"meaning": meaning, "hinted": trust * (other - meaning)}
        signs["apt"] = apt
        signs["restated"] = restating.get(plan.operation.symbol) is plan
        if need.examples and plan.was_run:
            signs = _against_luck(need, signs | _of_fit(need, plan, plans))
        elif plan.reply:
            signs |= _of_output(need, plan)
        found.append(signs)
    return found


def in_company(plans: Sequence[TriedPlan], signs: Sequence[Signs], *, named: bool) -> list[Signs]:
    """The signs of plans that behave alike, with what the caller's choice of package and their agreement add."""
    telling = not isinstance(plans[0].output, bool) and len(json_values.dumps(plans[0].output)) > 1
    found: list[Signs] = []
    for plan, own in zip(plans, signs, strict=True):
        others = (one["package"] for other, one in zip(plans, signs, strict=True) if other.package is not plan.package)
        added = {"any": 1, "seconded": max(others, default=0) * (telling and not own.get("echo"))}
        if named:  # then the atlas's opinion of the package is beside the point
            added |= {"named": 1, "package": 0, "outward": 0}
        found.append({**own, **added})
    return found


def _prose(plan: TriedPlan) -> str:
    key, chain = plan.operation, plan.chain
    names = [operation.symbol for operation in chain.operations[: chain.operations.index(key) + 1]]
    names += [node["path"].rpartition(".")[2] for node in trees.walk(chain.tree) if node.get("path", "")[-1:].isupper()]
    doc = summary(key.doc) or plan.package.api.about.get(key.module) or summary(chain.operations[0].doc)
    return f"{' '.join(dict.fromkeys(words(' '.join(names))))}: {doc}"


def _of_words(plan: TriedPlan) -> dict[str, float]:
    api, key, opening = plan.package.api, plan.operation, plan.chain.operations[0]
    name, asked, said = last_name(key), api.asked, api.asked | stems(api.phrase[0])
    constants = [str(node["const"]) for node in trees.walk(plan.chain.tree) if "const" in node]
    options = [option for node in trees.walk(plan.chain.tree) for option in node.get("kwargs", ())]
    path = stems(" ".join([*constants, *options, *(operation.symbol for operation in plan.chain.operations)]))
    known = path | stems(f"{key.doc[:500]} {api.about.get(key.module, '')}")
    marked = stems(" ".join(_MARKED.findall(api.intent))) & asked
    rooms = [*re.split(r"[./]", opening.module.lstrip("@"))[1:], *opening.path.split(".")[:-1]]
    unexplained = asked - known - stems(api.phrase[0])
    return {
        "name_said": max(share(name, asked), 0.7 * share(name, said)),
        "spelled": bool(stems(name)) and stems(name) <= asked,
        "advertised": api.advertised(name),  # an atlas phrase near the intent says its name
        "in_path": len(asked & path) / (len(asked) or 1),
        "in_doc": len(asked & known) / (len(asked) or 1),
        "unexplained": -math.log1p(len(unexplained)),  # each such word may ask for something that it doesn't do
        "unmarked": -len(marked - known) / (len(marked) or 1),  # the same, for names, acronyms and literals
        "option_unset": -any(is_mentioned(api, key, one) for one in _unset_options(plan, options)),
        "way": direction(api.intent, name) or 0.5 * direction(api.intent, summary(key.doc)),
        "side": side(api.intent, name),
        "depth": -sum(1.3 - share(room, said) for room in rooms),
        "unasked": -sum(1 - share(word, said) for word in stems(f"{name} {last_name(opening)}")),
        "undocumented": -(not key.doc and bool(rooms)),
        "deprecated": -("deprecated" in key.doc[:300].lower()),
    }


def _unset_options(plan: TriedPlan, named: Sequence[str]) -> list[Parameter]:
    call = next(step.template for step in reversed(plan.chain.steps) if step.operation is plan.operation)
    later = (plan.operation.parameters or ())[len(call.get("args", ())) :]
    return [one for one in later if one.default is not None and one.name not in named]


def _of_form(plan: TriedPlan) -> dict[str, float]:
    chain = plan.chain
    return {
        "late": -math.log1p(max(plan.cost, 0)),
        "contrived": -chain.complexity,
        "steps": 1 - len(chain.operations),
        "options": -chain.options,
    }


def _of_fit(need: Need, plan: TriedPlan, rivals: Sequence[TriedPlan]) -> dict[str, float]:
    outputs = [example.output for example in need.examples]
    is_known = plan.reply is not None and any(json_values.same(plan.output, output) for output in outputs)
    return {
        "padded": -any(_pads(plan, other) for other in rivals),
        "again": -(is_known and news(need.examples) > 1),  # for the input, it gives an example's output
        "strange": -bool(plan.reply and plan.reply.has_value and _kind(plan.output) not in map(_kind, outputs)),
    }


def _against_luck(need: Need, signs: dict[str, float]) -> dict[str, float]:
    """A yes or no is easily fitted by luck, and a long output hardly ever. The easier, the more the words must say."""
    chars = min(news(need.examples), 30)
    ease = 2 ** (-chars / 2)
    scaled = {f"{name}_if_easy": ease * signs[name] for name in (*_AGAINST_LUCK, *_ONLY_AGAINST_LUCK)}
    kept = {name: value for name, value in signs.items() if name not in _ONLY_AGAINST_LUCK}
    return kept | scaled | {"chars": math.log1p(chars)}


def _pads(plan: TriedPlan, other: TriedPlan) -> bool:
    """Whether a plan is a simpler one with steps or conversions added, which the examples don't call for."""
    ours, theirs = ({operation.symbol for operation in one.chain.operations} for one in (plan, other))
    return (
        theirs <= ours and plan.chain.complexity > other.chain.complexity and plan.chain.options <= other.chain.options
    )


def _of_output(need: Need, plan: TriedPlan) -> dict[str, float]:
    value, given = plan.output, by_slot(need.input).values()
    expected = answers(need.intent, value)
    written = described(need.intent, value) if isinstance(value, str) else []
    return {
        "right_kind": expected is True,
        "wrong_kind": -(expected is False),
        "as_described": any(written) and all(written),
        "not_as_described": -(not all(written)),
        "empty": -(value in ("", [], {})),
        "echo": -any(_echoes(value, argument) for argument in given),
        "repr": -(isinstance(value, str) and bool(_REPR.match(value))),
        "container": -(isinstance(value, list | dict) and not expected),
        "unheeded": -sum(agree(plan.reply, reply) for reply in plan.garbled),
    }


def _kind(value: Any) -> str:
    return json_type(value).replace("integer", "number")


def _echoes(value: Any, argument: Any) -> bool:
    """Whether a result is an argument over again: as it is, as text or bytes, or wrapped in a container."""
    if isinstance(value, bool):
        return False
    written, given = json_values.dumps(value), json_values.dumps(argument)
    if isinstance(argument, str) and value == json_values.plain(argument.encode()):
        return True
    return written.strip('"') == given.strip('"') or (
        isinstance(value, list | dict) and len(given) > 8 and given in written
    )
