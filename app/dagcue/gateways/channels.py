"""Sends alerts: to mail, chat and pagers through Apprise, and as signed JSON by Standard Webhooks.

A failure is described only in dagcue's own words. A library's message may include the channel's URL, which is
a secret.
"""

import logging
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from dagcue import __version__
from dagcue.config.channels import ChannelSettings
from dagcue.core.alerts.messages import AlertText
from dagcue.core.documents.read import compact_json
from dagcue.core.text import truncate
from dagcue.core.time.duration import format_duration
from dagcue.gateways.protocols import DeliveryFailure
from dagcue.gateways.threads import Overdue, TimeLimiter, TooManyOverdue

# These statuses mean that the receiver is down or busy, not that it rejects this message.
_OUTAGE_STATUSES = (408, 429, 502, 503, 504)
# Some chat services interpret mentions, links and tags even in plain text. A zero-width space after each
# match of this pattern prevents that.
_MARKUP = re.compile(
    r"(?<![A-Za-z0-9])@(?=[\w*])|<(?=[!@#]|/?(?:at|a|font)\b|https?:)|\](?=\()", re.IGNORECASE
)


class NetworkChannel:
    """One configured channel, which connects to nothing until it sends.

    The constructor raises ValueError for a URL that Apprise cannot use.
    """

    def __init__(self, settings: ChannelSettings) -> None:
        self.settings = settings
        self._seconds = settings.timeout.total_seconds()
        self._limiter = TimeLimiter(f"send-{settings.name}", most_overdue=1)
        if settings.url:
            self._new_service()

    def send_json(self, alert: Mapping[str, Any], message_id: str) -> DeliveryFailure | None:
        body = compact_json(alert)
        return self._send_with_timeout(lambda: self._post(message_id, body))

    def send_text(self, text: AlertText) -> DeliveryFailure | None:
        return self._send_with_timeout(lambda: self._notify(text))

    def _send_with_timeout(self, send: Callable[[], DeliveryFailure | None]) -> DeliveryFailure | None:
        """Runs a send with a limit on its total time, and turns any exception into a failure.

        A socket's timeout is not enough, because it does not end a reply that arrives a byte at a time.
        """
        try:
            return self._limiter.call(send, self._seconds)
        except (Overdue, TooManyOverdue):
            return DeliveryFailure(f"It did not answer within {format_duration(self.settings.timeout)}.")
        except Exception as error:
            return DeliveryFailure(f"Sending raised {type(error).__name__}.")

    def _post(self, message_id: str, body: str) -> DeliveryFailure | None:
        """Posts a signed webhook. Any status other than 2xx is a failure."""
        import requests
        from standardwebhooks import Webhook

        settings, now = self.settings, datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "User-Agent": f"dagcue/{__version__}",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(settings.secret or "").sign(message_id, now, body),
        }
        try:
            with requests.post(
                settings.webhook or "",
                body.encode(),
                headers=headers,
                timeout=self._seconds + 1,
                verify=str(settings.ca_file) if settings.ca_file else True,
                allow_redirects=False,
                stream=True,
            ) as reply:
                status = reply.status_code
        except requests.exceptions.SSLError:
            return DeliveryFailure("Its TLS certificate could not be verified.")
        except requests.RequestException:
            return DeliveryFailure("It could not be reached.")
        if 200 <= status < 300:
            return None
        return DeliveryFailure(f"It answered HTTP {status}.", outage=status in _OUTAGE_STATUSES)

    def _new_service(self) -> Any:
        """Builds the Apprise service.

        Each message gets its own, since a test may be sent while the worker sends.
        """
        import apprise

        logger = logging.getLogger("apprise")
        logger.propagate = False
        logger.setLevel(logging.WARNING)
        if not any(isinstance(each, logging.NullHandler) for each in logger.handlers):
            logger.addHandler(logging.NullHandler())
        # Apprise's own timeout would run every channel in one thread pool, which a hung channel could fill.
        asset = apprise.AppriseAsset(service_timeout=0, async_mode=False, app_id="dagcue", app_desc="dagcue")
        service = apprise.Apprise.instantiate(self.settings.url or "", asset)
        if service is None:
            raise ValueError("Apprise cannot use this URL. Try it with: apprise --dry-run -vv URL")
        service.socket_connect_timeout = service.socket_read_timeout = self._seconds + 1
        return service

    def _notify(self, text: AlertText) -> DeliveryFailure | None:
        """Sends text through Apprise. The cause of a failure is worked out from Apprise's log."""
        import apprise

        service = self._new_service()
        body = _MARKUP.sub("\\g<0>\u200b", text.body)
        # The body is declared as text, so that Apprise escapes it for a service that takes HTML or Markdown.
        result = apprise.Apprise(service).notify(
            _truncate_body(body, text.title, service), text.title, text.tone, body_format="text"
        )
        if result:
            return None
        logged = " ".join(entry.message for entry in result.logs())
        if status := re.search(r"\berror=([1-5]\d\d)\b", logged):
            return DeliveryFailure(
                f"It answered HTTP {status[1]}.", outage=status[1] not in ("400", "413", "422")
            )
        unreachable = "connection error" in logged.lower()
        return DeliveryFailure(
            "It could not be reached, or it refused the sign-in."
            if unreachable
            else "It refused the message."
        )


def _truncate_body(body: str, title: str, service: Any) -> str:
    """Truncates a body to the service's limit.

    Apprise would send it whole, and it might never be accepted.
    """
    max_length = service.body_maxlen - len(title) - 10
    if service.resolve_format("text") != "text":
        # Escaping makes the body longer.
        max_length = max_length * 2 // 3
    return truncate(body, max(max_length, 40))
