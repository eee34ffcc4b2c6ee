"""Parses Amazon SNS's deliveries.

The sender is authenticated by a token. To check SNS's own signature, dagcue would have to fetch a certificate
from a URL in the payload.
"""

import re
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from dagcue.core.documents.read import check_storable
from dagcue.core.event import Incoming
from dagcue.core.hooks import eventbridge, s3
from dagcue.core.hooks.base import Delivery, Format, Memo, ParsedDelivery
from dagcue.core.hooks.payloads import (
    decode_message,
    mapping_at,
    parse_object,
    required_text,
    text_at,
    time_at,
    with_envelope,
)
from dagcue.core.hooks.sanitize import shorten_with_hash
from dagcue.core.hooks.signatures import TOKEN_AUTH
from dagcue.core.hooks.sns_credentials import hide_sns_credentials

# The kind of memo that holds a subscription's confirmation link. Its key is the SNS topic.
CONFIRMATION = "confirmation"
# SNS honours the link for this long.
_LINK_TTL = timedelta(days=2)
# The region's shape is spelled out, because a host such as sns.s3.amazonaws.com is an S3 bucket, which anyone
# may own.
_LINK = re.compile(
    r"https://sns\.[a-z]{2}(-[a-z]+)+-[0-9]\.amazonaws\.com(\.cn)?"
    r"/\?Action=ConfirmSubscription&[A-Za-z0-9%&=:._~-]{1,2000}"
)


def _parse_delivery(delivery: Delivery) -> ParsedDelivery:
    headers = delivery.headers
    if headers.get("x-amz-sns-rawdelivery") == "true":
        envelope = {
            "MessageId": headers.get("x-amz-sns-message-id"),
            "TopicArn": headers.get("x-amz-sns-topic-arn"),
        }
        return _parse_notification(delivery, envelope, delivery.body)
    envelope = parse_object(delivery.body)
    match required_text(envelope, "Type"):
        case "Notification":
            message = required_text(envelope, "Message")
            return _parse_notification(
                delivery, envelope, check_storable({"Message": message})["Message"].encode()
            )
        case "SubscriptionConfirmation":
            link = text_at(envelope, "SubscribeURL") or ""
            value = {"url": link if _LINK.fullmatch(link) else None}
            return ParsedDelivery(memo=Memo(CONFIRMATION, _topic(envelope), value, _LINK_TTL))
    return ParsedDelivery()


def _topic(envelope: dict[str, Any]) -> str:
    return shorten_with_hash(check_storable(text_at(envelope, "TopicArn") or ""), 400)


def _parse_notification(delivery: Delivery, envelope: dict[str, Any], raw: bytes) -> ParsedDelivery:
    """Parses a notification, which holds either S3 event records or any other message."""
    topic, message = _topic(envelope), decode_message(raw)
    # A topic that delivers has been confirmed, so delete its confirmation link.
    deletion = Memo(CONFIRMATION, topic) if delivery.get_memo(CONFIRMATION, topic) else None
    s3_events = s3.events_of(message)
    return ParsedDelivery(
        _message_events(envelope, message) if s3_events is None else s3_events, memo=deletion
    )


def _message_events(envelope: dict[str, Any], message: Any) -> Iterable[Incoming]:
    """Returns the one event for a message that does not hold S3 event records."""
    given = mapping_at(envelope, "MessageAttributes")
    attributes = {name: text_at(each, "Value") for name, each in given.items()}
    topic, subject = text_at(envelope, "TopicArn"), text_at(envelope, "Subject")
    data = with_envelope(
        eventbridge.with_s3_object(message), topic=topic, subject=subject, attributes=attributes
    )
    event_id, time = required_text(envelope, "MessageId"), time_at(envelope, "Timestamp")
    data = hide_sns_credentials(check_storable({"data": data})["data"])
    return [Incoming("Notification", event_id, attributes.get("partition"), time, data)]


FORMAT = Format(TOKEN_AUTH, _parse_delivery)
