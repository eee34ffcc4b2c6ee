"""Makes the errors of a queue's driver safe to store and show."""

from collections.abc import Callable

from dagcue.config.queues import QueueSettings
from dagcue.config.settings import SourceSettings
from dagcue.gateways.sources.error_text import Redactor, one_line


def redactor(settings: QueueSettings) -> Callable[[BaseException | str], str]:
    """Returns a function that cuts an error to one line, with no URL and none of the options' values."""
    redact = Redactor(SourceSettings(settings.name, settings.type, settings.url, options=settings.options))
    return lambda error: one_line(redact(error))
