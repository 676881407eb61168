"""Runs inside the sandbox: give a Python program's sockets a way to its hosts, and then run it.

Arguments: the file of trusted authorities, the program, and its own. ../tunnel.py has the frames, and decides.
Nothing here confines: the kernel refuses every real socket. Each TCP socket is one end of a pair, whose other end a
thread carries to the host.
"""

import _socket
import _thread
import contextlib
import errno
import itertools
import os
import runpy
import select
import socket
import struct
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MARK = b"\0\xffcap\xfe\1\0"
_WINDOW = 512 * 1024
_HEADER = struct.Struct(">cII")
_PAYLOAD_BYTES = 4096 - len(_MARK) - _HEADER.size  # a pipe keeps a write of this size whole
_REQUEST_BYTES = 512
_INTERNET = (socket.AF_INET, socket.AF_INET6)
_peers: dict[int, tuple[str, int] | None] = {}  # by the inode of each end that stands for a TCP socket
_requests, _requested = _socket.socketpair()  # a forked process can use it too


class _End:
    """The relay's end of one pair, or of the pipe that is the program's stdin."""

    def __init__(self, descriptor: int, *, reading: bool = True) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor, self.unwritten, self.room = descriptor, bytearray(), _WINDOW
        self.reading, self.ending, self.closing = reading, False, False
        self.unacknowledged = -1  # the answer to its request is no data


class _Relay:
    def __init__(self) -> None:
        self._frames, self._sink = os.dup(0), os.dup(2)
        stdin, feeding = os.pipe()
        os.dup2(stdin, 0)
        os.close(stdin)
        self._ends = {0: _End(feeding, reading=False)}
        self._heard, self._numbers = bytearray(), itertools.count(1)

    def run(self) -> None:
        try:
            while True:
                self._turn()
        finally:
            os._exit(1)

    def _turn(self) -> None:
        poller = select.poll()
        for source in (self._frames, _requested.fileno()):
            poller.register(source, select.POLLIN)
        for end in self._ends.values():
            if end.unwritten or end.room > 0:  # with no events it still tells of a hang-up
                listening = end.reading and end.room > 0
                poller.register(end.descriptor, select.POLLIN * listening | select.POLLOUT * bool(end.unwritten))
        ready = dict(poller.poll())
        for number, end in list(self._ends.items()):
            if events := ready.get(end.descriptor):
                self._serve(number, end, events)
        if self._frames in ready:
            self._hear()
        if _requested.fileno() in ready:
            request, handed, _, _ = _requested.recvmsg(_REQUEST_BYTES, _socket.CMSG_SPACE(4))
            self._ends[number := next(self._numbers)] = _End(int.from_bytes(handed[0][2][:4], sys.byteorder))
            self._say(request[:1], number, request[1:].rstrip(b"\0"))

    def _hear(self) -> None:
        self._heard += os.read(self._frames, 1 << 18) or os._exit(0)
        while len(self._heard) >= (size := _HEADER.size + int.from_bytes(self._heard[5:9])):
            kind, number, _ = _HEADER.unpack_from(self._heard)
            payload = self._heard[_HEADER.size : size]
            del self._heard[:size]
            if not (end := self._ends.get(number)):
                continue
            if kind == b"A":
                end.room += int.from_bytes(payload)
            elif kind != b"X":
                end.unwritten += payload + b"\n" * (kind in b"YN")
            end.ending |= kind == b"E"
            end.closing |= kind in b"NX" or (kind == b"I" and not payload)
            self._serve(number, end, 0)

    def _serve(self, number: int, end: _End, events: int) -> None:
        with contextlib.suppress(BlockingIOError):
            try:
                self._write(number, end)
            except ConnectionError:
                end.unwritten.clear()
        is_gone = bool(events & (select.POLLHUP | select.POLLERR))
        if end.reading and (is_gone or events & select.POLLIN):
            is_gone = is_gone & self._read(number, end)
        if is_gone or (end.closing and not end.unwritten):
            os.close(self._ends.pop(number).descriptor)
            self._say(b"X", number)

    def _write(self, number: int, end: _End) -> None:
        if end.unwritten:
            del end.unwritten[: (count := os.write(end.descriptor, end.unwritten))]
            end.unacknowledged += count
            if number and end.unacknowledged >= _WINDOW // 4:
                self._say(b"A", number, end.unacknowledged.to_bytes(4))
                end.unacknowledged = 0
        if end.ending and not end.unwritten:
            end.ending = False
            pair = _socket.socket(fileno=end.descriptor)
            with contextlib.suppress(OSError):
                pair.shutdown(socket.SHUT_WR)
            pair.detach()

    def _read(self, number: int, end: _End) -> bool:
        """Pass on what the program wrote, and say whether that was all."""
        if end.room <= 0:
            return False
        try:
            data = os.read(end.descriptor, min(end.room, 1 << 16))
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        end.room, end.reading = end.room - len(data), bool(data)
        for start in range(0, len(data) or 1, _PAYLOAD_BYTES):
            self._say(b"D" if data else b"E", number, data[start : start + _PAYLOAD_BYTES])
        return not data

    def _say(self, kind: bytes, number: int, payload: bytes = b"") -> None:
        os.write(self._sink, _MARK + _HEADER.pack(kind, number, len(payload)) + payload)


def _ask(kind: bytes, host: "Any", port: int, seconds: float | None) -> _socket.socket:
    """The program's end of a new pair, once the host has said yes."""
    name = bytes(host) if isinstance(host, bytes | bytearray) else host.encode("idna")
    ours, theirs = _socket.socketpair()
    try:
        request = (kind + name[:300] + b" %d" % port).ljust(_REQUEST_BYTES, b"\0")
        _requests.sendmsg([request], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", theirs.fileno()))])
        theirs.close()
        ours.settimeout(seconds or None)
        answer = b""
        while (byte := ours.recv(1)) != b"\n":
            answer += byte or os._exit(1)
        if answer:
            code, _, reason = answer.decode().partition(" ")
            raise OSError(getattr(errno, code), reason)
    except BaseException:
        ours.close()
        raise
    return ours


def _inode(end: "Any") -> int:
    return os.fstat(end.fileno()).st_ino


def _create(self: "Any", family: int = -1, type: int = -1, proto: int = -1, fileno: int | None = None) -> None:
    is_tcp = fileno is None and family in (-1, *_INTERNET) and (type == -1 or type & 0xF == socket.SOCK_STREAM)
    if is_tcp:
        ours, theirs = _socket.socketpair()
        theirs.close()
        family, fileno = socket.AF_INET if family == -1 else family, ours.detach()
    _plain_create(self, family, type, proto, fileno)
    if is_tcp and type > 0 and type & socket.SOCK_NONBLOCK:
        self.setblocking(False)
    if is_tcp:
        _peers[_inode(self)] = None


def _connect(self: "Any", address: "Any") -> None:
    """It waits for the host's answer even on a socket that does not block, which asyncio takes for quick success."""
    if _inode(self) not in _peers:
        return _socket.socket.connect(self, address)
    ours = _ask(b"O", address[0], address[1], self.gettimeout())
    ours.settimeout(self.gettimeout())
    del _peers[_inode(self)]
    os.dup2(ours.fileno(), self.fileno(), inheritable=False)
    ours.close()
    _peers[_inode(self)] = address[0], address[1]
    return None


def _connect_ex(self: "Any", address: "Any") -> int:
    try:
        _connect(self, address)
    except OSError as error:
        return error.errno or errno.EAGAIN
    return 0


def _peer(self: "Any") -> "Any":
    if (peer := _peers.get(_inode(self), "")) is None:
        raise OSError(errno.ENOTCONN, os.strerror(errno.ENOTCONN))
    return peer


def _own_name(self: "Any") -> "Any":
    return ("0.0.0.0", 0) if _inode(self) in _peers else ""


def _set_option(self: "Any", level: int, *option: "Any") -> None:
    if level == socket.SOL_SOCKET:
        _socket.socket.setsockopt(self, level, *option)


def _look_up(host: "Any", port: "Any", family: int = 0, type: int = 0, proto: int = 0, flags: int = 0) -> "list[Any]":
    """A granted name stands for its own address, which only the host knows."""
    if not host or flags & socket.AI_NUMERICHOST:
        return _plain_look_up(host, port, family, type, proto, flags)
    service = port.decode() if isinstance(port, bytes) else str(port or 0)
    number = {"http": 80, "https": 443}.get(service) or int(service)
    try:
        _ask(b"Q", host, number, None).close()
    except OSError as error:
        raise socket.gaierror(socket.EAI_NONAME, error.strerror) from None
    name = host.decode() if isinstance(host, bytes) else host
    return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (name, number))]


_plain_create, _plain_look_up = socket.socket.__init__, socket.getaddrinfo


def main() -> None:
    """Become the program that the arguments name."""
    os.environ.update(dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), sys.argv[1]))
    methods = {"__init__": _create, "connect": _connect, "connect_ex": _connect_ex}
    for name, method in (methods | {"getpeername": _peer, "getsockname": _own_name, "setsockopt": _set_option}).items():
        setattr(socket.socket, name, method)
    socket.getaddrinfo = _look_up
    _thread.start_new_thread(_Relay().run, ())
    del sys.argv[:2]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
