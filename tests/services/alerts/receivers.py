"""Real webhook and mail receivers on loopback, and the helpers that the tests of alerts share."""

import json
import socket
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

from dagcue.config.channels import ChannelSettings

SECRET = "whsec_c2lnbmluZy1rZXktb2YtdGhlLXRlc3Rz"
TOKEN = "token-in-the-address"
LOADED = [{"name": "loaded", "type": "event", "event": "orders.loaded"}]
ROWS = [{"name": "rows", "type": "row_count", "source": "warehouse", "table": "orders", "min": 10}]
TO_HOOK = [{"channels": ["hook"]}]
DAY = "2027-03-01"


def alerts(dagcue, rule="r", **query):
    """Returns the rule's stored alerts, oldest first."""
    return dagcue.get("/v1/alerts", rule=rule, limit=1000, **query)["items"][::-1]


def kinds(dagcue, rule="r"):
    return [each["kind"] for each in alerts(dagcue, rule)]


def run_id(dagcue, partition=None):
    return dagcue.decision(partition)["run"]["run_id"]


def finish(dagcue, airflow, state, partition=None):
    """Ends the decision's run in that state, and lets dagcue see it."""
    airflow.set_state("etl", run_id(dagcue.settle(), partition), state)
    return dagcue.jump("20s")


class Receiver:
    """An HTTP server that records POSTs.

    `answer(body)` chooses the status of each reply. Requests hang while the event `open` is clear.
    """

    def __init__(self):
        self.port, self.taken, self.tried = 0, [], 0
        self.answer = lambda body: 200
        self.open = threading.Event()
        self.open.set()
        self._server = None

    def __enter__(self):
        return self.up()

    def __exit__(self, *_):
        self.open.set()
        self.down()

    def up(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                raw = self.rfile.read(int(self.headers["Content-Length"]))
                receiver.tried += 1
                receiver.open.wait(60)
                if (status := receiver.answer(json.loads(raw))) == 200:
                    receiver.taken.append((raw, dict(self.headers)))
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self._server.handle_error = lambda *_: None
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def down(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def channel(self, name, **changes):
        return ChannelSettings(
            name, webhook=f"http://127.0.0.1:{self.port}/{TOKEN}", secret=SECRET, **changes
        )

    def chat(self, name, scheme="json", **changes):
        return ChannelSettings(name, url=f"{scheme}://127.0.0.1:{self.port}/{TOKEN}", **changes)

    @property
    def alerts(self):
        """The alerts that it has accepted. Reading this verifies their signatures."""
        return [Webhook(SECRET).verify(raw, headers) for raw, headers in self.taken]

    @property
    def kinds(self):
        return [each["kind"] for each in self.alerts]

    @property
    def posts(self):
        return [json.loads(raw) for raw, _ in self.taken]


class Mailbox:
    """An SMTP server that records the mail that it gets."""

    def __init__(self):
        self.mail = []
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._server = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=60)

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    async def handle_DATA(self, server, session, envelope):
        self.mail.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def channel(self, name, options="", **changes):
        addresses = "from=dagcue@example.com&to=oncall@example.com"
        return ChannelSettings(name, url=f"mailto://127.0.0.1:{self.port}?{addresses}{options}", **changes)

    def text(self, index, kind="plain"):
        return self.mail[index].get_body((kind,)).get_content()
