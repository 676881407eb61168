"""The only server that npm talks to while it locks.

It is npm's registry and its proxy, on loopback. It answers from the user's registries through our own client and
refuses every other address, so npm of any version holds no credential and can fetch nothing that a package points at.
"""

import json
import secrets
import shutil
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import TemporaryFile
from typing import IO, Any, Self
from urllib.parse import quote, unquote

from capability.protocol import CapabilityError, limits
from capability_binders.npm._references import foreign_needs, is_name
from capability_binders.npm._registry import Registry, fields

_POLL_SECONDS = 0.01
_REFUSED = "refused:"  # a protocol that no npm knows, so that it reads no path and starts no git


class Gateway:
    """Use it in a `with` block. `failures` is what kept a registry from answering, `refused` what else was asked."""

    def __init__(self, registry: Registry) -> None:
        self.failures: list[CapabilityError] = []
        self.refused = False
        self._registry = registry
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"gateway": self}))
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self._root = f"/{secrets.token_hex(16)}/"  # other users of this machine can reach the port
        self.address = self.origin + self._root

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, target: str, body: IO[bytes]) -> int:
        """Write the reply to a GET, and return its status."""
        path = target.removeprefix(self.origin)
        name, _, file = unquote(path[len(self._root) :]).partition("/-/")
        if not secrets.compare_digest(path[: len(self._root)].encode(), self._root.encode()) or not is_name(name):
            self.refused = True
            return 403
        try:
            packument = self._registry.packument(name, whole=not file)
            if file:  # npm looks inside a release that bundles its dependencies or has a shrinkwrap
                manifest = packument.release(file.removesuffix(".tgz"))
                self._registry.download(name, manifest, body.write, limits.CLOSURE_BYTES)
            else:
                versions = fields(packument.data.get("versions"))
                releases = {version: self._release(name, version, fields(versions[version])) for version in versions}
                body.write(json.dumps(packument.data | {"versions": releases}, default=str).encode())
        except CapabilityError as error:
            if error.code != "NOT_FOUND":
                self.failures.append(error)
            return 404
        return 200

    def _release(self, name: str, version: str, manifest: dict[str, Any]) -> dict[str, Any]:
        dist = fields(manifest.get("dist")) | {"tarball": f"{self.address}{name}/-/{quote(version, safe='')}.tgz"}
        changed = manifest | {"dist": dist}
        for key, needed in foreign_needs(manifest):
            changed[key] = changed[key] | {needed: _REFUSED}
        return changed


class _Handler(BaseHTTPRequestHandler):
    gateway: Gateway

    def do_GET(self) -> None:
        with TemporaryFile() as body, suppress(ConnectionError):
            self.send_response(self.gateway.answer(self.path, body))
            self.send_header("Content-Length", str(body.tell()))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            body.seek(0)
            shutil.copyfileobj(body, self.wfile)

    def do_CONNECT(self) -> None:
        self.gateway.refused = True
        self.send_error(403)

    def log_message(self, *_: Any) -> None:
        pass
