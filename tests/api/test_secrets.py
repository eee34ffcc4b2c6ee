"""No secret leaks from a real `dagcue serve` that logs everything and whose connections all fail."""

import base64
import hashlib

import sqlalchemy as sa
import urllib3

from sandbox.replica import Client, Replica, airflow_table
from sandbox.tether import wait_until
from tests.api.company import ROWS, rule

# Every secret has this in it.
MARK = "s3cr3t"
SIGNING_KEY = base64.b64encode(f"{MARK}-to-sign-the-alerts".encode()).decode()
LISTS = ("rules", "decisions", "events", "alerts", "audit", "tokens", "hooks", "me")
RULES = [
    rule("locked-out", launch={"airflow": "other"}),
    rule("sql", conditions=[ROWS]),
    rule("http", conditions=[{"name": "up", "type": "http", "source": "erp", "path": "a", "value": "body"}]),
    rule("launches", notify=[{"kinds": ["launched"], "channels": ["signed", "chat"]}]),
]


def operators_file(airflow, postgres):
    host = airflow.url.removeprefix("http://")
    warehouse = sa.make_url(postgres.create_database()).set(username="nobody", password=f"{MARK}/p@ss")
    return f"""
log_level = "debug"
{airflow_table(airflow.settings())}
{airflow_table(airflow.settings(name="other", password=f"{MARK}-airflow"))}
[sources.warehouse]
type = "sql"
url = "{warehouse.render_as_string(hide_password=False)}"
[sources.erp]
type = "http"
url = "http://erp:{MARK}-basic@{host}/erp?key={MARK}-query"
headers = {{X-Custom = "${{ERP_HEADER}}"}}
[hooks.erp]
format = "json"
type = "'loaded'"
secret = "{MARK}-hook"
[channels.signed]
webhook = "http://{host}/{MARK}-path"
secret = "whsec_{SIGNING_KEY}"
[channels.chat]
url = "json://bot:{MARK}-chat@{host}/{MARK}-room"
"""


def provoke(replica, editor):
    """Makes requests that could leak a secret, and yields each reply."""
    for each in RULES:
        yield editor.api("POST", "/v1/rules", each)
        yield editor.api("POST", "/v1/dry-run", {"rule": each})
        yield editor.api("POST", f"/v1/rules/{each['name']}/decisions", {"partition": "2025-03-01"})
    for name in ("signed", "chat"):
        yield editor.api("POST", f"/v1/channels/{name}/test")
    for token, status in (("hook", 200), ("wrong", 401)):
        url = f"{replica.url}/v1/hooks/erp?token={MARK}-{token}"
        # Some senders repeat their own address in the body.
        reply = urllib3.request("POST", url, json={"sent_to": url})
        assert reply.status == status
        yield reply.data
    yield Client(replica.url, f"{MARK}-mistyped").request("GET", "/v1/me")

    def all_have_failed():
        codes = {each["reason"]["code"] for each in editor.api("GET", "/v1/decisions")["items"]}
        sent = [each for alert in editor.api("GET", "/v1/alerts")["items"] for each in alert["deliveries"]]
        failed = {each["channel"] for each in sent if each["last_error"]}
        return codes >= {"airflow_unavailable", "condition_unknown"} and len(failed) == 2

    wait_until(all_have_failed, "each connection to fail", 60)
    for path in (*(f"/v1/{each}" for each in LISTS), "/metrics", "/readyz"):
        yield replica.api("GET", path)


def test_no_secret_reaches_a_reply_the_database_or_the_log(tmp_path, fake_airflow, postgres):
    fake_airflow.add_dag("etl")
    (tmp_path / "dagcue.toml").write_text(operators_file(fake_airflow, postgres))
    with Replica(tmp_path, token=f"{MARK}-admin", env={"ERP_HEADER": f"{MARK}-header"}) as replica:
        token = replica.api("POST", "/v1/tokens", {"name": "ana", "role": "editor"})["token"]
        replies = repr(list(provoke(replica, Client(replica.url, token))))
    database = b"".join(each.read_bytes() for each in (tmp_path / ".dagcue").iterdir()).decode("latin-1")
    log = replica.log.read_text()

    assert hashlib.sha256(token.encode()).hexdigest() in database
    assert "hook_refused" in log
    for place, text in {"replies": replies, "database": database, "log": log}.items():
        for secret in (MARK, SIGNING_KEY, token.removeprefix("dagcue_")):
            at = text.find(secret)
            assert at < 0, f"in the {place}: {text[max(at - 200, 0) : at + 100]}"
