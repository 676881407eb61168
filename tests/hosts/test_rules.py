"""What a grant covers. Nothing here connects."""

import pytest

from capability._model import hosts
from capability._model.policy import Policy
from capability._sandbox.hosts.plain_requests import PlainRequest


@pytest.mark.parametrize(
    ("grant", "name", "port", "covered"),
    [
        ("api.test", "API.test.", 8443, True),
        ("api.test", "x.api.test", 443, False),
        ("api.test:443", "api.test", 80, False),
        ("*.shop.test", "a.b.shop.test", 443, True),
        ("*.shop.test", "shop.test", 443, False),
        ("*.shop.test", "myshop.test", 443, False),
        ("*.0.0.1", "127.0.0.1", 80, False),
    ],
)
def test_a_grant_covers_its_own_names_and_ports(grant, name, port, covered):
    assert hosts.covers([hosts.grant(grant)], hosts.plain_name(name), port) is covered


@pytest.mark.parametrize(
    "name", ["a b.shop.test", "a\r\n.shop.test", "x/.shop.test", "a@b.shop.test", "\u212a.test", ""]
)
def test_what_is_no_name_is_never_matched(name):
    assert hosts.plain_name(name) is None


@pytest.mark.parametrize(
    ("rule", "grant", "meets"),
    [
        ("*.shop.test:22", "a.shop.test", True),
        ("*.shop.test:22", "*.eu.shop.test", True),
        ("*:22", "a.shop.test", True),
        ("a.shop.test:22", "*.shop.test", True),
        ("*.shop.test:22", "a.shop.test:443", False),
        ("*.shop.test:22", "a.other.test", False),
    ],
)
def test_a_restriction_on_a_port_meets_a_grant_of_every_port(rule, grant, meets):
    for restriction, verdict in (("deny", "deny"), ("require_approval", "ask")):
        policy = Policy(allow=("host:*",), **{restriction: (f"host:{rule}",)})
        assert policy.decide_host(grant).verdict == (verdict if meets else "allow")


PRIVATE = """0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.16.0.1 192.168.0.1 224.0.0.1 255.255.255.255
    :: ::1 fd00::1 fe80::1%eth0 fec0::1 ff02::1 ::ffff:10.1.2.3 ::10.1.2.3 64:ff9b::a01:203 2002:a01:203::"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_a_name_does_not_lead_to_a_private_address(address):
    assert not hosts.may_lead_to(["api.test", "10.1.2.3:80", "10.1.2.4"], address, 443)


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:2800::1", "64:ff9b::5db8:d70e", "10.1.2.3", "::1"])
def test_a_name_leads_to_a_public_or_granted_address(address):
    assert hosts.may_lead_to(["api.test", "10.1.2.3:443", "localhost"], address, 443)


def test_a_proxy_is_asked_only_for_the_granted_host():
    first = b"POST /a HTTP/1.1\r\nHost: other.test\r\nContent-Length: 2\r\n\r\nhi"
    second = b"GET http://other.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n"
    request = PlainRequest("api.test:80", "")
    sent = request.rewritten(first + second) + request.rewritten(second)
    assert sent.startswith(b"POST http://api.test/a HTTP/1.1\r\nHost: api.test\r\n")
    assert sent.endswith(b"hi")
    assert b"other.test" not in sent
    with pytest.raises(ValueError, match="only HTTP"):
        PlainRequest("api.test:80", "").rewritten(second)
