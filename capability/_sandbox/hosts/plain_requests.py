"""Plain HTTP for the user's proxy. That would fetch any address, so a request is written anew for the granted one."""

import h11

_OWN_FIELDS = (b"host", b"proxy-authorization", b"proxy-connection", b"connection", b"upgrade")


class PlainRequest:
    """Rewrites the one request of a connection. Whatever a guest sends after it is dropped."""

    def __init__(self, place: str, login: str) -> None:
        self._host, self._login = place.removesuffix(":80").encode(), login
        self._reading, self._writing = h11.Connection(h11.SERVER), h11.Connection(h11.CLIENT)

    def rewritten(self, data: bytes) -> bytes:
        """What to send for a guest's next bytes. Raises ValueError if they are not such a request."""
        written = b""
        try:
            if self._reading.their_state in (h11.IDLE, h11.SEND_BODY):
                self._reading.receive_data(data)
            while self._reading.their_state in (h11.IDLE, h11.SEND_BODY):
                if not isinstance(event := self._reading.next_event(), h11.Event):
                    break
                written += self._writing.send(self._head(event) if isinstance(event, h11.Request) else event) or b""
        except h11.ProtocolError:
            raise ValueError("only HTTP goes through the proxy to port 80") from None
        return written

    def _head(self, request: h11.Request) -> h11.Request:
        dropped = set(_OWN_FIELDS)
        if b"transfer-encoding" in dict(request.headers):  # or the proxy might see another end to the body
            dropped.add(b"content-length")
        if not request.target.startswith(b"/") or request.method.upper() in (b"CONNECT", b"TRACE"):
            raise h11.RemoteProtocolError("not a request for this host")
        fields = [(b"Host", self._host), (b"Connection", b"close")]
        fields += [(b"Proxy-Authorization", self._login.encode())] * bool(self._login)
        fields += [(name, value) for name, value in request.headers.raw_items() if name.lower() not in dropped]
        return h11.Request(method=request.method, target=b"http://" + self._host + request.target, headers=fields)
