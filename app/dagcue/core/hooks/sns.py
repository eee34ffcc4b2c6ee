"""Amazon SNS. To check its own signature, dagcue would have to fetch from an address in the payload."""

import re
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from dagcue.core.documents.read import storable
from dagcue.core.event import Incoming
from dagcue.core.hooks import s3
from dagcue.core.hooks.base import Delivery, Format, Memo, Reading
from dagcue.core.hooks.payloads import (
    content,
    mapping_at,
    parse_object,
    required_text,
    text_at,
    time_at,
    with_envelope,
)
from dagcue.core.hooks.sanitize import shortened
from dagcue.core.hooks.signatures import TOKEN

# The kind of memo, by topic, that holds a subscription's link.
CONFIRMATION = "confirmation"
# As long as SNS honours it.
_LINK_LASTS = timedelta(days=2)
# The region is spelled out because sns.s3.amazonaws.com and its like are a bucket, which anyone may own.
_LINK = re.compile(
    r"https://sns\.[a-z]{2}(-[a-z]+)+-[0-9]\.amazonaws\.com(\.cn)?"
    r"/\?Action=ConfirmSubscription&[A-Za-z0-9%&=:._~-]{1,2000}"
)


def _read(delivery: Delivery) -> Reading:
    headers = delivery.headers
    if headers.get("x-amz-sns-rawdelivery") == "true":
        envelope = {
            "MessageId": headers.get("x-amz-sns-message-id"),
            "TopicArn": headers.get("x-amz-sns-topic-arn"),
        }
        return _notification(delivery, envelope, delivery.body)
    envelope = parse_object(delivery.body)
    match required_text(envelope, "Type"):
        case "Notification":
            message = required_text(envelope, "Message")
            return _notification(delivery, envelope, storable({"Message": message})["Message"].encode())
        case "SubscriptionConfirmation":
            link = text_at(envelope, "SubscribeURL") or ""
            shown = {"url": link if _LINK.fullmatch(link) else None}
            return Reading(memo=Memo(CONFIRMATION, _topic(envelope), shown, _LINK_LASTS))
    return Reading()


def _topic(envelope: dict[str, Any]) -> str:
    return shortened(storable(text_at(envelope, "TopicArn") or ""), 400)


def _notification(delivery: Delivery, envelope: dict[str, Any], raw: bytes) -> Reading:
    topic, message = _topic(envelope), content(raw)
    # A topic that delivers has been confirmed.
    confirmed = Memo(CONFIRMATION, topic) if delivery.recall(CONFIRMATION, topic) else None
    objects = s3.events_of(message)
    return Reading(_plain(envelope, message) if objects is None else objects, memo=confirmed)


def _plain(envelope: dict[str, Any], message: Any) -> Iterable[Incoming]:
    given = mapping_at(envelope, "MessageAttributes")
    attributes = {name: text_at(each, "Value") for name, each in given.items()}
    topic, subject = text_at(envelope, "TopicArn"), text_at(envelope, "Subject")
    data = with_envelope(message, topic=topic, subject=subject, attributes=attributes)
    name, time = required_text(envelope, "MessageId"), time_at(envelope, "Timestamp")
    return [Incoming("Notification", name, attributes.get("partition"), time, data)]


FORMAT = Format(TOKEN, _read)
