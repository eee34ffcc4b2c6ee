"""Reads an Amazon SQS queue with boto3."""

import re
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import boto3
import structlog
from botocore.config import Config
from botocore.exceptions import ClientError, ConnectTimeoutError, ReadTimeoutError

from dagcue.config.queues import QueueSettings
from dagcue.core.queues.message import Message, broker_time
from dagcue.gateways.protocols import QueueFailure
from dagcue.gateways.queues.error_text import redactor
from dagcue.gateways.sources.error_text import describe_network_error

log = structlog.get_logger()

# SQS's limit for one call.
_MAX_BATCH = 10
# A stop waits for the poll under way. One that was abandoned could still take messages, and hide them.
_POLL_SECONDS = 2
# Messages that cannot be stored yet are hidden for this long, and that is renewed well before it runs out.
_HOLD_SECONDS, _RENEW_SECONDS = 60, 15
_DELETE_TRIES = 3
_CONFIG = Config(connect_timeout=3, read_timeout=_POLL_SECONDS + 5, retries={"total_max_attempts": 1})
_AWS_HOST = re.compile(r"\.(amazonaws\.com(\.cn)?|api\.aws)$")
_REGION = re.compile(r"(?:^|\.)([a-z]{2,4}(?:-[a-z]+)+-[0-9]+)\.")


class SqsQueue:
    """Implements `Queue`. Any exception is a failure, as boto3's sources of credentials raise anything."""

    def __init__(self, settings: QueueSettings) -> None:
        self._settings, self._redact = settings, redactor(settings)
        self._client: Any = None
        # The receipt handles of the messages that have been received and not deleted.
        self._receipts: list[str] = []
        self._renew_at = 0.0

    def receive(self, most: int) -> list[Message] | QueueFailure:
        try:
            received = self._call(
                "receive_message",
                MaxNumberOfMessages=min(most, _MAX_BATCH),
                WaitTimeSeconds=_POLL_SECONDS,
                MessageSystemAttributeNames=["SentTimestamp"],
                MessageAttributeNames=["All"],
            ).get("Messages", [])
        except Exception as error:
            return self._failure("receive messages", error)
        self._receipts, self._renew_at = [each["ReceiptHandle"] for each in received], 0
        return list(map(_to_message, received))

    def acknowledge(self) -> QueueFailure | None:
        """Deletes the messages. One that SQS will not delete comes again, and is then a duplicate."""
        for _ in range(_DELETE_TRIES):
            if not self._receipts:
                return None
            try:
                failed = self._call("delete_message_batch", Entries=self._entries()).get("Failed", [])
            except Exception as error:
                return self._failure("delete messages", error)
            if codes := sorted({self._redact(each["Code"]) for each in failed}):
                log.warning("queue_messages_not_deleted", queue=self._settings.name, codes=", ".join(codes))
            # The sender's fault is a receipt that has expired, which no retry can mend.
            self._receipts = [self._receipts[int(each["Id"])] for each in failed if not each["SenderFault"]]
        self._receipts = []
        return None

    def hold(self) -> None:
        """Keeps the messages hidden. Each further receipt would count towards the queue's redrive limit."""
        if time.monotonic() >= self._renew_at:
            self._renew_at = time.monotonic() + _RENEW_SECONDS
            self._hide_for(_HOLD_SECONDS)

    def leave(self) -> None:
        self._hide_for(0)
        self._receipts = []

    def lag(self) -> int | QueueFailure:
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        try:
            counts = self._call("get_queue_attributes", AttributeNames=names)["Attributes"]
            return sum(int(counts.get(name, 0)) for name in names)
        except Exception as error:
            return self._failure("read the queue's attributes", error)

    def close(self) -> None:
        if client := self._client:
            client.close()

    def _hide_for(self, seconds: int) -> None:
        if self._receipts:
            # If this fails, the messages come again when the queue's own time-out ends.
            with suppress(Exception):
                self._call(
                    "change_message_visibility_batch", Entries=self._entries(VisibilityTimeout=seconds)
                )

    def _entries(self, **fields: Any) -> list[dict[str, Any]]:
        return [{"Id": str(n), "ReceiptHandle": each, **fields} for n, each in enumerate(self._receipts)]

    def _call(self, operation: str, **arguments: Any) -> Any:
        client = self._client = self._client or _new_client(self._settings)
        return getattr(client, operation)(QueueUrl=self._settings.url, **arguments)

    def _failure(self, action: str, error: Exception) -> QueueFailure:
        if isinstance(error, ConnectTimeoutError | ReadTimeoutError):
            return QueueFailure(f"Could not {action}: SQS did not answer in time")
        if network := describe_network_error(error):
            return QueueFailure(f"Could not {action}: SQS {network}")
        # A client keeps the credentials that it first found, so the next call starts with a new one.
        self._client = None
        if isinstance(error, ClientError):
            # SQS's own message names the account and the role, and other teams see this text.
            cause = f"SQS answered {self._redact(error.response.get('Error', {}).get('Code') or 'an error')}"
        else:
            cause = self._redact(error)
        return QueueFailure(f"Could not {action}: {cause}")


def _new_client(settings: QueueSettings) -> Any:
    # boto3's default session is not safe to share between threads.
    return boto3.Session().client(
        "sqs", config=_CONFIG, **client_defaults(settings.url) | dict(settings.options)
    )


def client_defaults(queue_url: str) -> dict[str, str]:
    """Returns the region that a queue's URL names, and its endpoint if that is not AWS's."""
    url, defaults = urlsplit(queue_url), {}
    if region := _REGION.search(url.hostname or ""):
        defaults["region_name"] = region[1]
    if not _AWS_HOST.search(url.hostname or ""):
        defaults["endpoint_url"] = f"{url.scheme}://{url.netloc}"
    return defaults


def _to_message(received: dict[str, Any]) -> Message:
    attributes = received.get("MessageAttributes", {})
    return Message(
        received["MessageId"],
        received.get("Body", "").encode(errors="surrogatepass"),
        {name: each["StringValue"] for name, each in attributes.items() if "StringValue" in each},
        broker_time(int(received.get("Attributes", {}).get("SentTimestamp", 0))),
    )
