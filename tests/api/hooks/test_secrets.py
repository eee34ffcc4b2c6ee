"""Authentication of senders, and keeping a hook's secret out of what is stored and logged."""

import gzip
import json
from datetime import timedelta

import pytest

from dagcue.config.limits import Limits
from dagcue.config.load import ConfigError
from dagcue.core.hooks.registry import FORMATS
from tests.api.hooks import senders
from tests.api.hooks.manual import hooks_of
from tests.api.hooks.senders import NOW, OTHER_SECRET, SAMPLES, SECRET, SIGNED, Sent
from tests.support.api import ADMIN_TOKEN
from tests.support.service import on_sqlite


def table(format, secret=SECRET, name="h", **more):
    lines = [
        f"{key} = {json.dumps(value)}" for key, value in {"format": format, "secret": secret, **more}.items()
    ]
    return "\n".join([f"[hooks.{name}]", *lines, ""])


@on_sqlite
def test_a_wrong_or_missing_secret_is_a_401_that_stores_nothing(hooked):
    for format, sent in SAMPLES.items():
        assert hooked.send(sent, OTHER_SECRET).status == 401, format
        hooked.api.clock.advance("1m")
        for api in (hooked.stranger, hooked.api.using(ADMIN_TOKEN)):
            assert api.send("POST", hooked.path(format), data=sent.raw, headers=sent.headers).status == 401, (
                format
            )
    assert hooked.events() == []


@on_sqlite
def test_a_signature_covers_the_very_bytes_and_no_token_stands_in_for_it(hooked):
    for format in SIGNED:
        sent, path = SAMPLES[format], hooked.path(format)
        assert (
            hooked.stranger.send("POST", path, data=sent.raw + b" ", headers=sent.authenticated()[0]).status
            == 401
        )
        assert (
            hooked.api.using(SECRET)
            .send("POST", path, data=sent.raw, headers=sent.headers, token=SECRET)
            .status
            == 401
        )
    assert hooked.events() == []


@on_sqlite
def test_a_gzipped_body_is_signed_as_it_was_sent(hooked):
    sent = senders.dbt()
    assert hooked.stored(sent.but(gzip.compress(sent.raw), content_encoding="gzip"))["id"] == "90210"


@on_sqlite
def test_both_secrets_work_during_a_rotation(hooked_with):
    hooked = hooked_with("".join(table(each, [OTHER_SECRET, SECRET], each) for each in FORMATS))
    for sent in SAMPLES.values():
        statuses = [hooked.send(sent, each).status for each in (SECRET, OTHER_SECRET, "whsec_dGhpcmQh")]
        assert statuses == [200, 200, 401], sent.format


@on_sqlite
def test_a_token_may_come_wherever_the_sender_can_put_it(hooked_with):
    hooked = hooked_with(table("json", "ab+cd/ef==\n"))
    for query, headers in [
        ("", {"Authorization": "bearer ab+cd/ef=="}),
        ("", {"Authorization": "ab+cd/ef=="}),
        ("?token=ab+cd/ef==", {}),
        ("/?access_token=ab%2Bcd%2Fef%3D%3D", {}),
        ("?token=ab+cd/ef==&api-version=2", {"Authorization": "Bearer a.google.jwt"}),
    ]:
        assert hooked.stranger.send("POST", f"/v1/hooks/h{query}", {}, headers=headers).status == 200, query
    for query in ("?token=", "?token=ab", "?token=%ff%00"):
        assert hooked.stranger.send("POST", f"/v1/hooks/h{query}", {}).status == 401, query


@on_sqlite
def test_a_standard_webhook_is_good_for_five_minutes(hooked):
    sent = senders.standard_webhook()
    statuses = [hooked.send(sent, now=NOW + timedelta(seconds=n)).status for n in (-310, -290, 290, 310)]
    assert statuses == [401, 200, 200, 401]
    assert "clock" in hooked.send(sent, now=NOW - timedelta(days=1)).json["detail"]


@on_sqlite
def test_one_of_several_signatures_is_enough_under_svixs_names_too(hooked):
    sent = senders.standard_webhook()
    headers = {name.replace("webhook-", "svix-"): value for name, value in sent.authenticated()[0].items()}
    headers["svix-signature"] = f"v1,b2xk v1a,é {headers['svix-signature']}"
    reply = hooked.stranger.send("POST", hooked.path(sent.format), data=sent.raw, headers=headers)
    assert reply.ok()["items"] == [{"id": "msg_1", "duplicate": False}]


@on_sqlite
def test_no_secret_or_signature_reaches_the_database(hooked, tmp_path):
    echo = {"token": SECRET, f"https://dagcue/?token={SECRET}": [SECRET]}
    hooked.duplicates(*SAMPLES.values(), senders.cloudevent(id=SECRET, data=echo))
    assert hooked.events()[-1]["data"] == {"token": "***", "https://dagcue/?token=***": ["***"]}
    written = b"".join(each.read_bytes() for each in tmp_path.glob("dagcue.db*")).decode("latin-1")
    signatures = [list(SAMPLES[each].authenticated()[0].values())[-1] for each in SIGNED]
    assert "90210" in written
    assert not any(
        each in written for each in (SECRET, *signatures, senders.sns().body["Signature"], "Unsubscribe")
    )


@on_sqlite
def test_rates_are_limited_and_wrong_secrets_lock_no_sender_out(hooked_with):
    hooked = hooked_with(table("json"), limits=Limits(requests_per_second=2, failed_sign_ins_per_minute=2))
    sent = Sent("json", {})
    assert [hooked.send(sent, OTHER_SECRET).status for _ in range(3)] == [401, 401, 429]
    replies = [hooked.send(sent) for _ in range(3)]
    assert [each.status for each in replies] == [200, 200, 429]
    assert replies[-1].headers["Retry-After"] == "1"


@on_sqlite
def test_an_unknown_name_is_a_404_that_lists_no_others(hooked):
    reply = hooked.send(senders.dbt(), path="/v1/hooks/dbtt")
    assert (reply.status, reply.json["detail"]) == (
        404,
        "There is no hook named 'dbtt'. An operator can add one in dagcue.toml.",
    )


@on_sqlite
def test_a_lineage_client_that_names_no_hook_is_known_by_its_secret(hooked_with):
    secrets = {"a": SECRET, "b": OTHER_SECRET, "c": "shared", "d": "shared"}
    hooked = hooked_with("".join(table("openlineage", secret, name) for name, secret in secrets.items()))
    statuses = [
        hooked.send(senders.openlineage(), each, path="/v1/hooks/api/v1/lineage").status
        for each in (OTHER_SECRET, "wrong", "shared")
    ]
    assert statuses == [200, 401, 409]
    assert [each["type"] for each in hooked.events()] == ["b.COMPLETE"]


@on_sqlite
def test_only_a_hook_makes_events_with_its_prefix(hooked):
    forged = {"type": "dbt.job.run.completed"}
    for body in (forged, [{"type": "fine"}, forged], senders.cloudevent(**forged).body):
        reply = hooked.api.send("POST", "/v1/events", body)
        assert (reply.status, "/v1/hooks/dbt" in reply.json["detail"]) == (403, True)
    assert hooked.events() == []
    assert not hooked.api.emit("dbt_core.built")["duplicate"]


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('[hooks.h]\nformat = "dbt"', 'hooks.h.secret: A hook needs one, as in secret = "${'),
        (table("dbt", " "), "hooks.h.secret: Is empty"),
        (table("dbt", []), "hooks.h.secret: Must be text"),
        (table("dbt", 12345), "hooks.h.secret: Must be text"),
        (table("dbt", ["hunter2"] * 3), "a list of two"),
        (table("dbt", "hunter2\nmore"), "one line"),
        (table("sns", "hunter2 é"), "ASCII with no space"),
        (table("standard-webhooks", [SECRET, "whsec_hunter2!"]), "whsec_ and then base64"),
        (table("standard-webhooks", "whsec_"), "whsec_ and then base64"),
        (table("minio"), "hooks.h.format: 'minio' is not one of: standard-webhooks, "),
        (table("dbt", id="body.id"), "hooks.h.id: Only a hook of format json"),
        (table("json", type="loaded"), "Write body.loaded for a field of the body, or \"'loaded'\""),
        (table("json", time="body.("), "hooks.h.time: "),
    ],
)
def test_a_hook_that_cannot_work_stops_start_up_with_one_line(tmp_path, toml, message):
    with pytest.raises(ConfigError) as raised:
        hooks_of(toml, tmp_path)
    assert message in str(raised.value)
    assert not any(each in str(raised.value) for each in ("\n", "hunter2", SECRET))


def test_settings_do_not_show_the_secret(tmp_path):
    assert SECRET not in repr(hooks_of(table("dbt"), tmp_path))
