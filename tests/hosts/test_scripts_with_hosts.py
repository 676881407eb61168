"""A script reaches the servers that it was granted, and no other."""

import hashlib
import json
import os
import select
import socket
import socketserver
import threading
from importlib.metadata import version
from pathlib import Path
from textwrap import dedent

import pytest
from support.http import Response

from capability import Resolver


def script(text, hosts, *dependencies, comment="#"):
    lines = ["/// script", f"dependencies = {list(dependencies)}", "[tool.capability]", f"hosts = {hosts}", "///"]
    return "".join(f"{comment} {line}\n" for line in lines) + dedent(text)


def run(text, approved=True, **input):
    with Resolver() as resolver:
        return resolver.need("fetch it", script=text, input=input, execute=True, approved=approved)


FETCH = """
    from urllib.request import urlopen

    def run(url):
        return urlopen(url).read().decode()
    """

TRIES = """
    import _socket, hashlib, os, socket
    from urllib.request import urlopen

    def tried(action):
        try:
            return action()
        except OSError:
            return "refused"

    def run(site, secure, other):
        get = lambda url: tried(lambda: urlopen(url).read().decode())
        return {
            "site": get(site),
            "secure": get(secure),
            "echo": hashlib.sha256(urlopen(site + "/echo", bytes(range(256)) * 6000).read()).hexdigest(),
            "other": get(f"http://127.0.0.1:{other}"),
            "redirect": get(site + "/away"),
            "raw": tried(lambda: _socket.socket().connect(("127.0.0.1", other))),
            "udp": tried(lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", other))),
            "lookup": tried(lambda: socket.getaddrinfo("secret.test", 80)),
            "key": "PRIVATE" in open(os.environ["SSL_CERT_FILE"]).read(),
        }
    """

TRIES_IN_NODE = """
    import { createHash } from "node:crypto";
    import dgram from "node:dgram";
    import https from "node:https";
    import { text } from "node:stream/consumers";

    const get = (url) => fetch(url).then((reply) => reply.text(), () => "refused");

    export async function run({ site, secure, other }) {
      const body = Buffer.alloc(256 * 6000).map((_, at) => at);
      const echo = await (await fetch(`${site}/echo`, { method: "POST", body })).arrayBuffer();
      const [sealed, again] = [await get(secure), await text(await new Promise((done) => https.get(secure, done)))];
      const udp = dgram.createSocket("udp4");
      const { TCP, TCPConnectWrap } = process.binding("tcp_wrap");
      return {
        site: await get(site),
        secure: sealed === again && sealed,
        echo: createHash("sha256").update(Buffer.from(echo)).digest("hex"),
        other: await get(`http://127.0.0.1:${other}`),
        redirect: await get(`${site}/away`),
        raw: new TCP(0).connect(new TCPConnectWrap(), "127.0.0.1", other) && "refused",
        udp: await new Promise((done) => udp.on("error", () => done("refused")).bind(0, "127.0.0.1", done)),
        lookup: await get("http://secret.test"),
        key: false,
      };
    }
    """


@pytest.mark.parametrize(("text", "comment"), [(TRIES, "#"), (TRIES_IN_NODE, "//")], ids=["python", "node"])
def test_a_script_reaches_one_server_and_not_a_second(backend, names, site, secure, other, text, comment):
    site.routes["/away"] = Response(status=302, headers={"location": f"http://api.test:{other.port}/"})
    site.routes["/echo"] = lambda request: Response(request.body)
    places = sorted(f"api.test:{server.port}" for server in (site, secure))
    hosts = [*places, f"127.0.0.1:{site.port}", f"127.0.0.1:{secure.port}"]
    urls = {"site": f"http://api.test:{site.port}", "secure": f"https://api.test:{secure.port}"}
    done = run(script(text, hosts, comment=comment), **urls, other=other.port)
    echo = hashlib.sha256(bytes(range(256)) * 6000).hexdigest()
    refused = dict.fromkeys(("other", "redirect", "raw", "udp", "lookup"), "refused")
    assert done.result == {"site": "first", "secure": "sealed", "echo": echo, "key": False, **refused}, done.error
    assert not other.requests
    assert set(names.asked) == {"api.test"}
    assert (done.receipt.isolation.hosts, done.receipt.isolation.contacted) == (tuple(hosts), tuple(places))
    assert any(f'Add "127.0.0.1:{other.port}" to hosts' in note for note in done.notes)


def test_the_usual_clients_work_unchanged(names, secure):
    text = """
        import httpx, requests

        async def run(url):
            async with httpx.AsyncClient() as client:
                return [requests.get(url).text, httpx.get(url).text, (await client.get(url)).text]
        """
    pinned = [f"{name}=={version(name)}" for name in ("httpx", "requests")]
    done = run(script(text, ["api.test", "127.0.0.1"], *pinned), url=f"https://api.test:{secure.port}")
    assert done.result == ["sealed"] * 3, done.error


@pytest.mark.parametrize("comment", ["#", "//"])
def test_a_certificate_for_another_name_is_refused(names, secure, comment):
    text = FETCH if comment == "#" else "export const run = async ({ url }) => (await fetch(url)).text();"
    done = run(script(text, ["shop.test", "127.0.0.1"], comment=comment), url=f"https://shop.test:{secure.port}")
    assert "certificate" in done.error.message
    assert not secure.requests


def test_the_error_names_the_grant_to_add(names):
    done = run(script(FETCH, ["api.test"]), url="https://other.test/")
    assert 'Add "other.test" to hosts in the script\'s header' in done.error.message
    assert (done.receipt.isolation.contacted, names.asked) == ((), [])


def test_a_granted_name_does_not_lead_to_a_private_address(names, site):
    done = run(script(FETCH, ["*.shop.test"]), url=f"http://a.shop.test:{site.port}")
    assert f'add "127.0.0.1:{site.port}" to hosts' in done.error.message
    assert not site.requests


def test_a_host_needs_approval(site):
    assert run(script(FETCH, ["127.0.0.1"]), approved=False, url=site.url).status == "approval_required"
    assert not site.requests


def test_the_next_script_does_not_inherit_a_host(site):
    with Resolver() as resolver:
        texts = (script(FETCH, ["127.0.0.1"]), script(FETCH, []))
        runs = [resolver.need("get", script=one, input=[site.url], execute=True, approved=True) for one in texts]
    assert [one.result for one in runs] == ["first", None]
    assert len(site.requests) == 1


class Proxy(socketserver.StreamRequestHandler):
    """A company's proxy, which knows every name as 127.0.0.1."""

    def handle(self):
        self.server.heads.append(head := b"".join(iter(self.rfile.readline, b"\r\n")).decode())
        if not head.startswith("CONNECT"):
            return self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nproxied")
        with socket.create_connection(("127.0.0.1", int(head.split()[1].partition(":")[2]))) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (ready := select.select([far, self.request], [], [])[0][0]).recv(65536):
                (self.request if ready is far else far).sendall(data)
        return None


def test_connections_go_through_the_companys_proxy(names, secure, monkeypatch):
    names.addresses["api.test"] = []
    text = """
        import os
        from urllib.request import urlopen

        def run(urls):
            return [*(urlopen(url).read().decode() for url in urls), "hunter2" in str(os.environ)]
        """
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.heads, proxy.daemon_threads = [], True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("ALL_PROXY", f"http://me:hunter2@127.0.0.1:{proxy.server_address[1]}")
        done = run(script(text, ["api.test"]), urls=[f"https://api.test:{secure.port}", "http://api.test/a?b"])
        proxy.shutdown()
    assert done.result == ["sealed", "proxied", False], done.error
    asked = [f"CONNECT api.test:{secure.port} HTTP/1.1", "GET http://api.test/a?b HTTP/1.1"]
    assert [head.splitlines()[0] for head in proxy.heads] == asked
    assert all("Proxy-Authorization: Basic bWU6aHVudGVyMg==" in head for head in proxy.heads)


def test_a_native_capability_reaches_only_the_hosts_in_its_manifest(cap, site, other):
    manifest = {"specVersion": "0.1", "id": "web/get", "version": "1.0.0", "name": "Get", "description": "Get a page."}
    manifest |= {"effects": ["network.connect"], "metadata": {"grants": {"hosts": [f"127.0.0.1:{site.port}"]}}}
    (folder := Path("web")).mkdir()
    (folder / "capability.json").write_text(json.dumps(manifest))
    (folder / "ability.py").write_text(dedent(FETCH))
    (folder / "pyproject.toml").write_text(
        '[project]\nname = "web"\nversion = "1.0.0"\n[tool.capability]\nspecVersion = "0.1"\n'
        '[tool.capability.exports."web/get"]\nmanifest = "capability.json"\nmodule = "ability"\n'
    )
    assert cap("install", "./web").code == 0
    with Resolver() as resolver:
        runs = [
            resolver.need("get", id="web/get", input=[one.url], execute=True, approved=True) for one in (site, other)
        ]
    assert [one.result for one in runs] == ["first", None]
    assert runs[0].receipt.isolation.contacted == (f"127.0.0.1:{site.port}",)
    assert "the grants of its manifest" in runs[1].error.message
    assert not other.requests
