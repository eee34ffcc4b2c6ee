import json
from contextlib import suppress
from datetime import UTC, datetime
from functools import reduce

import pytest

from dagcue.core.errors import RequestError
from dagcue.core.expressions.evaluate import compile_expression
from dagcue.core.hooks.base import Delivery
from dagcue.core.hooks.registry import FORMATS
from dagcue.core.queues.dead_letters import to_dead_letter
from dagcue.core.queues.message import MAX_MESSAGE_BYTES, Message, broker_time, kafka_id
from dagcue.core.queues.parse import MessageFormat, parse_message

SENT = datetime(2027, 3, 1, 23, 59, tzinfo=UTC)
OBJECT = {"key": "orders/a+b.csv", "size": 7, "sequencer": "0A"}
RECORD = {"eventName": "ObjectCreated:Put", "s3": {"bucket": {"name": "landing"}, "object": OBJECT}}
DIRECT = {"Records": [RECORD]}
BRIDGED = {
    "id": "e1",
    "source": "aws.s3",
    "detail-type": "Object Created",
    "detail": {"bucket": {"name": "landing"}, "object": OBJECT, "reason": "PutObject"},
}
S3_TEST = {"Service": "Amazon S3", "Event": "s3:TestEvent", "Bucket": "landing"}
CLOUD = {"specversion": "1.0", "type": "made", "source": "/shop", "id": "100%25", "partition": "2027-03-01"}


def through_sns(inner, **fields):
    return {
        "Type": "Notification",
        "MessageId": "sns-1",
        "TopicArn": "arn:aws:sns:eu-west-1:1:t",
        "Message": inner if isinstance(inner, str) else json.dumps(inner),
        "Timestamp": "2027-03-01T10:00:00.000Z",
        "Signature": "hush-signature",
        "UnsubscribeURL": "https://sns.invalid/?hush",
        **fields,
    }


def message(body, headers=None):
    raw = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    return Message("m1", raw, headers or {}, SENT)


def events(body, format=None, headers=None, secrets=(), **expressions):
    compiled = {name: compile_expression(text) for name, text in expressions.items()}
    return parse_message(message(body, headers), MessageFormat("q", format, compiled, secrets))[0]


@pytest.mark.parametrize("body", [DIRECT, BRIDGED, through_sns(DIRECT), through_sns(BRIDGED)])
def test_an_upload_is_the_same_event_by_every_route(body):
    [event] = events(body, "s3")
    assert (event.type, event.id) == ("q.ObjectCreated:Put", "landing|orders/a b.csv||0A")
    assert (event.data["key"], event.data["outcome"]) == ("orders/a b.csv", "success")


@pytest.mark.parametrize("format", ["s3", "sns"])
@pytest.mark.parametrize("body", [S3_TEST, through_sns(S3_TEST)])
def test_s3s_test_message_makes_no_event(body, format):
    assert events(body, format) == []


def test_the_sns_format_takes_a_message_with_or_without_its_envelope():
    attributes = {"partition": {"Value": "2027-02-01"}, "api_key": {"Value": "hush"}}
    [wrapped] = events(through_sns({"rows": 1}, MessageAttributes=attributes), "sns")
    [raw] = events({"rows": 1}, "sns", {"partition": "2027-02-01", "api_key": "hush"})
    for event in (wrapped, raw):
        assert (event.type, event.partition, event.data["rows"]) == ("q.Notification", "2027-02-01", 1)
        assert "hush" not in repr(event)
    assert (wrapped.id, raw.id, raw.time) == ("sns-1", "m1", SENT)


def test_an_event_gets_the_messages_id_and_time_only_if_it_has_none():
    own = {"type": "a", "id": "mine", "time": "2027-01-01T00:00:00Z"}
    found = events([{"type": "a"}, {"type": "a"}, own])
    assert [(each.id, each.time.month) for each in found] == [("m1", 3), ("m1|1", 3), ("mine", 1)]
    [published] = events(through_sns({"type": "a"}))
    assert (published.id, published.time.hour) == ("sns-1", 10)


def test_an_event_alone_is_read_as_it_is_in_a_list():
    def outcome(body):
        try:
            return events(body)
        except RequestError:
            return None

    for name in ("type", "id", "partition", "time", "data", "other"):
        for value in (None, "", "a b", 7, True, "2027-03-01", "x" * 201, {"a": [1]}):
            event = {"type": "a", name: value}
            assert outcome(event) == outcome([event]), event


def test_a_cloud_event_is_the_same_in_binary_and_structured_mode():
    binary = {f"ce_{name}": value for name, value in CLOUD.items()} | {"Content-Type": "application/json"}
    structured = CLOUD | {"data": {"rows": 1}}
    [event] = events(structured)
    assert (event.type, event.partition, event.time) == ("q.made", "2027-03-01", SENT)
    for format in (None, "cloudevents"):
        assert events({"rows": 1}, format, binary) == [event]
        assert events(structured, format, {"content-type": "application/cloudevents+json"}) == [event]
    assert [(each.id, each.data) for each in events(None, None, binary)] == [(event.id, None)]


def test_a_tombstone_makes_no_event_in_any_format():
    assert [format for format in (None, *FORMATS) if events(None, format)] == []


def test_the_json_format_reads_headers_but_no_credential():
    headers = {"Kind": "posted", "Authorization": "hush"}
    body = b'\xef\xbb\xbf{"login": "the-brokers-password"}'
    expressions = {"type": "headers.kind", "id": "default(headers.authorization, null)"}
    [event] = events(body, "json", headers, ["the-brokers-password"], **expressions)
    assert (event.type, event.id, event.data) == ("q.posted", "m1", {"login": "***"})


BAD = {
    "empty": (b"", None, "not valid JSON"),
    "binary": (b"\x00\xff\xfe", None, "not UTF-8"),
    "nul": ({"type": "a", "data": "\0"}, None, "NUL"),
    "nul-key": ({"type": "a", "\0\ud800": 1}, None, "Unknown field"),
    "nested": (b'{"type": "a", "data": ' + b"[" * 40 + b"]" * 40 + b"}", None, "levels deep"),
    "very-nested": (b"[" * 100_000, "json", "nested too deeply"),
    "cut-short": (b'{"rows": ', "json", "not valid JSON"),
    "schema-registry": (b'\0\0\0\0\7{"rows": 1}', "json", "Avro and Protobuf"),
    "protobuf": (b"\x08\x01\x12\x02ok", "json", "Avro and Protobuf"),
    "not-text": (b"caf\xe9", "json", "not UTF-8"),
    "blank": (b" \r\n", "json", "It is empty"),
    "protobuf-as-sns": (b"\x08\x01\x12\x02ok", "sns", "Avro and Protobuf"),
    "blank-as-sns": (through_sns(" \r\n"), "sns", "It is empty"),
    "oversized": (b" " * (MAX_MESSAGE_BYTES + 1), None, "1 MiB"),
    "too-many": ([{}] * 1001, "json", "A message may hold 1,000"),
    "wrong-format": (DIRECT, None, 'format = "s3"'),
    "surrogate": (through_sns("\ud800"), "s3", "surrogate"),
}


@pytest.mark.parametrize(("body", "format", "cause"), BAD.values(), ids=BAD)
def test_a_bad_message_gives_a_reason_and_a_letter_that_can_be_stored(body, format, cause):
    with pytest.raises(RequestError, match=cause) as raised:
        events(body, format)
    letter = to_dead_letter(message(body), str(raised.value), ())
    assert b"\0" not in (letter.reason + letter.text).encode()
    assert (letter.replayable, letter.message.size < MAX_MESSAGE_BYTES) == (cause != "1 MiB", True)


@pytest.mark.parametrize("format", [None, *FORMATS])
def test_odd_messages_give_events_or_a_reason_in_every_format(format):
    for body in (b"null", b"1", b'"a"', b"[[]]", b"{}", b"[null]", b"\xff", b'{"TopicArn": 1}'):
        with suppress(RequestError):
            assert all(each.id and each.time for each in events(body, format))
        assert to_dead_letter(message(body), "why", ["a-long-secret"]).message.body == body


@pytest.mark.parametrize("format", [None, *FORMATS])
@pytest.mark.parametrize("body", [b"", b" \r\n", b"\x08\x01\x12\x02ok", b"\xff"])
def test_no_format_makes_an_event_of_an_empty_or_binary_message(format, body):
    if format == "s3" and not body.strip():
        assert events(body, format) == []
    else:
        with pytest.raises(RequestError):
            events(body, format)


def test_a_notification_from_cloud_storage_needs_no_body():
    [event] = events(b"", "pubsub", {"eventType": "OBJECT_FINALIZE", "bucketId": "b", "objectId": "a.csv"})
    assert (event.type, event.data["key"]) == ("q.OBJECT_FINALIZE", "a.csv")


def test_a_secret_is_hidden_where_it_is_written_as_a_number():
    body = {"whole": 12345678, "decimal": 12345678.25, "other": 123456789}
    [event] = events(body, "json", secrets=["12345678", "12345678.25"])
    assert event.data == {"whole": "***", "decimal": "***", "other": 123456789}


def test_a_dead_letter_keeps_no_credential_or_link():
    asking = through_sns(
        "pw the-password", Type="SubscriptionConfirmation", Token="hush", SubscribeURL="hush"
    )
    with pytest.raises(RequestError, match="opens no link"):
        events(asking, "s3")
    headers = {"X-Api-Key": "hush", "trace": "the-password"}
    letter = to_dead_letter(message(asking, headers), "'the-password' is wrong", ["the-password"])
    assert "hush" not in letter.text
    assert (json.loads(letter.text)["Message"], letter.reason) == ("pw ***", "'***' is wrong")
    assert letter.message.headers == {"trace": "***"}


def test_an_envelope_that_is_cut_short_or_inside_another_keeps_no_credential():
    envelope = through_sns("text")
    for body in (json.dumps(envelope)[:-2], json.dumps({"Records": [{"Sns": envelope}]})):
        kept = to_dead_letter(message(body.encode()), "why", ()).text
        assert ("hush" in kept, "sns-1" in kept) == (False, True)


def quoted_with_unicode_escapes(envelope):
    return json.dumps([json.dumps(envelope)]).replace('\\"', "\\u0022")


def quoted_six_times(envelope):
    return reduce(lambda inner, _: json.dumps([inner]), range(6), envelope)


EMBEDDINGS = {
    "nested": dict,
    "quoted": json.dumps,
    "unicode-escapes": quoted_with_unicode_escapes,
    "quoted-often": quoted_six_times,
    "in-a-sentence": lambda envelope: f"It failed on {json.dumps(envelope)}",
    "escaped-in-a-sentence": lambda envelope: f"It failed on {quoted_with_unicode_escapes(envelope)}",
}


@pytest.mark.parametrize("format", ["json", "sns"])
@pytest.mark.parametrize("deliver", [dict, through_sns], ids=["raw", "in-an-envelope"])
@pytest.mark.parametrize("embed", EMBEDDINGS.values(), ids=EMBEDDINGS)
def test_nothing_keeps_a_credential_of_an_envelope_inside_a_message(format, deliver, embed):
    body = deliver({"Records": [{"body": embed(through_sns("text", MessageId="inner"))}]})
    [event] = events(body, format)
    for kept in (str(event.data), to_dead_letter(message(body), "why", ()).text):
        assert ("hush" in kept, "inner" in kept) == (False, True)


def test_nothing_keeps_a_credential_of_an_envelope_in_an_attribute():
    inner = json.dumps(through_sns("text", MessageId="inner"))
    wrapped = message(through_sns("text", MessageAttributes={"original": {"Value": inner}}))
    for each in (wrapped, message(b"text", {"original": inner})):
        [event] = events(each.body, "sns", each.headers)
        letter = to_dead_letter(each, "why", ())
        for kept in (str(event.data), f"{letter.text} {letter.message.headers}"):
            assert ("hush" in kept, "inner" in kept) == (False, True)


def test_an_sns_hook_keeps_no_credential_of_an_envelope_that_is_forwarded():
    body = json.dumps(through_sns({"Records": [{"Sns": through_sns("text")}]})).encode()
    [event] = FORMATS["sns"].parse(Delivery({}, body)).events
    assert event.data["Records"] == [{"Sns": through_sns("text", Signature="***", UnsubscribeURL="***")}]


@pytest.mark.parametrize("deliver", [dict, through_sns], ids=["raw", "in-an-envelope"])
@pytest.mark.parametrize("beside", [{}, {"TopicArn": "replies"}, {"cause": through_sns("text")}])
def test_a_senders_own_field_with_such_a_name_is_kept(deliver, beside):
    body = deliver({"Token": "page-2", **beside})
    assert [events(body, format)[0].data["Token"] for format in ("json", "sns")] == ["page-2"] * 2
    replayed = to_dead_letter(message(body), "why", ()).message.body
    assert [events(each, "json", id="body.Token")[0].id for each in (body, replayed)] == ["page-2"] * 2


def test_the_json_format_takes_plain_text():
    [event] = events("载入\tdone\r\n".encode(), "json")
    assert event.data == "载入\tdone\r\n"


def test_a_write_as_moto_announces_it_through_eventbridge_is_a_success():
    [event] = events(BRIDGED | {"detail": BRIDGED["detail"] | {"reason": "ObjectCreated"}}, "s3")
    assert (event.type.partition(".")[2], event.data["outcome"]) == ("ObjectCreated:Put", "success")


def test_a_topic_that_is_made_again_does_not_repeat_ids():
    first = kafka_id("orders", 0, 7, 1000, b"a")
    assert first == kafka_id("orders", 0, 7, 1000, b"a")
    assert first.startswith("orders|0|7|")
    assert first not in (kafka_id("orders", 0, 7, 2000, b"a"), kafka_id("orders", 0, 7, 1000, b"b"))


def test_a_time_stamp_that_cannot_be_meant_is_no_time():
    assert broker_time(int(SENT.timestamp() * 1000)) == SENT
    assert {broker_time(each) for each in (-1, 0, int(SENT.timestamp()), 2**63 - 1)} == {None}
