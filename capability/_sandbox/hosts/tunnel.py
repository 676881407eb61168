"""A guest's connections, carried on its standard streams, which are all that every back end has.

A frame is a kind (one byte), a connection's number (four), a length (four) and a payload. The guest's stdin is all
frames. Its own are written to stderr, each after MARK and in one write of at most 4096 bytes, between ordinary text.

    guest   O open `HOST PORT`    Q only ask whether `HOST PORT` is granted
    host    I bytes of stdin, or none at its end    Y yes    N no: a system error's name, a space, and the reason
    both    D data    E no more data    A this many bytes (four) were passed on    X the connection is over

Neither side sends more than WINDOW bytes ahead of the other's A. Nothing that the guest says is believed.
"""

import select
import socket
import ssl
import struct
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

from capability._model import limits
from capability._model.errors import CapabilityError
from capability._sandbox.hosts.dialing import Line, NoConnection, dial, granted_name
from capability._sandbox.piped import Piped
from capability._sandbox.process import Process
from capability._sandbox.reach import Reach

MARK = b"\0\xffcap\xfe\1\0"
WINDOW = 512 * limits.KIB
_HEADER = struct.Struct(">cII")
_FRAME_BYTES = 4096
_READ_BYTES = 64 * limits.KIB


class Tunnel(Piped):
    """A program's own streams, with the frames taken out."""

    def __init__(self, inner: Process, reach: Reach) -> None:
        self.reach = reach
        self.connections: dict[int, _Connection] = {}
        self._heard = bytearray()
        super().__init__(inner)

    def say(self, kind: bytes, number: int, payload: bytes = b"") -> None:
        """Send the guest a frame, from any thread."""
        self._enqueue(_HEADER.pack(kind, number, len(payload)) + payload)

    def refuse(self, number: int, refusal: NoConnection) -> None:
        """Tell the guest and its caller why there is no connection."""
        self.reach.troubled(str(refusal))
        self.say(b"N", number, f"{refusal.code} {refusal}".encode())

    def _pass_input(self, data: bytes) -> None:
        self.say(b"I", 0, data)

    def _pass_errors(self, data: bytes) -> None:
        heard = self._heard
        heard += data
        while (start := heard.find(MARK)) >= 0:
            super()._pass_errors(bytes(heard[:start]))
            del heard[:start]
            if len(heard) < (body := len(MARK) + _HEADER.size):
                return
            kind, number, size = _HEADER.unpack_from(heard, len(MARK))
            if len(heard) < (end := body + min(size, _FRAME_BYTES)):
                return
            self._act(kind, number, bytes(heard[body:end]))
            del heard[:end]
        begun = next((count for count in range(len(MARK) - 1, 0, -1) if heard.endswith(MARK[:count])), 0)
        super()._pass_errors(bytes(heard[: len(heard) - begun]))
        del heard[: len(heard) - begun]

    def _act(self, kind: bytes, number: int, payload: bytes) -> None:
        if connection := self.connections.get(number):
            connection.hear(kind, payload)
        elif kind in (b"O", b"Q"):
            try:
                self._open(kind, number, *_place(payload))
            except NoConnection as refusal:
                self.refuse(number, refusal)
        if self._backlog() > 2 * limits.HOST_CONNECTIONS * WINDOW:  # it asks on, and reads no answer
            raise CapabilityError("CRASHED", "The sandboxed program stopped reading its connections.")

    def _open(self, kind: bytes, number: int, name: str, port: int) -> None:
        granted_name(self.reach, name, port or None)
        if kind == b"Q":
            self.say(b"Y", number)
        elif len(self.connections) >= limits.HOST_CONNECTIONS:
            raise NoConnection("EMFILE", f"At most {limits.HOST_CONNECTIONS} connections may be open at once.")
        else:
            connection = self.connections[number] = _Connection(self, number)
            threading.Thread(target=connection.serve, args=(name, port), daemon=True).start()

    def _finish(self) -> None:
        for connection in list(self.connections.values()):
            connection.hear(b"X", b"")


def _place(payload: bytes) -> tuple[str, int]:
    name, _, port = payload.decode(errors="replace").rpartition(" ")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536):
        raise NoConnection("EINVAL", "A port is a number below 65536.")
    return name, int(port)


class _Connection:
    """One thread serves both directions, because a TLS connection to a proxy can't be shared by two."""

    def __init__(self, tunnel: Tunnel, number: int) -> None:
        self._tunnel, self._number = tunnel, number
        self._lock = threading.Lock()
        self._unsent = bytearray()
        self._room = WINDOW
        self._guest_done = False
        self._given_up_at: float | None = None
        self._bell, self._button = socket.socketpair()
        self._button.setblocking(False)

    def hear(self, kind: bytes, payload: bytes) -> None:
        with self._lock, suppress(OSError):
            if kind == b"D" and not self._guest_done and len(self._unsent) + len(payload) <= WINDOW:
                self._unsent += payload
            elif kind == b"A":
                self._room = min(self._room + int.from_bytes(payload), WINDOW)
            else:
                self._guest_done = True
                if kind != b"E":
                    self._given_up_at = self._given_up_at or time.monotonic()
            self._button.send(b".")

    def serve(self, name: str, port: int) -> None:
        tunnel, broke = self._tunnel, b""
        try:
            line = dial(tunnel.reach, name, port)
            tunnel.say(b"Y", self._number)
            with closing(line.socket):
                self._carry(line)
        except NoConnection as refusal:
            tunnel.refuse(self._number, refusal)
        except (OSError, ValueError) as error:
            if not self._given_up_at:
                tunnel.reach.troubled(f"The connection to {line.place} broke ({getattr(error, 'strerror', error)}).")
            broke = b"ECONNRESET"
        finally:
            del tunnel.connections[self._number]
            tunnel.say(b"X", self._number, broke)
            with self._lock:
                self._bell.close()
                self._button.close()

    def _carry(self, line: Line) -> None:
        """Until both sides have ended. What the guest sent before it left is still delivered, for a while."""
        remote, rewrite, sending, reading, writing = line.socket, _rewriting(line), b"", True, True
        remote.setblocking(False)
        remote.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while reading or writing:
            with self._lock:
                taken = b"" if sending else bytes(self._unsent[:_READ_BYTES])
                del self._unsent[: len(taken)]
                is_done, left_at = self._guest_done and not self._unsent, self._given_up_at
                room = min(self._room, _READ_BYTES) if reading and not left_at else 0
            if taken:
                self._tunnel.reach.contacted(line.place)
                self._tunnel.say(b"A", self._number, len(taken).to_bytes(4))
                sending = rewrite(taken)
            if left_at and ((is_done and not sending) or time.monotonic() > left_at + limits.HTTP_SECONDS):
                return
            if writing and is_done and not sending:
                writing = False
                with suppress(OSError):
                    socket.socket.shutdown(remote, socket.SHUT_WR)  # a TLS socket's own method stops decrypting
                continue
            is_busy = bool(taken)
            with suppress(BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                if room:
                    reading, is_busy = self._pass_on(remote.recv(room)), True
            with suppress(BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                if sending:
                    sending, is_busy = sending[remote.send(sending) :], True
            if not is_busy:
                self._wait(remote, select.POLLIN * bool(room) | select.POLLOUT * bool(sending))

    def _pass_on(self, data: bytes) -> bool:
        with self._lock:
            self._room -= len(data)
        self._tunnel.say(b"D" if data else b"E", self._number, data)
        return bool(data)

    def _wait(self, remote: socket.socket, events: int) -> None:
        poller = select.poll()
        poller.register(self._bell, select.POLLIN)
        if events:
            poller.register(remote, events)
        if self._bell.fileno() in dict(poller.poll(1000)):
            self._bell.recv(_READ_BYTES)


def _rewriting(line: Line) -> Callable[[bytes], bytes]:
    if line.login is None:
        return bytes
    from capability._sandbox.hosts.plain_requests import PlainRequest

    return PlainRequest(line.place, line.login).rewritten
