import json
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.http import Response, Server

from capability import Resolver
from capability._model.errors import CapabilityError


class Api:
    """A document on disk, served by a recording server, behind a resolver."""

    def __init__(self, server, stack):
        self.server = server
        self._stack = stack

    def load(self, document, **entry):
        Path("api.json").write_text(json.dumps(document))
        return self.configure(**entry)

    def configure(self, **entry):
        providers = {"providers": [{"type": "openapi", "id": "api", "source": "api.json", **entry}]}
        self.resolver = self._stack.enter_context(Resolver(providers=providers, acquire=False))
        return self

    def document(self, path="/things", method="post", *, version="3.1.0", root=None, **operation):
        """A document with the one operation `run`."""
        head = {"openapi": version, "servers": [{"url": self.server.url}]}
        if version == "2.0":
            head = {"swagger": version, "schemes": ["http"], "host": f"127.0.0.1:{self.server.port}"}
        return head | {"paths": {path: {method: {"operationId": "run", **operation}}}} | (root or {})

    def define(self, *route, entry=None, **operation):
        return self.load(self.document(*route, **operation), **(entry or {}))

    def run(self, input=None, id="api/run"):
        return self.resolver.need("run", id=id, input={} if input is None else input, execute=True, approved=True)

    def considered(self):
        """How the provider answered a search."""
        return next(each for each in self.resolver.need("run").document()["considered"] if each["provider"] == "api")

    def sent(self, input=None, id="api/run"):
        """The one request that an input leads to."""
        self.server.requests.clear()
        resolution = self.run(input, id)
        assert resolution.status == "executed", resolution.document()
        [request] = self.server.requests
        return request

    def refused(self, input=None):
        """Why an input was not sent."""
        self.server.requests.clear()
        try:
            message = self.run(input).document()["error"]["message"]
        except CapabilityError as error:
            message = error.message
        assert self.server.requests == []
        return message


@pytest.fixture
def api():
    with ExitStack() as stack:
        yield Api(stack.enter_context(Server(Response({}))), stack)
