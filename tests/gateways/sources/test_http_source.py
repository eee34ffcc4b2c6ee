"""The `http` source, against a server that the tests start."""

import gzip
import socket
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from dagcue.core.conditions.http import Body, Fetch
from dagcue.core.conditions.reads import Unreadable

JSON = {"Content-Type": "application/json"}
MIB = 1024 * 1024


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        status, headers, body = self.server.replies.get(self.path.partition("?")[0], (200, {}, b"ok"))
        if status == "drip":
            return self.drip(body)
        self.send_response(status, "token-in-reason")
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        return self.wfile.write(body)

    def drip(self, opening):
        self.wfile.write(opening)
        try:
            for _ in range(600):
                self.wfile.write(b"x")
                self.server.cut_off.wait(0.05)
        except OSError:
            self.server.cut_off.set()

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.replies, server.cut_off = [], {}, threading.Event()
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def fetch(server, source):
    return lambda path, **more: source("http", f"{server.url}/api", **more).read(Fetch("warehouse", path))


@pytest.mark.parametrize(
    ("headers", "body", "value"),
    [
        (JSON, '\ufeff{"状态": [1, NaN, 1e999]}\r\n'.encode(), {"状态": [1, None, None]}),
        ({}, b"42\n", 42),
        ({}, b"ready\r\n", "ready"),
        ({"Content-Type": "text/plain; charset=gbk"}, "完成".encode("gbk"), "完成"),
        ({"Content-Encoding": "gzip"}, gzip.compress(b"[1]", mtime=0), [1]),
        (JSON, b"", None),
        pytest.param({}, b"x" * MIB, "x" * MIB, id="largest"),
    ],
)
def test_a_body_is_json_or_else_text(server, fetch, headers, body, value):
    server.replies["/api/s"] = (200, headers, body)
    assert fetch("s") == Body(value)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((404, {}, b"secret"), "warehouse answered 404 Not Found for s"),
        ((503, {}, b""), "answered 503"),
        ((200, JSON, b'{"a":'), "broken"),
        ((200, JSON, b"[" * 100_000), "nested"),
        ((200, {"Content-Length": 9}, b"12"), "dropped the connection"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b"0" * 20 * MIB)), "more than 1 MiB"),
        ((302, {"Location": "s"}, b""), "more than 5 times"),
    ],
)
def test_a_bad_reply_is_unreadable_but_no_outage(server, fetch, reply, cause):
    server.replies["/api/s"] = reply
    answer = fetch("s")
    assert cause in answer.cause
    assert not answer.outage


def test_the_base_gives_its_path_query_login_and_headers(server, source):
    url = server.url.replace("//", "//me:p%40ss@") + "/api/?key=secret"
    server.replies["/api/old"] = (301, {"Location": "/api/new?key=secret"}, b"")
    api = source("http", url, headers={"X-Token": "abc\n"})
    for path in ("/a b/订?day=1&key=mine", "a%2Fb#c", "", "old"):
        assert api.read(Fetch("warehouse", path)) == Body("ok")
    assert [path for path, _ in server.requests] == [
        "/api/a%20b/%E8%AE%A2?day=1&key=secret",
        "/api/a%2Fb%23c?key=secret",
        "/api/?key=secret",
        "/api/old?key=secret",
        "/api/new?key=secret",
    ]
    sent = {(headers["X-Token"], headers["Authorization"]) for _, headers in server.requests}
    assert sent == {("abc", "Basic bWU6cEBzcw==")}


@pytest.mark.parametrize(
    "path", ["..", "a/../../x", "%2e%2e/x", "..%2Fx", "%252e%252e/x", "..;/x", "..\\x", "{url}/x"]
)
def test_a_path_that_leaves_the_base_is_never_requested(server, fetch, path):
    assert "outside its base" in fetch(path.format(url=server.url)).cause
    assert server.requests == []


def test_a_redirect_that_leaves_the_base_is_never_followed(server, fetch):
    with serving() as other:
        for location in (f"{other.url}/api/x", "/api-admin", "../x?token=secret", "/api/%2e%2e/x"):
            server.replies["/api/s"] = (307, {"Location": location}, b"")
            assert fetch("s") == Unreadable("warehouse redirected s to an address outside its base")
    assert ({path for path, _ in server.requests}, other.requests) == ({"/api/s"}, [])


@pytest.mark.parametrize(
    "opening", [b"HTTP/1.0 200 OK\r\n\r\n", b"HTTP/1.0 200 OK\r\nX: "], ids=["body", "head"]
)
def test_a_reply_that_drips_is_cut_off(server, fetch, opening):
    server.replies["/api/s"] = ("drip", {}, opening)
    assert fetch("s", timeout=0.5) == Unreadable("warehouse did not answer within 0.5s")
    assert server.cut_off.wait(20)


def test_a_closed_port_is_an_outage(server, source):
    assert source("http", server.url).probe() is None
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        api = source("http", f"http://127.0.0.1:{closed.getsockname()[1]}/?token=secret")
        refused = Unreadable("warehouse refused the connection", outage=True)
        assert [api.probe(), api.read(Fetch("warehouse", "s"))] == [refused, refused]


def test_a_private_certificate_needs_its_ca_file(tmp_path, source):
    authority, file = trustme.CA(), tmp_path / "ca.pem"
    authority.cert_pem.write_to_path(file)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with serving(tls) as server:
        assert "certificate that is not trusted" in source("http", server.url).probe().cause
        assert "ca_file" in source("http", server.url, ca_file=tmp_path / "absent").probe().cause
        assert source("http", server.url, ca_file=file).read(Fetch("warehouse", "s")) == Body("ok")
