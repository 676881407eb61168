"""Whether a project is fit to install: what its files show, and then what its examples do in the sandbox."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from capability._model.errors import CapabilityError
from capability._model.resolution import Resolution
from capability._providers.native.exports import Export
from capability._session.session import Session
from capability._workflows.authoring import inspection
from capability._workflows.authoring.evaluation import CaseRunner, on_trial, own_cases, sealed
from capability._workflows.authoring.project import Project, read_project

_WARNING_WEIGHT = 0.35
_SHOWN = 3


class Check(NamedTuple):
    """One finding."""

    id: str
    status: Literal["pass", "warn", "fail"]
    message: str
    receipts: tuple[str, ...] = ()


def assess(session: Session, path: Path) -> dict[str, Any]:
    """`ok`, `score` and `checks`. Any failure halves the score, so that no stub looks nearly ready."""
    try:
        project = read_project(path)
    except CapabilityError as error:
        return {"ok": False, "score": 0, "checks": [_document(Check("declaration", "fail", error.message))]}
    has_tests = any(project.folder.glob("test*/**/test_*.py"))
    checks = [
        _document(Check("declaration", "pass", f"{project.name} {project.version} was read without importing it.")),
        _document(_unless(not has_tests and "It has no tests/test_*.py.", "tests", "It has tests.", "warn")),
    ]
    for export in project.exports:
        checks += [_document(check, export) for check in (*required_checks(project, export), *_advice(project, export))]
    checks += [_document(check, export) for export, check in example_checks(session, project)]
    statuses = [check["status"] for check in checks]
    share = 1 - (statuses.count("fail") + _WARNING_WEIGHT * statuses.count("warn")) / len(checks)
    ok = "fail" not in statuses
    return {"ok": ok, "score": round(share * (100 if ok else 50)), "checks": checks}


def required_checks(project: Project, export: Export) -> Iterator[Check]:
    """The checks that need no running, and that stop an install."""
    faults, excess = export.faults(), project.excess(export)
    yield _unless(
        faults and f"The manifest is unsound: {'; '.join(faults[:_SHOWN])}.", "manifest", "The manifest is sound."
    )
    declared = f"It declares {', '.join(export.manifest.effects or ()) or 'no effects'}."
    yield _unless(excess and f"{', '.join(excess)} is above the gap's effects ceiling.", "effects", declared)
    stub = inspection.is_stub(project.source(export), export)
    where = project.module_file(export.entry.module)
    yield _unless(
        stub and f"The function in {where} only raises NotImplementedError.", "implementation", f"It is in {where}."
    )


def example_checks(session: Session, project: Project) -> list[tuple[Export | None, Check]]:
    """Run every capability's examples with no grants, so that trying them has no effect outside the sandbox."""
    try:
        with on_trial(session, project) as runner:
            return [(export, _examples(runner, project, export)) for export in project.exports]
    except CapabilityError as error:
        return [(None, Check("examples", "fail", f"The examples could not be run. {error.message}"))]


def _examples(runner: CaseRunner, project: Project, export: Export) -> Check:
    has_effects = bool(export.manifest.effects)
    if not (cases := own_cases(project, export)):
        advice = 'Add [{"input": ..., "output": ...}] to the manifest as metadata.examples.'
        return Check("examples", "warn" if has_effects else "fail", f"No example shows that it works. {advice}")
    if isinstance(results := runner.run(sealed(export), cases), Resolution):
        return Check("examples", "fail", f"The policy wants the examples approved. {results.next}")
    receipts = tuple(result["receiptId"] for result in results if "receiptId" in result)
    failed = [result for result in results if not result["passed"]]
    wrong = [r for r in failed if not (has_effects and r["error"].get("details", {}).get("outside"))]
    if wrong:
        reasons = " ".join(f"[{result['name']}] {result['error']['message']}" for result in wrong[:_SHOWN])
        return Check("examples", "fail", f"{len(wrong)} of {len(cases)} examples fail. {reasons}", receipts)
    if failed:
        advice = "so they are unproven. `cap eval --approve` runs them with their effects."
        return Check(
            "examples", "warn", f"{len(failed)} of {len(cases)} examples reach outside the sandbox, {advice}", receipts
        )
    return Check("examples", "pass", f"{len(cases)} of {len(cases)} examples pass in the sandbox.", receipts)


def _advice(project: Project, export: Export) -> Iterator[Check]:
    manifest = export.manifest
    vague = len(manifest.description.split()) < 2
    yield _unless(
        vague and "Needs are matched against the description; write one.", "description", "It is described.", "warn"
    )
    absent = " or ".join(side for side in ("input", "output") if getattr(manifest, side) is None)
    yield _unless(absent and f"It has no {absent} schema.", "schemas", "It has both schemas.", "warn")
    untaken = ", ".join(inspection.untaken_fields(project.source(export), export))
    problem = untaken and f"The function has no parameter {untaken}, so a call by that name will fail."
    yield _unless(problem, "signature", "The function takes every input field.", "warn")
    promised = manifest.effects and manifest.behavior and manifest.behavior.reversible and not export.entry.rollback
    yield _unless(
        promised and "It claims to be reversible, but has no rollback hook.",
        "behavior",
        "No claim lacks its hook.",
        "warn",
    )


def _unless(problem: object, id: str, fine: str, severity: Literal["warn", "fail"] = "fail") -> Check:
    return Check(id, severity, str(problem)) if problem else Check(id, "pass", fine)


def _document(check: Check, export: Export | None = None) -> dict[str, Any]:
    document = {key: list(value) if key == "receipts" else value for key, value in check._asdict().items() if value}
    return document | ({"capability": export.manifest.id} if export else {})
