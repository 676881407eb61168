"""A binding as a callable."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import TYPE_CHECKING, Any

from capability._job import Chosen, Job
from capability._model import json_values, pages
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.resolution import Resolution
from capability._resolve.intake import with_input
from capability._system.watch import watching

if TYPE_CHECKING:
    from capability._resolve.lifecycle import Engine


class Ability:
    """Each call is authorized, run and receipted like the need that it came from, with no search."""

    def __init__(self, engine: "Engine", job: Job, chosen: Chosen) -> None:
        self._engine = engine
        self._chosen = chosen
        self._need = Need(intent=job.need.intent, effects=job.need.effects, has_input=True)
        self._approved = job.approved
        self._budget = job.budget

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Return the result. Raises CapabilityError, whose `details` hold the receipt or the approval to be given."""
        binding = self._chosen.binding
        if binding.plan or binding.contract.positional is not None:
            input: Any = {"args": args, **({"kwargs": kwargs} if kwargs else {})}
        elif len(args) + bool(kwargs) > 1:
            raise CapabilityError("INVALID_INPUT", f"{binding.call} takes named arguments, or one input value.")
        else:
            input = args[0] if args else kwargs
        resolution = self.run(input)
        if pages.is_first_page(resolution.receipt):
            remedy = "Ask for each page in turn, or use `run`, which gives the page with its notes."
            raise CapabilityError("INCOMPLETE", " ".join(resolution.notes), remedy, {"result": resolution.result})
        if resolution.status == "executed":
            return resolution.result
        document = resolution.document()
        details: dict[str, Any] = {key: document[key] for key in ("receipt", "approval") if key in document}
        if resolution.error:
            raise CapabilityError(resolution.error.code, resolution.error.message, details=details)
        code = "APPROVAL_REQUIRED" if resolution.approval else "PERMISSION_DENIED"
        raise CapabilityError(code, resolution.next or "", details=details)

    def run(self, input: Any, /) -> Resolution:
        """Call with an input as `need()` takes it, and return the whole resolution with its receipt."""
        return self._engine.carry_out(self._job(input), self._chosen)

    def map(
        self,
        inputs: Iterable[Any],
        /,
        *,
        workers: int | None = None,
        share_process: bool = False,
        cluster: str | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> Generator[Resolution]:
        """Run each input as `run` would, yielding in order. A bad item gives a `failed` resolution and stops nothing.

        Harmless calls run on all cores, or on the Dask scheduler at `cluster`; others run one at a time.
        `share_process` lets items run in one process, where they can see each other's state; receipts say so.
        """
        from capability._run.batch import Batch

        batch = Batch(self._engine, self._chosen, self._job)
        with closing(batch.run(inputs, workers=workers, share_process=share_process, cluster=cluster)) as resolutions:
            while True:
                with watching(progress):  # around each step, so that it doesn't cover the caller's own code
                    resolution = next(resolutions, None)
                if resolution is None:
                    return
                yield resolution

    def __repr__(self) -> str:
        return f"<Ability {self._chosen.binding.call}>"

    def _job(self, input: Any) -> Job:
        own = json_values.copied(input)  # a batch's generator may fill one object again and again
        need = with_input(self._need, own, self._engine.options.folders)
        return Job(need, execute=True, approved=self._approved, budget=self._budget)
