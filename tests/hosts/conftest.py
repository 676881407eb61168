"""Loopback servers, and a resolver of this process's own. Every name leads to loopback or nowhere."""

import datetime
import socket
import ssl
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.http import Response, Server


@pytest.fixture
def names(monkeypatch):
    """Resolves every name under .test to 127.0.0.1, or to what `addresses` has for it, and lists them in `asked`."""
    plain, resolver = socket.getaddrinfo, SimpleNamespace(asked=[], addresses={})

    def look_up(host, port, *args, **kwargs):
        if not str(host).endswith(".test"):
            return plain(host, port, *args, **kwargs)
        resolver.asked.append(host)
        if not (addresses := resolver.addresses.get(host, ["127.0.0.1"])):
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return [found for address in addresses for found in plain(address, port, *args, **kwargs)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return resolver


@pytest.fixture
def site():
    with Server(Response("first")) as server:
        yield server


@pytest.fixture
def other():
    with Server(Response("second")) as server:
        yield server


@pytest.fixture
def secure(tmp_path, monkeypatch):
    """An HTTPS server for api.test. The machine trusts its certificate, by a file that holds the key as well."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=api.test"), datetime.timedelta(days=1)
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    made = made.add_extension(x509.SubjectAlternativeName([x509.DNSName("api.test")]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (file := tmp_path / "site.pem").write_bytes(made.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(file))
    with Server(Response("sealed"), tls=context) as server:
        yield server
