"""The kinds of source, by the `type` in the operator's file."""

from dagcue.config.settings import SourceSettings
from dagcue.gateways.sources.files import FilesSource
from dagcue.gateways.sources.http import HttpSource
from dagcue.gateways.sources.source import BaseSource
from dagcue.gateways.sources.sql import SqlSource

_KINDS: dict[str, type[BaseSource]] = {"sql": SqlSource, "files": FilesSource, "http": HttpSource}


def open_source(settings: SourceSettings) -> BaseSource:
    """Does no IO and does not fail: whatever is wrong shows as the cause of each read."""
    return _KINDS[settings.type](settings)
