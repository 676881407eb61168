"""The published formats, and the documents that 1.x wrote."""

import json
from pathlib import Path

import jsonschema_rs
import pytest

from capability import Resolver, protocol
from capability._model.exchange import json_schemas

ROOT = Path(__file__).parents[2]
OLD = Path(__file__).with_name("documents")


def published(kind):
    return jsonschema_rs.validator_for(json.loads((ROOT / "schemas" / f"{kind}.schema.json").read_text()))


def test_the_published_schemas_are_those_of_the_models():
    files = {path.name: json.loads(path.read_text()) for path in (ROOT / "schemas").glob("*.json")}
    assert files == json_schemas(), "Run scripts/generate-schemas."


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("gap", "gap"),
        ("receipt", "receipt"),
        ("manifest-openapi", "manifest"),
        ("capability.providers", "providers"),
    ],
)
def test_a_1x_document_loads(cap, name, kind):
    assert cap("validate", OLD / f"{name}.json").json == {"valid": True, "kind": kind, "issues": []}
    if kind != "providers":
        published(kind).validate(json.loads((OLD / f"{name}.json").read_text()))


def test_a_1x_gap_becomes_a_project(cap):
    assert cap("build-gap", OLD / "gap.json", "mail").json["capabilityId"] == "local/send-an-email"
    assert "def run(*args: Any, **fields: Any) -> Any:" in Path("mail/src/send_an_email/__init__.py").read_text()


def test_an_invalid_document_gets_every_issue_and_exit_1(cap):
    manifest = json.loads((OLD / "manifest-openapi.json").read_text()) | {"id": "Billing", "efects": []}
    Path("m.json").write_text(json.dumps(manifest))
    done = cap("validate", "m.json")
    assert done.code == 1
    assert done.json["issues"] == [
        "id is 'Billing': write it in lower case, like text/reverse",
        "efects is not a known key",
    ]


def test_what_is_written_fits_the_published_schemas():
    with Resolver(acquire=False) as resolver:
        done = resolver.need("slugify text", input={"text": "a"}, execute=True)
        gap = resolver.need("summon a flurble", examples=[(None, [1])]).gap
    published("receipt").validate(done.receipt.document())
    published("binding").validate(done.binding.document())
    published("manifest").validate(done.binding.contract.manifest())
    published("gap").validate(gap.document())


def test_the_protocol_promises_these_names_and_no_others():
    promised = """Artifact Authority Binding Candidate CapabilityError Contract Host Isolation Need OPAQUE Outcome
        PythonFunction Runner Source Unreachable
        Content Library Operation Parameter Prover PythonRunner Releases Schema Settings
        as_double checkpoint clip digest disk disk_error inert json_values limits report summary timestamp"""
    assert sorted(protocol.__all__) == sorted(promised.split())
    assert all(hasattr(protocol, name) for name in protocol.__all__)
