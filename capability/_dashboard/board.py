"""The page's API: what each address answers, as JSON data."""

import time
from collections.abc import Mapping
from typing import Any

from capability._dashboard import gaps
from capability._dashboard.audit import Audit
from capability._dashboard.decisions import Decisions
from capability._dashboard.runs import Runs
from capability._dashboard.screen import Screen
from capability._dashboard.tools import Tools
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.text import timestamp
from capability._options import Options
from capability._store import Store
from capability._workflows import proven
from capability._workflows.receipts import selection
from capability._workflows.receipts.selection import Filter

_FEW, _MANY = 6, 100  # rows in a part of the overview, and in a list of its own
_WRONG = ("uncertain", "failed", "refused")
_RECENT_SECONDS = 86_400
_STALE_SECONDS = 10  # a run can stop, and a request can expire, with no change to the store


class Board:
    """Runs, requests and gaps are the whole home's; providers and tools are one context's."""

    def __init__(self, options: Options) -> None:
        home = options.settings.home
        self.screen = Screen(home)
        self._tools = Tools(options, self.screen)
        self._store = Store(home)
        self._audit = Audit(home)
        self._runs, self._decisions = Runs(self._store), Decisions(self._store, self.screen)
        self._acts = 0  # SQLite tells a connection only of the changes that others make
        self._stopped: tuple[str, list[dict[str, Any]]] = "", []

    def read(self, path: str, query: Mapping[str, str]) -> Any:
        """The answer to a GET."""
        return self.screen.shown(self._read(path.split("/"), query))

    def act(self, path: str, query: Mapping[str, str], body: bytes = b"") -> Any:
        """The answer to a POST."""
        done = self._act(path.split("/"), query, body)
        self._acts += 1
        return self.screen.shown(done)

    def close(self) -> None:
        """End every provider that was started."""
        self._tools.close()
        self._audit.close()
        self._store.close()

    def _read(self, path: list[str], query: Mapping[str, str]) -> dict[str, Any]:
        context, words = query.get("context"), query.get("q", "")
        match path:
            case ["pulse"]:
                return self._pulse(context)
            case ["overview"]:
                return self._overview()
            case ["runs"]:
                return self._runs.listed(query)
            case ["runs", id]:
                return self._runs.one(id, query)
            case ["approvals"]:
                decided = self._decisions.in_force(_MANY)
                return {"waiting": self._decisions.waiting(_MANY), "decided": decided}
            case ["approvals", id]:
                return self._decisions.request(id)
            case ["stopped", id]:
                return self._decisions.journal(id)
            case ["tools"]:
                remembered = [] if words.strip() else proven.listed(self._store)
                return self._tools.search(context, words, query.get("cursor")) | {"remembered": remembered}
            case ["tool"]:
                return self._tools.guide(context, query.get("id", ""))
            case ["gaps"]:
                return gaps.listed(self._store, _MANY)
            case ["gap"]:
                return gaps.explained(self._store, query.get("id", ""))
        raise CapabilityError("NOT_FOUND", "There is nothing at this address.")

    def _act(self, path: list[str], query: Mapping[str, str], body: bytes) -> dict[str, Any]:
        match path:
            case ["approvals", id, "approve" | "deny" | "revoke" as decision]:
                return self._decisions.decide(id, decision)
            case ["writes", id, "done" | "resend" as outcome]:
                return self._decisions.settle(id, done=outcome == "done", result=body)
            case ["stopped", id, "discard"]:
                return self._decisions.discard(id)
            case ["providers", "check"]:
                self._tools.checkup(query.get("context")).ask()
                return {}
        raise CapabilityError("NOT_FOUND", "There is nothing at this address.")

    def _pulse(self, context: str | None) -> dict[str, Any]:
        """What every view shows, cheap enough to ask for each second. A view is read again when `version` changes."""
        contexts = self._tools.contexts()
        name = self._tools.named(context if context in contexts else None)
        states = [[one["receiptId"], one["state"]] for one in selection.unfinished(self._store)]
        stored = self._store.database.rows("PRAGMA data_version")[0][0]
        version = digest([stored, self._acts, states, int(time.time() // _STALE_SECONDS)])
        if version != self._stopped[0]:
            self._stopped = version, self._decisions.stopped()
        return {
            "version": version,
            "context": name,
            "contexts": contexts,
            "waiting": len(self._store.approvals.waiting()),
            "stopped": self._stopped[1],
            "chain": self._audit.state(),
            "providers": self._tools.checkup(name).document(),
        }

    def _overview(self) -> dict[str, Any]:
        since = timestamp(time.time() - _RECENT_SECONDS)
        # A script may catch a refusal and succeed, so its refused calls are shown too.
        pages = [self._runs.page(Filter(status=one, since=since), _MANY // 2, steps=one == "refused") for one in _WRONG]
        wrong = [row for page in pages for row in page["rows"] if row["status"] in _WRONG]
        return {
            "waiting": self._decisions.waiting(_FEW),
            "runs": self._runs.page(Filter(), _FEW)["rows"],
            "wrong": sorted(wrong, key=lambda row: row["at"], reverse=True)[:_FEW],
            "gaps": [gap for gap in gaps.listed(self._store, _FEW // 2)["rows"] if not gap["met"]],
        }
