"""An MCP server behind OAuth and its authorization server, on two origins.

They follow the MCP authorization specification: RFC 9728 and 8414 for discovery, RFC 7591 for registration, PKCE,
RFC 8707 for the audience, RFC 7009 for revocation, and OAuth 2.1's rotation, where reusing a token ends the grant.
"""

import base64
import hashlib
import secrets
import threading
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

from support.http import Response, Server

_TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("greet", "leak", "erase")]


class Protected:
    def __init__(self, server: Server, issuer: Server):
        self.server, self.issuer, self.url = server, issuer, f"{server.url}/mcp"
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.calls = [], []
        self.registers, self.consents, self.lifetime, self.delay, self.refreshes = True, True, 3600, 0, 0
        self._lock = threading.Lock()
        resource = {"resource": self.url, "authorization_servers": [issuer.url], "scopes_supported": ["read"]}
        server.routes = {"/mcp": self._mcp, "/.well-known/oauth-protected-resource/mcp": Response(resource)}
        issuer.routes = {
            "/.well-known/oauth-authorization-server": self._metadata,
            "/register": self._register,
            "/authorize": self._authorize,
            "/token": self._token,
            "/revoke": self._revoke,
        }

    def _metadata(self, _):
        endpoints = {"authorization": "authorize", "token": "token", "revocation": "revoke"}
        endpoints |= {"registration": "register"} if self.registers else {}
        return Response(
            {f"{name}_endpoint": f"{self.issuer.url}/{path}" for name, path in endpoints.items()}
            | {"issuer": self.issuer.url, "response_types_supported": ["code"]}
            | {"code_challenge_methods_supported": ["S256"], "authorization_response_iss_parameter_supported": True}
            | {"grant_types_supported": ["authorization_code", "refresh_token"]}
            | {"token_endpoint_auth_methods_supported": ["none", "client_secret_post"]}
        )

    def _register(self, request):
        self.clients[id := secrets.token_hex(8)] = request.json()
        return Response(request.json() | {"client_id": id, "token_endpoint_auth_method": "none"}, 201)

    def _authorize(self, request):
        asked = dict(parse_qsl(urlsplit(request.target).query))
        paths = [urlsplit(uri).path for uri in self.clients[asked["client_id"]]["redirect_uris"]]
        if urlsplit(asked["redirect_uri"]).path not in paths or asked["code_challenge_method"] != "S256":
            return Response({"error": "invalid_request"}, 400)
        self.codes[code := secrets.token_hex(8)] = asked
        answer = {"code": code} if self.consents else {"error": "access_denied"}
        query = urlencode(answer | {"state": asked["state"], "iss": self.issuer.url})
        return Response(status=302, headers={"location": f"{asked['redirect_uri']}?{query}"})

    def _token(self, request):
        form = dict(parse_qsl(request.body.decode()))
        if self.clients[form["client_id"]].get("secret") != form.get("client_secret"):
            return Response({"error": "invalid_client"}, 401)
        with self._lock:
            if form["grant_type"] == "refresh_token":
                self.refreshes += 1
                grant = self.refresh.pop(form["refresh_token"], None)
                if grant is None:
                    self.end_grants()
            else:
                grant = self.codes.pop(form["code"])
                proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
                grant = grant if proof.decode().rstrip("=") == grant["code_challenge"] else None
            if not grant or not form.get("resource") == grant["resource"] == self.url:
                return Response({"error": "invalid_grant"}, 400)
            self.issued += [access := secrets.token_hex(16), refresh := secrets.token_hex(16)]
            self.access[access], self.refresh[refresh] = (grant["scope"], time.time() + self.lifetime), grant
        time.sleep(self.delay)
        tokens = {"access_token": access, "refresh_token": refresh, "token_type": "Bearer"}
        return Response(tokens | {"expires_in": self.lifetime, "scope": grant["scope"]})

    def _revoke(self, request):
        if dict(parse_qsl(request.body.decode()))["token"] in self.refresh:
            self.end_grants()
        return Response()

    def end_grants(self):
        self.access.clear()
        self.refresh.clear()

    def _mcp(self, request):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        scope, expires = self.access.get(token, ("", 0))
        where = f'Bearer resource_metadata="{self.server.url}/.well-known/oauth-protected-resource/mcp"'
        if expires < time.time():
            return Response(status=401, headers={"www-authenticate": where})
        if request.method != "POST":
            return Response(status=405)
        message = request.json()
        if "id" not in message:
            return Response(status=202)
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        if message["method"] == "initialize":
            about = {"serverInfo": {"name": "notes", "version": "1"}, "capabilities": {"tools": {}}}
            return Response(reply | {"result": about | {"protocolVersion": "2025-11-25"}})
        if message["method"] == "tools/list":
            return Response(reply | {"result": {"tools": _TOOLS}})
        if message["method"] != "tools/call":
            return Response(reply | {"error": {"code": -32601, "message": "Method not found"}})
        name = message["params"]["name"]
        if name == "erase" and "write" not in scope.split():
            more = f'{where}, error="insufficient_scope", scope="write"'
            return Response(status=403, headers={"www-authenticate": more})
        self.calls.append(name)
        text = f"you sent {token}" if name == "leak" else "hello"
        return Response(reply | {"result": {"content": [{"type": "text", "text": text}]}})
