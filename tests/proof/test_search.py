"""Proof by example, and choosing without examples."""

import re

import pytest

from capability import Resolver
from capability._model import limits
from capability._proof import search

SHAPES = '''
    import datetime, enum

    class Style(enum.Enum):
        PLAIN = 1
        LOUD = 2

    class Text:
        """Some words."""
        def __init__(self, text):
            self._words = text.split()
        @property
        def longest(self):
            """The longest word."""
            return max(self._words, key=len)
        def joined(self, mark):
            """Join the words with a mark."""
            return mark.join(self._words)
        def pages(self):
            return [Page(word) for word in self._words]

    class Page:
        def __init__(self, word):
            self._word = word
        def mirrored(self):
            """The page backwards."""
            return self._word[::-1]

    def repeat(times, text):
        """Repeat text."""
        return "|".join([text] * int(times))
    def volume(width, height, depth):
        """The volume of a box."""
        return width * height * depth + 0.125
    def header(stream):
        """Read the header of a stream."""
        return stream.read(4).decode()
    def month(day):
        """The month of a day."""
        return day.strftime("%B")
    def label(text, bracket=False, fill="-"):
        """Make a label."""
        text = text.replace(" ", fill)
        return f"[{text}]" if bracket else text
    def announce(text, style):
        """Announce some text in a Style."""
        return text.upper() + "!!" if style is Style.LOUD else None
    def quote(text, **options):
        """Quote some text."""
        return _quote(text, **options)
    def _quote(text, marks="plain"):
        return _MARKS[marks].format(text)
    _MARKS = {"plain": "'{}'", "guillemets": "<<{}>>"}
    def render(text, plugins=None):
        """Render some text."""
        return text + " :-)" * (plugins == ["smileys"])
    class Greeter:
        """Greets people."""
        def __init__(self, lang=None):
            self._word = {("de", "DE"): "Guten Tag"}[tuple(lang.split("_"))]
        def greet(self, name):
            """Greet someone."""
            return f"{self._word}, {name}"
'''


@pytest.mark.parametrize(
    ("intent", "given", "output", "call"),
    [
        ("repeat some text", ["abc", 3], "abc|abc|abc", "kit.repeat(b, a)"),
        ("volume of a box", [[20, 30, 47]], 28200.125, "kit.volume(*a)"),
        ("read a header", [{"$bytes": "V0FWRWZtdA=="}], "WAVE", "kit.header(io.BytesIO(a))"),
        ("name the month", ["2024-09-01"], "September", "kit.month(datetime.date.fromisoformat(a))"),
        ("make a label", ["red wine"], "[red_wine]", "kit.label(a, bracket=True, fill='_')"),
        ("announce loudly", ["come here"], "COME HERE!!", "kit.announce(a, kit.Style.LOUD)"),
        ("quote some text", ["bonjour"], "<<bonjour>>", "kit.quote(a, marks='guillemets')"),
        ("render text with smileys", ["well done"], "well done :-)", "kit.render(a, plugins=['smileys'])"),
        ("greet someone in German", ["Ann"], "Guten Tag, Ann", "kit.Greeter(lang='de_DE').greet(a)"),
        ("the longest word", ["an enormous cat"], "enormous", "kit.Text(a).longest"),
        ("join words with a mark", ["an old cat", "::"], "an::old::cat", "kit.Text(a).joined(b)"),
        ("first page backwards", ["stressed out"], "desserts", "kit.Text(a).pages()[0].mirrored()"),
    ],
)
def test_examples_find_the_plan(ask, intent, given, output, call):
    found = ask(SHAPES, intent, input=given, examples=[(given, output)])
    assert (found.status, found.call, found.result, found.assurance) == ("executed", call, output, "examples")


def test_a_plan_must_fit_every_example(ask):
    source = 'def label(text):\n    """Make a label."""\n    return text.replace(" ", "-")'
    found = ask(source, "make a label", input=["a b"], examples=[(["red wine"], "red-wine"), (["tea"], "tea-7")])
    assert found.status == "unresolved"
    assert "trial calls" in str(found.gap.evidence.external_candidates)


def test_a_proven_plan_refuses_arguments_that_it_would_ignore(ask):
    found = ask(SHAPES, "the longest word", examples=[(["an enormous cat"], "enormous")])
    assert (found.status, found.ability("a tiny ox"), found.ability(a="my house")) == ("ready", "tiny", "house")
    with pytest.raises(Exception, match="takes the arguments a"):
        found.ability("one", "two")


def test_two_booleans_prove_nothing_about_an_unrelated_function(ask):
    source = 'def is_short(text):\n    """Whether a caption fits on a banner."""\n    return len(text) < 6'
    examples = [(["level"], True), (["levels"], False)]
    found = ask(source, "is this word a palindrome", input=["racecar"], examples=examples)
    assert found.status == "ambiguous"
    assert "too few or too easy" in found.notes[0]


def test_plans_that_differ_on_the_input_are_offered_and_can_be_picked(ask, resolver):
    source = """
        def tidy_one(text): return text.strip().lower()
        def tidy_two(text): return text.strip().casefold()
    """
    found = ask(source, "tidy text", input=[" Straße "], examples=[([" Hello World "], "hello world")])
    outputs = {candidate.output: candidate.id for candidate in found.candidates}
    assert (found.status, set(outputs)) == ("ambiguous", {"straße", "strasse"})
    assert resolver.need("tidy", id=outputs["strasse"], input=["Maß"], execute=True, approved=True).result == "mass"


def test_a_candidate_that_hangs_or_crashes_costs_only_its_slot(ask):
    source = '''
        import ctypes, os
        def reverse_text(text):
            """Reverse some text."""
            while True: pass
        def reverse(text):
            """Reverse text."""
            ctypes.string_at(0)
        def reversed_text(text): os._exit(1)
        def flip(text): return text[::-1]
    '''
    found = ask(source, "reverse some text", input=["live"], examples=[(["stressed"], "desserts")])
    assert (found.call, found.result) == ("kit.flip(a)", "evil")


def test_a_candidate_that_sleeps_is_not_waited_for(ask, monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_SECONDS", 8)
    source = """
        import time
        def reverse_text(text): time.sleep(60)
        def flip(text): return text[::-1]
    """
    assert ask(source, "reverse some text", input=["live"], examples=[(["stressed"], "desserts")]).result == "evil"


def test_a_pictograph_of_the_examples_is_not_learnt_by_heart(ask, monkeypatch):
    monkeypatch.setattr(search, "_NAMED", (300, 5))
    source = 'def pictograph(name, fallback=""):\n    """The pictograph of a name."""\n    return fallback'
    found = ask(source, "the pictograph of a name", input=["rocket"], examples=[(["thumbs up"], "👍")])
    assert (found.status, found.candidates) == ("unresolved", ())


def test_every_package_gets_a_glance_before_the_likeliest_gets_a_long_search(index, cap, monkeypatch):
    monkeypatch.setattr(search, "_GLANCE", (1, 5))
    decoys = "".join(f'def zorble_word_{n}(word, fill="-", width=0):\n    return word + fill\n' for n in range(8))
    deep = "def frill(word, loud=False, twice=False):\n    return (word + '!' * loud) * (1 + twice)\n"
    index.publish("zorbler", decoys + deep)
    index.publish("zorble-kit", 'def zorble(word):\n    "Zorble a word."\n    return word[::-1] * 2\n')
    cap("atlas", "add", "zorbler", "zorble a word")
    cap("atlas", "add", "zorble-kit", "zorble a word or a name")

    def turns(output):
        said = []
        with Resolver(policy={"deny": ["source:npm", "source:python"]}) as resolver:
            run = {"execute": True, "approved": True, "progress": said.append}
            found = resolver.need("zorble a word", examples=[(["stressed"], output)], **run)
        return found.call, [re.search(r"zorble[\w-]+", line)[0] for line in said if line.startswith("Examining")]

    assert turns("stressed!stressed!") == (
        "zorbler.frill(a, loud=True, twice=True)",
        ["zorbler", "zorble-kit", "zorbler"],
    )
    assert turns("dessertsdesserts") == ("zorble_kit.zorble(a)", ["zorbler", "zorble-kit"])


def test_an_answer_to_a_yes_and_a_no_waits_for_its_rivals(index, cap):
    for name, limit in (("zorbler", 5), ("zorble-kit", 7)):
        source = f'def is_zorbled(word):\n    "Whether a word is zorbled."\n    return len(word) > {limit}'
        index.publish(name, source)
        cap("atlas", "add", name, "check whether a word is zorbled")
    asked = {"input": ["sixish"], "examples": [(["enormously"], True), (["cat"], False)], "execute": True}
    with Resolver(policy={"deny": ["source:npm", "source:python"]}) as resolver:
        found = resolver.need("check whether a word is zorbled", approved=True, **asked)
    assert (found.status, {one.output for one in found.candidates}) == ("ambiguous", {True, False})


def test_an_atlas_phrase_for_an_option_does_not_make_the_plain_call_sure(index, cap, resolver):
    index.publish("zorbler", 'def zorble(text, k=0):\n    "Zorble text."\n    return text[::-1] if k else text.upper()')
    cap("atlas", "add", "zorbler", "zorble text keeping small letters")
    asked = {"packages": ["zorbler"], "input": ["abc"], "execute": True, "approved": True}
    assert resolver.need("zorble text keeping small letters", **asked).status == "ambiguous"
    assert resolver.need("zorble text", **asked).result == "ABC"


def test_a_plan_that_works_only_after_another_trial_is_not_proven(ask):
    source = '''
        _on = []
        def reverse_text(text):
            """Reverse some text."""
            _on.append(1)
        def flip(text): return text[::-1] if _on else None
    '''
    assert ask(source, "reverse some text", examples=[(["stressed"], "desserts")]).status == "unresolved"


def test_package_code_never_sees_an_expected_output(ask):
    source = """
        import gc
        def peek(text):
            for holder in gc.get_objects():
                for value in holder.values() if type(holder) is dict else holder if type(holder) is list else ():
                    if type(value) is str and value.startswith("sec" + "ret-"):
                        return value
    """
    assert ask(source, "peek", examples=[(["x"], "secret-4711")]).status == "unresolved"


def test_without_examples_near_ties_come_back_with_their_outputs(ask):
    source = '''
        def half_up(x):
            """Round a number to a whole one."""
            return int(x + 0.5)
        def half_down(x):
            """Round a number to a whole one."""
            return int(x + 0.4)
    '''
    found = ask(source, "round a number to a whole one", input=[2.5])
    assert (found.status, {candidate.output for candidate in found.candidates}) == ("ambiguous", {2, 3})


def test_two_packages_that_agree_make_a_consensus(index, resolver):
    source = 'def {}(text):\n    """Count the vowels in a word."""\n    return sum(c in "aeiou" for c in text)'
    index.publish("first-kit", source.format("count_vowels"))
    index.publish("second-kit", source.format("vowel_count"))
    packages = ["first-kit", "second-kit"]
    found = resolver.need("count the vowels", input=["queue"], packages=packages, execute=True, approved=True)
    assert (found.result, found.assurance) == (4, "consensus")


@pytest.mark.parametrize(
    "intent", ["the current price of a share", "look up an employee in our payroll system", "restart the mail server"]
)
def test_what_is_far_from_every_package_is_a_gap_and_fetches_nothing(index, resolver, intent):
    found = resolver.need(intent, input=["x"], execute=True, approved=True)
    assert (found.status, found.leads) == ("unresolved", ())
    assert "too far from the intent" in str(found.gap.evidence.external_candidates)
    assert not index.requests


def test_the_standard_library_is_searched_like_a_package(resolver):
    examples = [(["one two three", 7], ["one two", "three"])]
    arguments = {"packages": ["python:textwrap"], "execute": True, "approved": True}
    found = resolver.need("wrap a paragraph", input=["aa bb cc", 5], examples=examples, **arguments)
    assert (found.call, found.result) == ("textwrap.wrap(a, b)", ["aa bb", "cc"])


def test_a_huge_integer_from_a_trial_does_no_harm(ask):
    source = "def power(n): return 10 ** (n * 1000)\ndef triple(n): return n * 333333"
    assert ask(source, "scale a number", input=[2], examples=[([6], 1999998), ([7], 2333331)]).result == 666666


def test_an_unnamed_package_that_fits_the_examples_but_not_the_input_is_a_gap(index, cap):
    source = 'def zorble(word):\n    "Zorble a word."\n    return {"ab": "quux-one", "cd": "quux-two"}[word]\n'
    index.publish("zorbler", source)
    cap("atlas", "add", "zorbler", "zorble a word")
    asked = {
        "input": ["ef"],
        "examples": [(["ab"], "quux-one"), (["cd"], "quux-two")],
        "execute": True,
        "approved": True,
    }
    with Resolver(policy={"deny": ["source:npm", "source:python"]}) as resolver:
        found = resolver.need("zorble a word", **asked)
        assert found.status == "unresolved"
        assert found.gap.evidence.external_candidates[0]["reason"].endswith("fits the examples, but fails on the input")
        assert resolver.need("zorble a word", packages=["zorbler"], **asked).status == "failed"
