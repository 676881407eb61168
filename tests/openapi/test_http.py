import datetime
import gzip
import ipaddress
import itertools
import ssl
import threading
import time
from email.utils import formatdate

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.http import Response, Server

from capability._model.errors import Cancelled, CapabilityError, Unreachable
from capability._system.http import Http
from capability._system.settings import Settings
from capability._system.watch import watching


def client(**environ):
    return Http(Settings.from_environment(environ))


def redirect(url, status=302):
    return Response(status=status, headers={"location": url})


def trickle(_):
    return Response(time.sleep(0.05) or b"x" for _ in itertools.count())


def test_a_compressed_reply_is_inflated_and_bounded_by_its_inflated_size():
    with Server(Response(gzip.compress(b"a" * 3_000_000), headers={"content-encoding": "gzip"})) as server:
        assert client().request("GET", server.url).body == b"a" * 3_000_000
        with pytest.raises(CapabilityError) as caught:
            client().request("GET", server.url, limit_bytes=100_000)
    assert caught.value.code == "TOO_LARGE"


def test_a_compressed_reply_that_is_cut_short_is_not_taken_for_whole():
    damaged = Response(gzip.compress(b"abc" * 999)[:-12], headers={"content-encoding": "gzip"})
    with Server(damaged) as server, pytest.raises(Unreachable, match="damaged"):
        client().request("GET", server.url)


def test_a_sink_gets_the_stored_bytes_and_never_an_error_page():
    stored, pieces = gzip.compress(b"tar"), []
    with Server([Response("busy", 503), Response(stored, headers={"content-encoding": "gzip"})]) as server:
        assert client().request("GET", server.url, sink=pieces.append).ok
    assert b"".join(pieces) == stored


def test_an_endless_error_body_is_cut():
    with Server(lambda _: Response(itertools.repeat(b"x" * 9999), 500)) as server:
        reply = client().request("GET", server.url)
    assert (reply.status, len(reply.body)) == (500, 65536)


def test_the_deadline_covers_a_reply_that_trickles():
    with Server(trickle) as server, pytest.raises(Unreachable) as caught:
        client().request("GET", server.url, seconds=0.4)
    assert caught.value.code == "TIMEOUT"


def test_a_wait_can_be_cancelled():
    cancel = threading.Event()
    with Server(lambda r: cancel.set() or trickle(r)) as server, watching(cancel=cancel), pytest.raises(Cancelled):
        client().request("GET", server.url)


def test_offline_sends_nothing():
    with Server() as server, pytest.raises(Unreachable) as caught:
        client(CAPABILITY_OFFLINE="1").request("GET", server.url)
    assert (caught.value.code, server.requests) == ("OFFLINE", [])


def test_credentials_stay_on_their_origin():
    with Server(Response("there")) as other, Server(redirect(other.url)) as server:
        server.routes["/a"] = redirect("/b")
        url = server.url.replace("//", "//me:p%40ss@") + "/a"
        assert client().request("GET", url, headers={"X-Key": "k", "Accept": "a/b"}).body == b"there"
    assert [(r.headers["authorization"], r.headers["x-key"]) for r in server.requests] == [
        ("Basic bWU6cEBzcw==", "k")
    ] * 2
    assert other.requests[0].headers.keys() == {"host", "accept", "accept-encoding", "user-agent"}


@pytest.mark.parametrize("options", [{"redirects": "origin"}, {"content": b"private"}])
def test_a_redirect_that_may_not_be_followed_is_returned(options):
    with Server() as other, Server(redirect(other.url, 307)) as server:
        assert client().request("POST", server.url, **options).status == 307
    assert other.requests == []


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
@pytest.mark.parametrize(
    ("status", "target", "then"),
    [
        (301, "/v2/orders", None),
        (302, "/next", "fetched"),
        (303, "/next", "fetched"),
        (307, "/login", None),
        (307, "/orders?again", None),
        (307, "/orders/", "sent"),
        (308, "/v2/orders", "sent"),
    ],
)
def test_a_write_follows_a_redirect_only_to_where_its_resource_moved(method, status, target, then):
    with Server([redirect(target, status), Response()]) as server:
        client().request(method, f"{server.url}/orders", content=b"x")
    expected = {None: [], "fetched": [("GET", b"")], "sent": [(method, b"x")]}[then]
    assert [(request.method, request.body) for request in server.requests[1:]] == expected


def test_a_redirect_loop_ends():
    with Server(redirect("/")) as server, pytest.raises(Unreachable, match="redirected more than"):
        client().request("GET", server.url)


@pytest.mark.parametrize(("method", "count"), [("GET", 3), ("PUT", 1), ("DELETE", 1), ("POST", 1), ("PATCH", 1)])
def test_only_reads_are_retried(method, count):
    with Server([Response(status=503), None, Response()]) as server:
        assert client().request(method, server.url).ok == (count == 3)
    assert len(server.requests) == count


def test_retry_after_is_waited_for():
    with Server([Response(status=429, headers={"retry-after": "1"}), Response()]) as server:
        start = time.monotonic()
        assert client().request("GET", server.url).ok
    assert time.monotonic() - start >= 1


@pytest.mark.parametrize("wait", ["3600", formatdate(time.time() + 86400, usegmt=True)], ids=["seconds", "date"])
def test_a_long_retry_after_is_not_cut_short(wait):
    with Server(Response(status=429, headers={"retry-after": wait})) as server:
        assert client().request("GET", server.url).status == 429
    assert len(server.requests) == 1


def test_errors_name_the_origin_and_no_credential():
    with Server(None) as server:
        for headers in ({}, {"x-key": "hunter2\n"}):
            with pytest.raises(CapabilityError) as caught:
                client().request("POST", server.url.replace("//", "//me:hunter2@") + "/?key=hunter2", headers=headers)
            assert server.url in caught.value.message
            assert "hunter2" not in caught.value.message


def test_the_environment_names_the_proxy_and_its_exceptions():
    with Server(Response("proxied")) as proxy, Server(Response("direct")) as server:
        http = client(HTTP_PROXY=proxy.url)
        assert http.request("GET", "http://service.invalid/a").body == b"proxied"
        assert http.request("GET", server.url).body == b"direct"
    assert [request.target for request in proxy.requests] == ["http://service.invalid/a"]


def test_a_private_authority_is_trusted_only_when_named(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    pem, file = serialization.Encoding.PEM, tmp_path / "server.pem"
    file.write_bytes(
        builder.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(file)
    with Server() as plain, Server(redirect(plain.url), tls=tls) as server:
        with pytest.raises(Unreachable, match="SSL_CERT_FILE"):
            client().request("GET", server.url)
        assert client(SSL_CERT_FILE=str(file)).request("GET", server.url).status == 302
    assert plain.requests == []
