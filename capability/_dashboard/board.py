"""What the page shows and does, as JSON data. Foreign text leaves here inert and without secrets."""

import threading
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from capability._dashboard.audit import Audit
from capability._dashboard.providers import Checkup
from capability._model.errors import CapabilityError
from capability._model.receipt import Receipt
from capability._model.text import Secrets, clip, inert
from capability._options import Options
from capability._run.requests import describe
from capability._session import contexts as _contexts
from capability._session.contexts import environment
from capability._session.session import Session
from capability._session.sessions import Sessions, start_in
from capability._store import Store, context_registry
from capability._store.gaps import kept_gaps
from capability._workflows import browse, proven
from capability._workflows.receipts.chain import parsed, signed_digest

_BY = "dashboard"
_LINE_CHARS = 400
_RESULTS = 8


class Board:
    """Approvals, receipts, bindings and gaps are the whole home's; providers and search are one context's."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._home = options.settings.home
        self._first = _contexts.chosen(options)
        context_registry.read(self._home).get(self._first)
        self._store = Store(self._home)
        self._audit = Audit(self._home)
        self._lock = threading.RLock()
        self._secrets: dict[str, Secrets] = {}
        self._sessions = Sessions()
        self._checkups: dict[str, Checkup] = {}
        self._stored: tuple[object, dict[str, Any]] = None, {}

    def state(self, context: str | None, rows: int) -> dict[str, Any]:
        """All that the page shows but the approvals' text, with up to `rows` in each list. It waits for no provider."""
        contexts = context_registry.read(self._home).contexts
        name = context if context in contexts else self._first
        approvals = self._store.approvals
        with self._lock:
            if name not in self._checkups:
                self.check_providers(name)
            checkup = self._checkups[name].document()
        return {
            "context": name,
            "contexts": sorted(contexts),
            "pending": approvals.waiting(),
            "chain": self._lines(self._audit.state(), "message"),
            "providers": self._lines(checkup, "error")
            | {"rows": [self._provider(report) for report in checkup["rows"]]},
            **self._records(rows),
        }

    def approval(self, id: str) -> dict[str, Any]:
        """One request, whole: what would run, with which arguments and effects."""
        self._learn_secrets()
        approval = self._store.approvals.get(id)
        shown = approval.replace(intent=self._scrub(approval.intent), arguments=self._scrub(approval.arguments))
        return {
            "id": approval.id,
            "at": approval.created_at,
            "contained": all(subject.contained for subject in approval.subjects),
            "lines": [[label, self._scrub(text)] for label, text in describe(shown)],
        }

    def decide(self, id: str, *, approve: bool) -> dict[str, Any]:
        """Approve once, or deny. A page that is out of date overrules no decision."""
        approvals = self._store.approvals
        with self._store.transaction():
            if (state := approvals.get(id).state) != "pending":
                raise CapabilityError("APPROVAL_CLOSED", f"This request is already {state}.")
            decided = approvals.approve(id, by=_BY) if approve else approvals.deny(id, by=_BY)
        return {"id": id, "state": decided.state}

    def check_providers(self, context: str | None) -> dict[str, Any]:
        """Start asking a context's providers, unless that is under way."""
        name = self._known(context)
        with self._lock:
            if name not in self._checkups or not self._checkups[name].running:
                self._checkups[name] = Checkup(partial(self._session, name))
        return {"context": name}

    def search(self, context: str | None, query: str) -> dict[str, Any]:
        """The best tools, skills and packages in a context, and the sources that could not be asked."""
        name = self._known(context)
        page = browse.find(self._sessions.get(name, partial(self._session, name)), query, limit=_RESULTS)
        results = [{key: card[key] for key in ("id", "kind", "description")} for card in page["results"]]
        missed = [self.line(entry["provider"]) for entry in page["considered"] if entry["state"] != "searched"]
        return {"results": [self._lines(card, "id", "kind", "description") for card in results], "missed": missed}

    def line(self, text: str) -> str:
        """Foreign text as the page may show it."""
        return clip(inert(self._scrub(text), one_line=True), _LINE_CHARS)

    def close(self) -> None:
        """End every provider that was started."""
        with self._lock:
            for checkup in self._checkups.values():
                checkup.close()
        self._sessions.close()
        self._audit.close()
        self._store.close()

    def _known(self, context: str | None) -> str:
        context_registry.read(self._home).get(context or self._first)
        return context or self._first

    def _session(self, name: str) -> Session:
        session = start_in(self._options, self._first, name)
        self._secrets[f"session {name}"] = session.host.secrets
        return session

    def _learn_secrets(self) -> None:
        """Know every context's private values, since a record from one context may hold another's."""
        private = Secrets()
        for context in context_registry.read(self._home).contexts.values():
            with suppress(CapabilityError):  # its providers' panel says why
                for value in environment.read_private(Path(context.env_file)).values() if context.env_file else ():
                    private.add(value)
        self._secrets["files"] = private

    def _scrub(self, value: Any) -> Any:
        for secrets in list(self._secrets.values()):
            value = secrets.scrub(value)
        return value

    def _lines(self, document: dict[str, Any], *keys: str) -> dict[str, Any]:
        return document | {key: self.line(document[key]) for key in keys if document.get(key)}

    def _provider(self, report: dict[str, Any]) -> dict[str, Any]:
        row = {key: report.get(key) for key in ("id", "kind", "state", "tools", "detail")}
        return self._lines(row, "id", "detail") | {"skipped": len(report.get("skipped", ()))}

    def _records(self, rows: int) -> dict[str, Any]:
        """Read again only after a change to the store, or to what is known to be secret."""
        version = self._store.database.rows("PRAGMA data_version")[0][0], rows, len(self._secrets)
        seen, records = self._stored
        if version != seen:
            self._learn_secrets()
            records = {"receipts": self._receipts(rows), "bindings": self._bindings(rows), "gaps": self._gaps(rows)}
            self._stored = version, records
        return records

    def _receipts(self, rows: int) -> dict[str, Any]:
        newest = [parsed(text) for text in islice(self._store.receipts.texts(newest_first=True), rows)]
        total = self._store.database.rows("SELECT count(*) FROM receipts")[0][0]
        return {"total": total, "rows": [self._receipt(document) for document in newest]}

    def _receipt(self, document: dict[str, Any]) -> dict[str, Any]:
        """A receipt without its input and output."""
        try:
            receipt = Receipt.model_validate(document)
        except ValueError:
            return {"id": "", "intent": "A damaged receipt", "signed": False, "lines": []}
        signed = False
        with suppress(CapabilityError):  # the audit reports a key that can't be used
            signed = bool(signed_digest(document, Ed25519PublicKey.from_public_bytes(self._store.receipts.key.public)))
        binding, isolation = receipt.binding, receipt.isolation
        lines = [
            ("receipt", receipt.receipt_id),
            ("error", receipt.error and f"{receipt.error.code}: {receipt.error.message}"),
            ("from", binding and binding.locator),
            ("sandbox", isolation and isolation.kind),
            ("effects", ", ".join(receipt.effects) or "none"),
            ("caller", receipt.caller),
            ("approved by", receipt.approval and receipt.approval.by),
            ("approver", receipt.approval and receipt.approval.approver),
            ("assurance", receipt.assurance),
            ("took", f"{receipt.duration_ms:,} ms"),
            ("input hash", receipt.input_hash),
            ("output hash", receipt.output_hash),
        ]
        return {
            "id": self.line(receipt.receipt_id),
            "sequence": receipt.sequence,
            "at": receipt.ended_at,
            "status": receipt.status,
            "purpose": receipt.purpose,
            "intent": self.line(receipt.intent or receipt.capability.id),
            "call": self.line(binding.call if binding else receipt.capability.id),
            "signed": signed,
            "lines": [[label, self.line(str(text))] for label, text in lines if text],
        }

    def _bindings(self, rows: int) -> dict[str, Any]:
        newest, shown = proven.by_binding(self._store), []
        for proof, *_ in islice(newest.values(), rows):
            if binding := self._store.bindings.get(proof.binding):
                row = {"id": binding.id, "intent": proof.intent, "call": binding.call, "locator": binding.locator}
                evidence = {"assurance": proof.assurance, "examples": len(proof.examples)}
                shown.append(self._lines(row, "intent", "call", "locator") | evidence)
        return {"total": len(newest), "rows": shown}

    def _gaps(self, rows: int) -> dict[str, Any]:
        gaps = kept_gaps(self._store)
        shown = [
            {"intent": self.line(gap["intent"]), "count": gap["count"], "at": gap["lastSeenAt"]} for gap in gaps[:rows]
        ]
        return {"total": len(gaps), "rows": shown}
