"""Calls on a Dask cluster. The binding travels as JSON; each worker verifies the bytes and uses its own sandbox."""

import atexit
import threading
from dataclasses import asdict
from functools import cache
from typing import Any

from capability._host import Host
from capability._model import json_values, limits
from capability._model.binding import Binding
from capability._model.errors import CapabilityError, Unreachable
from capability._model.need import Need
from capability._model.policy import Policy
from capability._model.ports import Outcome
from capability._model.receipt import Failure, Isolation
from capability._options import Options
from capability._providers.sources import Sources
from capability._run.batch_places import Permitted, call_each
from capability._run.calls import Call
from capability._run.gate import Admission, Gate
from capability._run.pool import Pool
from capability._run.terms import Terms
from capability._sandbox.region import Region, in_region
from capability._system.watch import checkpoint

_starting = threading.Lock()


class Cluster:
    """The scheduler hands a lost worker's chunk to another, which is safe because these calls are harmless."""

    def __init__(self, address: str, binding: Binding, share_process: bool, region: Region) -> None:
        try:
            from distributed import Client
        except ImportError:
            remedy = "Install Capability with its `cluster` extra."
            raise CapabilityError("INVALID_CONFIG", "A cluster needs Dask's `distributed` package.", remedy) from None
        dask: Any = Client
        try:
            self._client = dask(address, timeout=limits.CLUSTER_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=limits.CLUSTER_SECONDS)
        except (OSError, ValueError) as error:
            raise Unreachable("CLUSTER_UNREACHABLE", f"No worker answers through {address}: {error}") from None
        self.chunk = 256 if share_process else 32
        self.lanes = sum(self._client.nthreads().values())
        self._binding, self._share_process = json_values.dumps(binding.document()), share_process
        self._region = json_values.dumps(asdict(region))

    def submit(self, permitted: Permitted) -> "_Remote":
        """Start calls."""
        inputs = [json_values.inlined(input) for _, input in permitted]
        arguments = self._binding, self._share_process, self._region, json_values.dumps(inputs)
        return _Remote(self._client, self._client.submit(_on_worker, *arguments, pure=False), len(inputs))

    def abandon(self) -> None:
        """Nothing is waited for: a chunk that has not ended is cancelled."""

    def close(self) -> None:
        """Leave the cluster running."""
        self._client.close()


class _Remote:
    def __init__(self, client: Any, future: Any, count: int) -> None:
        self._client, self._future, self._count = client, future, count

    def done(self) -> bool:
        return bool(self._future.done())

    def cancel(self) -> bool:
        if self._future.done():
            return False
        self._future.cancel()
        return True

    def result(self) -> list[Call]:
        try:
            return [_read(call) for call in json_values.loads(self._awaited())]
        except Unreachable:
            raise
        except Exception as error:  # the chunk outlived Dask's retries, or the worker lacks this package
            lost = CapabilityError("CLUSTER_FAILED", f"The cluster gave no result: {type(error).__name__}: {error}")
            return [Call.unmade(lost)] * self._count

    def _awaited(self) -> Any:
        deserted = 0
        while deserted < limits.CLUSTER_SECONDS:
            try:
                return self._future.result(timeout=1)
            except TimeoutError:
                checkpoint()
                deserted = 0 if self._client.status == "running" and self._client.nthreads() else deserted + 1
        raise Unreachable("CLUSTER_UNREACHABLE", "The cluster has no workers left.", "Items up to here have receipts.")


def _on_worker(document: str, share_process: bool, region: str, given: str) -> str:
    from distributed import get_worker

    binding, inputs = Binding.model_validate(json_values.loads(document)), json_values.loads(given)
    with _starting:
        gate, sources, pool = _worker()
    try:
        permit = Admission(gate, Need(intent=binding.call), Terms(approved=True)).authorize(binding)
        with in_region(Region(**json_values.loads(region))):
            calls = call_each(pool, sources.of(binding), binding, share_process, [(permit, one) for one in inputs])
    except CapabilityError as error:
        calls = [Call.unmade(error)] * len(inputs)
    return json_values.dumps([_written(call, str(get_worker().address)) for call in calls])


@cache
def _worker() -> tuple[Gate, Sources, Pool]:
    """The caller's policy has been applied, and the caller writes the receipts."""
    options, pool = Options(providers={"providers": []}), Pool()
    sources = Sources(host := Host(options.settings), options)
    for started in (host, sources, pool):
        atexit.register(started.close)
    return Gate(host, options, Policy(allow=("*",)), sources), sources, pool


def _written(call: Call, host: str) -> dict[str, Any]:
    ending = call.ending
    if isinstance(ending, Failure):
        told: dict[str, Any] = {"error": ending.document()}
    else:
        told = {"value": ending.value, "notes": ending.notes, "stdout": ending.stdout}
    return {"isolation": call.isolation.replace(host=host).document(), "times": [call.started, call.ended], **told}


def _read(call: dict[str, Any]) -> Call:
    ending: Failure | Outcome
    if "error" in call:
        ending = Failure.model_validate(call["error"])
    else:
        ending = Outcome(call["value"], tuple(call["notes"]), stdout=call["stdout"])
    return Call(Isolation.model_validate(call["isolation"]), call["times"][0], call["times"][1], ending)
