"""Constants that a parameter might take, found in its type, its documentation, the package, the intent and examples."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from capability._model.ports import Operation, Parameter
from capability._plans import Dialect
from capability._plans import tree as trees
from capability._plans.tree import Tree
from capability._proof.operations import RankedOperations, last_name, reference, stems
from capability._ranking import terms, words

_QUOTED = re.compile(r"""(?<!\w)(['"`])([^\s'"`]{1,24})\1(?!\w)""")
_NUMBER = re.compile(r"(?<![\w.])\d{1,6}(?:\.\d+)?(?![\d.]*\d)")
_CLASS_WORDS = frozenset(terms("type types class cls factory"))
_LOCALE_WORDS = frozenset(terms("lang language locale"))
_LOCALES = dict(
    pair.split(":")
    for pair in """arabic:ar_SA british:en_GB chinese:zh_CN czech:cs_CZ danish:da_DK dutch:nl_NL english:en_US
    finnish:fi_FI french:fr_FR german:de_DE greek:el_GR hebrew:he_IL hindi:hi_IN hungarian:hu_HU indian:en_IN
    indonesian:id_ID italian:it_IT japanese:ja_JP korean:ko_KR norwegian:nb_NO persian:fa_IR polish:pl_PL
    brazilian:pt_BR portuguese:pt_PT romanian:ro_RO russian:ru_RU spanish:es_ES swedish:sv_SE thai:th_TH
    turkish:tr_TR ukrainian:uk_UA vietnamese:vi_VN""".split()  # noqa: SIM905
)
_LISTS = re.compile(r"(?i)\b(?:list|sequence|iterable|collection|array)\b|\[\]")
_NEAR_CHARS = 500
_IN_INTENT = 0.25  # what is left of the cost of a constant that the intent names


class Constants:
    """Candidates for one package and need. Each comes with a cost: the lower, the likelier."""

    def __init__(self, api: RankedOperations, dialect: Dialect, outputs: Sequence[Any]) -> None:
        self._api, self._dialect, self._outputs = api, dialect, outputs
        self._listed: dict[tuple[object, ...], list[tuple[float, Tree]]] = {}

    def candidates(
        self, operation: Operation, parameter: Parameter, known: Sequence[Tree] = (), code_words: Sequence[str] = ()
    ) -> list[tuple[float, Tree]]:
        """Values other than its default, cheapest first. `known` and `code_words` come from the running package."""
        key = operation.symbol, len(operation.doc), parameter.name, len(known), len(code_words)
        if key not in self._listed:
            self._listed[key] = self._ranked(operation, parameter, known, code_words)
        return self._listed[key]

    def _ranked(
        self, operation: Operation, parameter: Parameter, known: Sequence[Tree], code_words: Sequence[str]
    ) -> list[tuple[float, Tree]]:
        found: dict[str, tuple[float, Tree]] = {}
        for cost, tree in self._offers(operation, parameter, known, code_words):
            spelled = repr(tree["const"]) if "const" in tree else tree["path"]
            if spelled.lower().strip("'") == (parameter.default or "?").lower().strip("'\""):
                continue
            if self.is_asked(tree):
                cost *= _IN_INTENT
            if spelled not in found or cost < found[spelled][0]:
                found[spelled] = cost, tree
        ranked = sorted(found.values(), key=lambda offer: offer[0])
        return [(cost + 0.3 * math.log2(1 + position), tree) for position, (cost, tree) in enumerate(ranked)]

    def is_asked(self, tree: Tree) -> bool:
        """Whether the intent spells out a constant."""
        value = tree["const"] if "const" in tree else tree.get("path", "").rpartition(".")[2]
        if isinstance(value, bool) or value is None:
            return False
        spelled = "".join(words(str(value)))
        named = stems(str(value))
        begins = len(spelled) >= 5 and any(word.startswith(spelled) for word in self._spellings)
        return begins or spelled in self._spellings or (bool(named) and named <= self._api.asked)

    def _offers(
        self, operation: Operation, parameter: Parameter, known: Sequence[Tree], code_words: Sequence[str]
    ) -> Iterator[tuple[float, Tree]]:
        default, annotation = parameter.default or "", (parameter.annotation or "").lower()
        if default.lower() in ("true", "false") or annotation in ("bool", "boolean"):
            yield from ((0.0, trees.const(flag)) for flag in (True, False))
            return
        yield from ((0.3, tree) for tree in known)
        yield from ((0.3, trees.const(choice)) for choice in parameter.choices)
        yield from self._named(operation, parameter)
        if _LOCALE_WORDS & stems(parameter.name):
            yield from ((1.0, trees.const(code)) for code in self._locales)
        if known:
            return
        if self._outputs and (_LISTS.search(annotation) or (parameter.name.endswith("s") and not annotation)):
            yield from ((2.5 / _IN_INTENT, trees.const([word])) for word in self._spoken)
        is_number = bool(re.fullmatch(r"-?[\d.]+", default) or re.search(r"\b(int|float|number)\b", annotation))
        is_text = default[:1] in ("'", '"') or bool(re.search(r"\b(str|string)\b", annotation))
        untyped = not is_number and not is_text and (not annotation or "any" in annotation)
        vague = 1.0 * untyped + 1.5 * (len(parameter.choices) > 2)
        if is_text or untyped:
            yield from (
                (cost + vague, trees.const(text)) for cost, text in self._texts(operation, parameter, code_words)
            )
        if is_number or untyped:
            yield from ((cost + 2 * untyped, trees.const(number)) for cost, number in self._numbers(operation.doc))
        if untyped or "bool" in annotation or default in ("0", "1"):
            yield from ((1.0, trees.const(flag)) for flag in (True, False))
        if "none" in annotation or "optional" in annotation:
            yield 2.0, trees.const(None)

    def _named(self, operation: Operation, parameter: Parameter) -> Iterator[tuple[float, Tree]]:
        """The package's own constants and classes."""
        written = f"{parameter.default} {parameter.annotation}"
        mentioned, own = set(re.findall(r"\w+", written)), stems(parameter.name)
        documented = set(re.findall(r"\w+", operation.doc))
        for constant, family, family_terms in self._values:
            if family and family in mentioned:
                yield 0.3, reference(constant)
            elif own & family_terms and (family or constant.module == operation.module):
                yield 1.2, reference(constant)
            elif own & stems(last_name(constant)) and not family:
                yield 1.5, reference(constant)
            elif last_name(constant) in documented or family in documented:
                yield 2.0, reference(constant)
        if _CLASS_WORDS & (own | stems(parameter.annotation or "")):
            yield from ((1.0, tree) for tree in self._dialect.types)
            yield from ((1.5, reference(found)) for found in self._classes)

    def _texts(
        self, operation: Operation, parameter: Parameter, code_words: Sequence[str]
    ) -> Iterator[tuple[float, str]]:
        doc = operation.doc
        places = [match.end() for match in re.finditer(rf"\b{re.escape(parameter.name)}\b", doc)]
        for match in _QUOTED.finditer(doc):
            near = any(0 <= match.start() - place < _NEAR_CHARS for place in places)
            yield (0.8 if near else 2.2), match[2]
        default = (parameter.default or "").strip("'\"")
        is_mark = parameter.default is not None and not any(map(str.isalpha, default))
        yield from ((0.5 if is_mark else 2.5, mark) for mark in self._marks)
        yield from ((2.0 + 1.5 * is_mark, word) for word in code_words)
        if not self._outputs:  # with no example to check it, any word of the intent would seem to be an option
            return
        yield from ((3.5 / _IN_INTENT, word) for word in self._spoken)
        yield from ((3.0 / _IN_INTENT, word) for word in re.findall(r"\b[A-Z][A-Z\d-]+\b", self._api.intent))

    def _numbers(self, doc: str) -> Iterator[tuple[float, int | float]]:
        for cost, text in ((0.5, self._api.intent), (2.5, doc[:2000])) if self._outputs else ():
            yield from ((cost, float(n) if "." in n else int(n)) for n in _NUMBER.findall(text)[:8])
        for output in self._outputs[:3]:
            if isinstance(output, str | list):
                yield 1.5, len(output)
            if isinstance(output, str | float) and (decimals := re.search(r"\.(\d+)", str(output))):
                yield 1.0, len(decimals[1])
        yield from ((1.5, number) for number in (0, 1, 2, 3, 4))
        yield from ((2.5, number) for number in (5, 6, 8, 10, 16, 32, 64, -1))

    @cached_property
    def _values(self) -> list[tuple[Operation, str, frozenset[str]]]:
        """Each named constant, with the class or prefix that groups it."""
        found = []
        for operation in self._api.of_kind("value"):
            family, _, name = operation.path.rpartition(".")
            if name.isupper():
                found.append((operation, family, stems(family or name.rpartition("_")[0])))
        return found[:1500]

    @cached_property
    def _classes(self) -> list[Operation]:
        classes = self._api.of_kind("class")
        asked = [found for found in classes if set(terms(last_name(found)) or "?") <= self._api.asked]
        return [*asked[:6], *classes[:3]]

    @cached_property
    def _marks(self) -> list[str]:
        """Separators: the punctuation in the expected outputs, a space, and nothing."""
        parts = (part for one in self._outputs for part in (list(one)[:10] if isinstance(one, dict | list) else [one]))
        texts = "".join(part[:300] for part in parts if isinstance(part, str) and part != "$bytes")
        found = dict.fromkeys(re.findall(r"[\W_]", texts) + re.findall(r"[\W_]{2,3}", texts))
        # A pictograph is part of the answer, and a plan that is handed it has only learnt the example by heart.
        return [*[mark for mark in found if "So" not in map(unicodedata.category, mark)][:12], " ", ""]

    @cached_property
    def _spoken(self) -> list[str]:
        """The intent's words, with one such as `MySQL` also whole."""
        spoken = [*words(self._api.intent), *re.findall(r"[a-z]{2,}", self._api.intent.lower())]
        return list(filter(terms, dict.fromkeys(spoken)))

    @cached_property
    def _locales(self) -> list[str]:
        """The codes of the languages that the intent names."""
        named = [_LOCALES[word] for word in self._spoken if word in _LOCALES]
        return [code for locale in named for code in (locale[:2], locale, locale.replace("_", "-"))]

    @cached_property
    def _spellings(self) -> set[str]:
        """The intent's words, alone and joined to the next, so that `SHA-256` spells `sha256`."""
        spoken = words(self._api.intent)
        codes = ("".join(words(code)) for code in self._locales)
        return {*filter(terms, spoken), *map(str.__add__, spoken, spoken[1:]), *codes}
