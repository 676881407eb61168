"""Spans, as a collector receives them."""

import json
import os
import subprocess
import sys

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from support.http import Response, Server

PROGRAM = """
import json, sys
from capability import Resolver

with Resolver(providers={"providers": [json.loads(sys.argv[1])]}, acquire=False) as tools:
    how = {"id": "shop/find", "execute": True, "approved": True}
    done = tools.need("private intent", input={"name": "private-input"}, **how)
    assert done.ability.run({"name": "private-input"}).status == "failed"
    if sys.argv[2:]:
        script = "def run(text):\\n    return text.upper()"
        examples = [("private", "PRIVATE")]
        proven = tools.need("private intent", script=script, examples=examples, approved=True, execute=True)
        assert proven.binding, proven
print(done.receipt.receipt_id, any(name.startswith("opentelemetry") for name in sys.modules))
"""


def needs(tmp_path, *more, **variables):
    """Make a call that works and one that fails. Returns the first receipt's id, and whether the SDK was loaded."""
    operation = {"operationId": "find", "responses": {"200": {"description": "Found"}}}
    operation["parameters"] = [{"name": "name", "in": "query", "schema": {"type": "string"}}]
    file = tmp_path / "shop.json"
    described = {"openapi": "3.1.0", "info": {"title": "Shop", "version": "1"}, "paths": {"/": {"get": operation}}}
    file.write_text(json.dumps(described))
    env = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")} | variables
    with Server([Response("private-result"), Response("private-error", 400)]) as shop:
        entry = json.dumps({"type": "openapi", "id": "shop", "source": str(file), "baseUrl": shop.url})
        done = subprocess.run([sys.executable, "-c", PROGRAM, entry, *more], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_needs_trials_and_calls_are_spans_that_hold_no_values(tmp_path):
    with Server(Response()) as collector:
        receipt, _ = needs(tmp_path, "prove", OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, OTEL_SERVICE_NAME="ours")
    assert not any(b"private" in request.body.lower() for request in collector.requests)
    groups = [
        one for sent in collector.requests for one in ExportTraceServiceRequest.FromString(sent.body).resource_spans
    ]
    spans = [span for group in groups for scope in group.scope_spans for span in scope.spans]
    assert [span.name.removeprefix("capability.") for span in spans][:5] == ["call", "need", "call", "need", "trial"]
    assert attributes(groups[0].resource)["service.name"] == "ours"
    call, need, failed, _, trial = spans[:5]
    assert (call.parent_span_id, trial.parent_span_id) == (need.span_id, spans[-1].span_id)
    assert attributes(need) == {"capability.status": "executed", "capability.receipt.id": receipt}
    assert (attributes(call)["capability.tool"], attributes(call)["capability.receipt.id"]) == ("shop/find", receipt)
    assert (attributes(failed)["error.type"], failed.status.code) == (
        "EXECUTION_FAILED",
        failed.status.STATUS_CODE_ERROR,
    )


def test_with_no_collector_named_nothing_is_imported(tmp_path):
    assert needs(tmp_path)[1] == "False"


def attributes(holder):
    return {one.key: one.value.string_value for one in holder.attributes}
