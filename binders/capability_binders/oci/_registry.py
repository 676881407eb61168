"""Reading manifests and configurations through the distribution API. No layer is fetched here."""

import hashlib
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from capability._artifacts import ArtifactCache
from capability._system import http
from capability.protocol import CapabilityError, Host, Unreachable, clip, limits
from capability_binders.oci._credentials import Login, login_if_readable
from capability_binders.oci._references import DIGEST, HUB, Reference

_HUB_API = "https://registry-1.docker.io"
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")
_DOCUMENT_BYTES = 4 * limits.MIB  # the size that the distribution specification asks registries to take
# A registry that is not offered an index answers with one platform's image of its own choosing.
_ACCEPT = ", ".join(
    f"application/vnd.{kind}+json"
    for kind in (
        "oci.image.index.v1",
        "docker.distribution.manifest.list.v2",
        "oci.image.manifest.v1",
        "docker.distribution.manifest.v2",
    )
)


class Registries:
    """Whatever is named by a digest is checked against it, and kept for use offline."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._http = http.Http(host.settings)
        self._cache = ArtifactCache(host.settings.cache)
        self._bases: dict[str, str] = {}
        self._passes: dict[str, str] = {}  # the Authorization header that last worked, by repository

    def digest_of(self, reference: Reference) -> str:
        """The hash of the manifest or index that a tag names now; offline, the one that it named last."""
        key = ["oci-tag", str(reference)]
        if reference.digest:
            return reference.digest
        known = self._cache.recall(key)
        if known and (self._host.settings.offline or self._still_names(reference, known)):
            return str(known)
        body = self._get(reference, f"manifests/{reference.tag}")
        digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
        self._cache.blob(digest, str(reference), lambda sink: sink(body)).close()
        self._cache.remember(key, digest)
        return digest

    def document(self, reference: Reference, kind: str, digest: Any) -> bytes:
        """One of a repository's `manifests` or `blobs`. Raises HASH_MISMATCH."""
        if not isinstance(digest, str) or not DIGEST.fullmatch(digest):
            raise CapabilityError("INVALID_IMAGE", f"{reference} refers to a part without a SHA-256 digest.")
        part = reference.at(digest)
        with self._cache.blob(digest, str(part), lambda sink: sink(self._get(part, f"{kind}/{digest}"))) as file:
            return file.read(_DOCUMENT_BYTES)

    def close(self) -> None:
        """Close the connections."""
        self._http.close()

    def _still_names(self, reference: Reference, digest: str) -> bool:
        # Docker Hub counts each GET of a manifest as a pull, and a HEAD as none.
        reply = self._ask("HEAD", reference, f"manifests/{reference.tag}")
        return reply.ok and reply.headers.get("docker-content-digest") == digest

    def _get(self, reference: Reference, path: str) -> bytes:
        if not (reply := self._ask("GET", reference, path)).ok:
            raise self._refusal(reference, reply)
        return reply.body

    def _ask(self, method: str, reference: Reference, path: str) -> http.Reply:
        registry = reference.registry or ""
        reply = self._send(method, reference, path)
        if reply.status == 400 and b"HTTPS" in reply.body and self._base(registry).startswith("http:"):
            self._bases[registry] = self._base(registry).replace("http:", "https:", 1)
            reply = self._send(method, reference, path)
        # A challenge from wherever a redirect led is not the registry's, and gets no login.
        if reply.status == 401 and http.origin(reply.url) == http.origin(self._base(registry)):
            self._passes[reference.name] = self._answer(reference, reply)
            reply = self._send(method, reference, path)
        return reply

    def _send(self, method: str, reference: Reference, path: str) -> http.Reply:
        url = f"{self._base(reference.registry or '')}/v2/{reference.repository}/{path}"
        headers = {"accept": _ACCEPT if path.startswith("manifests/") else "*/*"}
        if authorization := self._passes.get(reference.name):
            headers["authorization"] = authorization
        return self._http.request(method, url, headers=headers, limit_bytes=_DOCUMENT_BYTES)

    def _base(self, registry: str) -> str:
        environ = self._host.settings.environ
        if registry == HUB:
            base = environ.get("CAPABILITY_DOCKER_HUB_URL", "").strip().rstrip("/") or _HUB_API
        else:
            insecure = environ.get("CAPABILITY_INSECURE_REGISTRIES", "").lower().replace(",", " ").split()
            base = f"{'http' if _LOOPBACK.fullmatch(registry) or registry in insecure else 'https'}://{registry}"
        return self._bases.get(registry, base)

    def _owner(self, reference: Reference) -> str:
        """Whose login to use: a mirror of Docker Hub gets its own, never Docker Hub's."""
        base = self._base(reference.registry or "")
        return HUB if base == _HUB_API else http.origin(base).partition("://")[2]

    def _answer(self, reference: Reference, challenge: http.Reply) -> str:
        scheme, _, rest = challenge.headers.get("www-authenticate", "").strip().partition(" ")
        login, _ = login_if_readable(self._host, self._owner(reference))
        if scheme.lower() == "basic" and login:
            return login.header
        if scheme.lower() != "bearer":
            raise self._refusal(reference, challenge)
        pairs = re.findall(r'(\w+)\s*=\s*(?:"([^"]*)"|([^,\s]*))', rest)
        terms = {name.lower(): quoted or bare for name, quoted, bare in pairs}
        realm = terms.get("realm", "")
        if not realm.startswith(("https://", "http://" if challenge.url.startswith("http:") else "https://")):
            cause = f"{reference.registry} asks for a login at an address that is not HTTPS, so none was sent."
            raise CapabilityError("PERMISSION_DENIED", cause)
        http.check_step(challenge.url, http.origin(realm))
        asked = {"service": terms.get("service", ""), "scope": f"repository:{reference.repository}:pull"}
        reply = self._ask_for_token(realm, {name: value for name, value in asked.items() if value}, login)
        if not reply.ok:
            raise self._refusal(reference, reply)
        granted = reply.json()
        token = isinstance(granted, dict) and (granted.get("token") or granted.get("access_token"))
        if not isinstance(token, str):
            raise Unreachable("UNREACHABLE", f"{http.origin(realm)} answered without a token.")
        self._host.secrets.add(token)
        return f"Bearer {token}"

    def _ask_for_token(self, realm: str, asked: dict[str, str], login: Login | None) -> http.Reply:
        if login and login.token:
            form = asked | {"grant_type": "refresh_token", "refresh_token": login.token, "client_id": "capability"}
            headers = {"content-type": "application/x-www-form-urlencoded"}
            return self._http.request("POST", realm, headers=headers, content=urlencode(form).encode(), writes=False)
        url = f"{realm}{'&' if '?' in realm else '?'}{urlencode(asked)}"
        return self._http.request("GET", url, headers={"authorization": login.header} if login else {})

    def _refusal(self, reference: Reference, reply: http.Reply) -> CapabilityError:
        said = f"HTTP {reply.status}"
        with suppress(Unreachable, LookupError, TypeError):
            said += f": {clip(self._host.secrets.scrub(str(reply.json()['errors'][0]['message'])), 200)}"
        if reply.status in (401, 403):
            if unread := login_if_readable(self._host, self._owner(reference))[1]:
                return unread
            cause = f"{reference.registry} refused access to {reference} ({said}). It is private, or does not exist."
            return CapabilityError("PERMISSION_DENIED", cause, f"Run `docker login {self._owner(reference)}`.")
        if reply.status == 404:
            return CapabilityError("NOT_FOUND", f"There is no image {reference} ({said}).", "Check its name and tag.")
        code = "RATE_LIMITED" if reply.status == 429 else "UNREACHABLE"
        return Unreachable(code, f"{reference.registry} did not serve {reference} ({said}).", "Try again later.")
