"""Channels: mail, chat and pagers through Apprise, and signed JSON by Standard Webhooks.

A failure is told in dagcue's own words only. A library's may hold the channel's URL, which is its secret.
"""

import logging
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from dagcue import __version__
from dagcue.config.channels import ChannelSettings
from dagcue.core.alerts.messages import AlertText
from dagcue.core.documents.read import compact
from dagcue.core.text import truncate
from dagcue.core.time.duration import format_duration
from dagcue.gateways.protocols import DeliveryFailure
from dagcue.gateways.threads import Overdue, TimeLimiter, TooManyOverdue

# Statuses that say that the receiver is away or busy, not that it dislikes this message.
_AWAY = (408, 429, 502, 503, 504)
# Some chats read mentions, links and tags even in plain text. A zero-width space breaks each.
_MARKUP = re.compile(
    r"(?<![A-Za-z0-9])@(?=[\w*])|<(?=[!@#]|/?(?:at|a|font)\b|https?:)|\](?=\()", re.IGNORECASE
)


class NetworkChannel:
    """Raises ValueError for a URL that Apprise cannot use. Connects to nothing until it sends."""

    def __init__(self, settings: ChannelSettings) -> None:
        self.settings = settings
        self._seconds = settings.timeout.total_seconds()
        self._limiter = TimeLimiter(f"send-{settings.name}", most_overdue=1)
        if settings.url:
            self._service()

    def send_json(self, alert: Mapping[str, Any], message_id: str) -> DeliveryFailure | None:
        body = compact(alert)
        return self._in_time(lambda: self._post(message_id, body))

    def send_text(self, text: AlertText) -> DeliveryFailure | None:
        return self._in_time(lambda: self._notify(text))

    def _in_time(self, send: Callable[[], DeliveryFailure | None]) -> DeliveryFailure | None:
        """A socket's time-out does not end a reply that drips, so the wait for the whole send is timed."""
        try:
            return self._limiter.call(send, self._seconds)
        except (Overdue, TooManyOverdue):
            return DeliveryFailure(f"It did not answer within {format_duration(self.settings.timeout)}.")
        except Exception as error:
            return DeliveryFailure(f"Sending raised {type(error).__name__}.")

    def _post(self, message_id: str, body: str) -> DeliveryFailure | None:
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
        return (
            None if 200 <= status < 300 else DeliveryFailure(f"It answered HTTP {status}.", status in _AWAY)
        )

    def _service(self) -> Any:
        """A new one for each message, since a trial may be sent while the worker sends."""
        import apprise

        logger = logging.getLogger("apprise")
        logger.propagate = False
        logger.setLevel(logging.WARNING)
        if not any(isinstance(each, logging.NullHandler) for each in logger.handlers):
            logger.addHandler(logging.NullHandler())
        # Apprise's own time-out would run every channel in one pool of threads, which a hung one could fill.
        asset = apprise.AppriseAsset(service_timeout=0, async_mode=False, app_id="dagcue", app_desc="dagcue")
        service = apprise.Apprise.instantiate(self.settings.url or "", asset)
        if service is None:
            raise ValueError("Apprise cannot use this URL. Try it with: apprise --dry-run -vv URL")
        service.socket_connect_timeout = service.socket_read_timeout = self._seconds + 1
        return service

    def _notify(self, text: AlertText) -> DeliveryFailure | None:
        import apprise

        service = self._service()
        body = _MARKUP.sub("\\g<0>\u200b", text.body)
        # Declared as text, so that Apprise escapes it for a service that takes HTML or Markdown.
        result = apprise.Apprise(service).notify(
            _fitted(body, text.title, service), text.title, text.tone, body_format="text"
        )
        if result:
            return None
        said = " ".join(entry.message for entry in result.logs())
        if status := re.search(r"\berror=([1-5]\d\d)\b", said):
            return DeliveryFailure(f"It answered HTTP {status[1]}.", status[1] not in ("400", "413", "422"))
        unreached = "connection error" in said.lower()
        return DeliveryFailure(
            "It could not be reached, or it refused the sign-in." if unreached else "It refused the message."
        )


def _fitted(body: str, title: str, service: Any) -> str:
    """Apprise leaves an overlong message to the service, which may refuse it for ever."""
    room = service.body_maxlen - len(title) - 10
    if service.resolve_format("text") != "text":
        # Escaping lengthens it.
        room = room * 2 // 3
    return truncate(body, max(room, 40))
