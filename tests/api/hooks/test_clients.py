"""Sends with the senders' own client libraries to a dagcue on a local port."""

import json
import uuid
from datetime import UTC, datetime

import pytest
import requests
from cloudevents.core.bindings.http import to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import nominal_time_run, output_statistics_output_dataset
from openlineage.client.transport.http import HttpConfig, HttpTransport
from standardwebhooks import Webhook

from tests.api.hooks.senders import NOW, OTHER_SECRET, SECRET
from tests.support.api import ADMIN_TOKEN
from tests.support.service import on_sqlite

pytestmark = on_sqlite


def lineage_client(url, secret=SECRET, **options):
    config = HttpConfig.from_dict({"url": url, "auth": {"type": "api_key", "apiKey": secret}, **options})
    return OpenLineageClient(transport=HttpTransport(config))


def run_event(state, run, outputs=()):
    job = Job("spark", "load_orders")
    return RunEvent(
        eventType=state, eventTime="2027-03-01T04:00:00Z", run=run, job=job, outputs=list(outputs)
    )


@pytest.mark.parametrize(("ending", "options"), [("/", {}), ("", {"compression": "gzip"})])
def test_the_openlineage_client_needs_only_a_url_and_a_key(hooked, url, ending, options):
    client, run = lineage_client(f"{url}/v1/hooks/lineage{ending}", **options), str(uuid.uuid4())
    nominal = nominal_time_run.NominalTimeRunFacet("2027-02-27T00:00:00+00:00", "2027-02-28T00:00:00+00:00")
    statistics = output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(rowCount=1500, size=9000)
    orders = OutputDataset(
        "postgres://db:5432", "shop.public.orders", outputFacets={"outputStatistics": statistics}
    )
    client.emit(run_event(RunState.START, Run(run, {"nominalTime": nominal})))
    for _ in range(2):
        client.emit(run_event(RunState.COMPLETE, Run(run), [orders]))
    client.close()
    _, done = hooked.events()
    assert (done["type"], done["partition"]) == ("lineage.COMPLETE", "2027-02-27")
    assert done["data"] == {
        "namespace": "postgres://db:5432",
        "name": "shop.public.orders",
        "row_count": 1500,
        "size": 9000,
        "nominal_time": "2027-02-27T00:00:00+00:00",
        "nominal_end_time": "2027-02-28T00:00:00+00:00",
        "job": "load_orders",
        "job_namespace": "spark",
        "run_id": run,
        "outcome": "success",
    }


def test_the_openlineage_client_hears_of_a_wrong_key(url):
    client = lineage_client(f"{url}/v1/hooks/lineage/", OTHER_SECRET)
    with pytest.raises(requests.HTTPError, match="401"):
        client.emit(run_event(RunState.START, Run(str(uuid.uuid4()))))


@pytest.mark.parametrize(
    ("path", "token", "prefix"), [("/v1/events", ADMIN_TOKEN, ""), ("/v1/hooks/shop", SECRET, "shop.")]
)
def test_a_cloud_event_is_the_same_event_in_binary_and_in_structured_mode(hooked, url, path, token, prefix):
    time = datetime(2027, 2, 28, 5, tzinfo=UTC)
    for name, media_type, data, stored in [
        ("été 100%", "application/json", {"rows": 3}, {"rows": 3}),
        ("text", "text/plain", "All done", "All done"),
        ("bytes", "application/octet-stream", b"\xff\0", {"base64": "/wA="}),
        ("none", "application/json", None, {}),
    ]:
        attributes = {
            "type": "loaded",
            "source": "/shop",
            "id": name,
            "time": time,
            "partition": "2027-02-27",
        }
        event = CloudEvent(attributes | {"datacontenttype": media_type}, data)
        for modes in ((to_binary_event, to_structured_event), (to_structured_event,)):
            event = CloudEvent(event.get_attributes() | {"source": f"/shop/{len(modes)}"}, data)
            replies = [
                requests.post(
                    url + path, each.body, headers=each.headers | {"Authorization": f"Bearer {token}"}
                ).json()
                for each in (mode(event) for mode in modes)
            ]
            assert [each["items"][0]["duplicate"] for each in replies] == [False, True][: len(modes)]
            last = hooked.events()[-1]
            assert last["id"] == f"/shop/{len(modes)}|{name.replace('%', '%25')}"
            assert (last["type"], last["partition"]) == (f"{prefix}loaded", "2027-02-27")
            assert (last["time"], last["data"]) == ("2027-02-28T05:00:00Z", stored)


def test_what_the_standard_webhooks_library_signs_is_taken(hooked, url):
    body = json.dumps({"type": "period.closed", "data": {"name": "février"}}, ensure_ascii=False)
    signature = Webhook(SECRET).sign("msg_1", NOW, body)
    headers = {
        "webhook-id": "msg_1",
        "webhook-timestamp": str(int(NOW.timestamp())),
        "webhook-signature": signature,
    }
    assert requests.post(f"{url}/v1/hooks/billing", body.encode(), headers=headers).status_code == 200
    assert [each["data"] for each in hooked.events()] == [{"name": "février"}]


def test_the_standard_webhooks_library_accepts_the_answer_to_its_challenge(hooked, url):
    reply = requests.post(
        f"{url}/v1/hooks/billing", b'{"type": "a"}', headers={"webhook-challenge": "cmFuZG9t"}
    )
    Webhook(SECRET).verify_endpoint_verification_response(
        "cmFuZG9t", reply.headers["webhook-challenge-response"]
    )
    assert (reply.status_code, hooked.events()) == (200, [])
