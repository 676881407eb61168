"""`cap need --each`: one JSON input a line in, one JSON result a line out."""

import select
import sys
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO

import click

from capability._cli.common import clear_progress, finish, resolve, wants_json
from capability._model import json_values, limits
from capability._model.effects import is_harmless
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.resolution import Resolution
from capability._model.selection import Chosen
from capability._model.text import inert
from capability._resolve.intake import with_input
from capability._run.batch import LULL
from capability._run.terms import Terms
from capability._session.session import Session

_FIRST_TRIES = 3  # a bad first item must not decide that nothing fits
_SAMPLE = 16
_OF_THE_ITEM = ("INVALID_INPUT", "FILE_ERROR", "TOO_DEEP", "TOO_LARGE")


def run_each(session: Session, need: Need, terms: Terms, file: BinaryIO, **how: Any) -> None:
    """Meet the need on the first good item, then run the others. Exits 1 if any item failed."""
    numbers: deque[int] = deque()
    lines = _inputs(file, numbers)
    sample = _sample(lines)
    start = _typical(session, need, sample)
    inputs = chain(sample[start:], lines)
    passed_over, first = _first(session, need, terms, inputs)
    if not first:
        return
    assert first.ability
    ability, consent = first.ability, first.receipt and first.receipt.approval
    if consent and consent.by == "terminal" and not consent.standing:
        clear_progress()
        click.confirm("Run it on every other line too?", abort=True)
        assert first.binding and first.assurance
        chosen = session.catalogue.restored(need, first.binding, first.assurance)
        ability = session.lifecycle.ability(need, replace(terms, approved=True), chosen)
    failed = 0
    with closing(ability.map(inputs, **how)) as rest:  # so that calls under way are recorded while the store is open
        for resolution in chain(ability.map(sample[:start] + passed_over), [first], rest):
            failed += resolution.status != "executed"
            _show(numbers.popleft(), resolution)
    click.get_current_context().exit(1 if failed else 0)


def _sample(inputs: Iterator[Any]) -> list[Any]:
    """The first items, as far as they can be had without waiting."""
    sample: list[Any] = []
    size = 0
    for input in inputs:
        if input is not LULL:
            sample.append(input)
            size += 0 if isinstance(input, CapabilityError) else len(json_values.dumps(input))
        if sample and (input is LULL or len(sample) == _SAMPLE or size > limits.INPUT_BYTES):
            break
    return sample


def _typical(session: Session, need: Need, sample: list[Any]) -> int:
    """The item on which to meet the need. A plan is fitted to its input, so an odd first line would shape the batch."""
    shapes = {at: _shape(input) for at, input in enumerate(sample) if not isinstance(input, CapabilityError)}
    counts = Counter(shapes.values())
    start = max(shapes, key=lambda at: counts[shapes[at]], default=0)
    if start == min(shapes, default=0) or need.packages:
        return start
    with suppress(CapabilityError):  # calls with effects must keep their order
        chosen = session.lifecycle.attend(with_input(need, sample[start], None), Terms(), session.lifecycle.select)
        if isinstance(chosen, Chosen) and is_harmless(chosen.binding):
            return start
    return 0


def _shape(input: Any) -> tuple[object, ...]:
    args, kwargs = json_values.arguments(input)
    return (*map(type, args), *((name, type(kwargs[name])) for name in sorted(kwargs)))


def _first(session: Session, need: Need, terms: Terms, inputs: Iterator[Any]) -> tuple[list[Any], Resolution | None]:
    passed_over: list[Any] = []
    refusals: list[Resolution | CapabilityError] = []
    for input in (input for input in inputs if input is not LULL):
        try:
            if isinstance(input, CapabilityError):
                raise input
            resolution = resolve(session, with_input(need, input, None), replace(terms, execute=True))
            if resolution.ability:
                return passed_over, resolution
            if resolution.status != "unresolved":
                finish(resolution)
            refusals.append(resolution)
        except CapabilityError as error:
            if error is not input and error.code not in _OF_THE_ITEM:
                raise
            refusals.append(error)
        passed_over.append(input)
        if sum(isinstance(refusal, Resolution) for refusal in refusals) == _FIRST_TRIES or len(refusals) == 100:
            break
    for refusal in sorted(refusals, key=lambda refusal: isinstance(refusal, CapabilityError)):
        if isinstance(refusal, CapabilityError):
            raise refusal
        finish(refusal)
    return [], None


def _inputs(file: BinaryIO, numbers: deque[int]) -> Iterator[Any]:
    """Each line's value, or the error that it gives. Notes the line's number in `numbers`."""
    number = 0
    while True:
        if not select.select([file], [], [], 0)[0]:
            yield LULL
        if not (line := file.readline(limits.INPUT_BYTES + 1)):
            return
        number += 1
        if number == 1 and b"\0" in line[:4]:
            raise CapabilityError("INVALID_TEXT", f"{file.name} is not UTF-8 text.", "Save it as UTF-8.")
        if line.removeprefix(b"\xef\xbb\xbf").strip():
            numbers.append(number)
            yield _value(file, line, number)


def _value(file: BinaryIO, line: bytes, number: int) -> Any:
    if len(line) > limits.INPUT_BYTES:
        while line and not line.endswith(b"\n"):
            line = file.readline(limits.MIB)
        return CapabilityError("TOO_LARGE", f"Line {number} is larger than {limits.INPUT_BYTES // limits.MIB} MiB.")
    try:
        return json_values.parse(line, f"Line {number}")
    except CapabilityError as error:
        return error


def _show(line: int, resolution: Resolution) -> None:
    document: dict[str, Any] = {"line": line, "status": resolution.status}
    document |= {"error": resolution.error.document()} if resolution.error else {"result": resolution.result}
    if resolution.notes:
        document["notes"] = list(resolution.notes)
    clear_progress()
    if wants_json():
        text = json_values.dumps(document | {"receipt": resolution.receipt and resolution.receipt.document()})
        click.echo((inert(text, as_json=True) if sys.stdout.isatty() else text).encode())
    elif resolution.error:
        code = click.style(resolution.error.code, fg="red")
        click.echo(f"{line:>6}  {code}: {inert(resolution.error.message, one_line=True)}")
    else:
        click.echo(f"{line:>6}  {inert(json_values.dumps(resolution.result), as_json=True)}")
        standing = resolution.binding.notices if resolution.binding and line > 1 else ()
        for note in (note for note in resolution.notes if note not in standing):
            click.secho(f"{'':>6}  {inert(note, one_line=True)}", dim=True)
