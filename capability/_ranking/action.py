"""Whether a tool acts in the direction that an intent asks for."""

import re
from collections.abc import Iterable
from itertools import pairwise

from capability._model.ports import Candidate
from capability._ranking.conversions import conversions
from capability._ranking.index_rows import description, parameters, spelling
from capability._ranking.intent import ParsedIntent
from capability._ranking.text import first_sentence, keywords, words
from capability._ranking.vocabulary import (
    ALSO_NOUNS,
    ARTICLES,
    JOINTS,
    LIGHT,
    families,
    opposites,
    plain_forms,
    rephrased,
)

_METHODS = {"get": "read", "head": "read", "put": "update", "patch": "update", "delete": "delete"}
_UNDOING = frozenset({"delete", "cancel"})
_EXTENDING = frozenset({"append", "prepend", "insert"})
_REPLACING = frozenset({"write", "overwrite", "replace"})
_COMPUTING = frozenset({"calculate", "compute", "estimate", "return"})
_BULK = frozenset({"multiple", "batch", "bulk"})
_LISTING = frozenset({"list", "lists", "enumerate"})
_FETCHING = frozenset({"get", "fetch", "retrieve", "read", "show", "view"})


class Action:
    """What a tool does, as its name, first sentence, HTTP method and classification tell."""

    def __init__(self, tool: Candidate) -> None:
        contract = tool.contract
        name, summary = (words(rephrased(text)) for text in (spelling(tool.name), first_sentence(description(tool))))
        method = str((contract.metadata or {}).get("method", "")).lower() if contract else ""
        if name[:1] == [method] and summary and summary[0] != method:
            name = name[1:]  # the method, standing in for a missing operation id
        named = [word for word in name if families(word) and not word.endswith("s")]
        named = [word for word in named if word not in ALSO_NOUNS] or named[:1]
        joined = [word for before, word in pairwise(summary) if before in ("or", "and") and not word.endswith("s")]
        leads = summary[:1] if _leads_with_verb(name, summary) else []
        self.verbs = [verb for verb in named + leads if verb not in LIGHT]
        self.kinds = _kinds([*(named or leads), *joined])
        if not _kinds(named) & _kinds(leads):
            self.kinds |= _kinds(leads)
        if method in _METHODS and (method == "delete" or not self.kinds):
            self.verbs += name[:1] if method == "delete" and not self.kinds else []  # "unban"
            self.kinds |= {_METHODS[method]}
        access = contract.access if contract else None
        self.reads = self.kinds == {"read"} or (access == "read" and not self.kinds)
        self.computes = any(plain_forms(word) & _COMPUTING for word in name + summary[:1])  # often a POST
        self._changes = access != "read" and bool(self.kinds or (access and not self.computes))
        self.name, self.summary = name, summary
        self._title = set[str]().union(*map(plain_forms, name + summary))
        # A tool with no verb of its own, such as `todo`, may take the action as an argument.
        offered = [] if self.kinds or self.verbs else words(f"{description(tool)} {parameters(tool)}")
        self.offers = self.kinds | _kinds(word for word in offered if word not in ALSO_NOUNS)

    def does(self, verb: str) -> bool:
        """Whether this very verb is the tool's own."""
        return any(verb in plain_forms(own) for own in self.verbs)

    def only_qualifies(self, noun: str, said: list[str]) -> bool:
        """Whether a noun just narrows down another, as "invoice" does in `delete_invoice_item`."""
        things = {word for word in self.name if keywords(word) and not families(word)} - LIGHT - JOINTS - {*said}
        pairs = (pair for part in (self.name, self.summary) for pair in pairwise([*part, ""]))
        following = [after for word, after in pairs if plain_forms(word) & plain_forms(noun)]
        return bool(following) and all(plain_forms(after) & things for after in following)

    def conflict(self, request: ParsedIntent) -> str | None:
        """Why this is not the action that was asked for, if that is plain."""
        return self._opposed(request) or self._misdirected(request) or self._miscounted(request)

    def _opposed(self, request: ParsedIntent) -> str | None:
        said = set(request.words)
        for verb in sorted(request.refused):
            if verb in self.verbs or families(verb) & (self.kinds - {"read"}):
                return f"the intent says not to {verb}"
        for word in sorted(said - self._title):
            if opposed := sorted((opposites(word) & self._title) - said):
                return f"it does the opposite: {opposed[0]}, not {word}"
        asked, offered = conversions(request.words), conversions(self.name) | conversions(self.summary)
        for source, target in sorted(asked - offered):
            if (target, source) in offered:
                return f"it goes from {target} to {source}"
        return None

    def _misdirected(self, request: ParsedIntent) -> str | None:
        verb, asked = request.verb, families(request.verb) and request.kinds
        if self.does(verb):
            return None
        extends = _EXTENDING.intersection([verb]) or (verb == "add" and "to" in request.words)
        if extends and self._title & _REPLACING and not self._title & _EXTENDING:
            return f"it may replace what is there, and the intent asks to {verb}"
        if self.kinds and self.kinds <= _UNDOING and not (asked or _kinds(request.words)) & _UNDOING:
            return "it removes something, which the intent does not ask for"
        if not asked:
            lists = self.reads and _LISTING.intersection(self.verbs) and verb in self._title and request.acts
            return f"it only lists, and the intent asks to {verb}" if lists else None
        if asked == {"read"}:
            changes = self._changes and "read" not in self.offers
            return "it changes something, and the intent only asks to read" if changes else None
        if self.reads:
            return f"it only reads, and the intent asks to {verb}"
        # Cancelling is often spelled as deleting and the reverse, so those two stay possible, if never certain.
        if asked & self.offers or (asked & _UNDOING and self.offers & _UNDOING):
            return None
        return f"it does not {verb}" if asked & _UNDOING or self.kinds else None

    def _miscounted(self, request: ParsedIntent) -> str | None:
        if not request.subject or families(request.verb) != {"read"}:
            return None
        first, last, title = request.subject[0], request.subject[-1], self.name + self.summary
        if _LISTING.intersection(title) or "all" in self.summary or _BULK.intersection(self.name):
            single = request.one and request.verb in _FETCHING and not first.endswith("s") and last not in self.name
            if single and any(last in plain_forms(word) - {word} for word in title):
                return "it lists many, and the intent asks for one"
        elif (
            request.many and _FETCHING.intersection(self.verbs) and first not in title and first in map(_plural, title)
        ):
            return "it gets one, and the intent asks for many"
        return None


def _leads_with_verb(name: list[str], summary: list[str]) -> bool:
    """Whether a sentence starts as "Refund a payment" and "Refunds payments" do, unlike "Current weather"."""
    if not summary:
        return False
    echoes_name = bool(plain_forms(summary[0]).intersection(name[:1]))
    third_person = re.search(r"[^sui]s$", summary[0]) and summary[1:2] not in (["of"], ["for"], ["and"])
    return echoes_name or bool(third_person or families(summary[0]) or {*summary[1:2]} & {*ARTICLES, "all"})


def _kinds(verbs: Iterable[str]) -> frozenset[str]:
    return frozenset[str]().union(*map(families, verbs))


def _plural(noun: str) -> str:
    return re.sub(r"(?<=[^aeiou])ys$", "ies", re.sub(r"(?<=[sxh])s$", "es", f"{noun}s"))
