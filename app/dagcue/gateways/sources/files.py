"""Lists the files that match a pattern beneath a base.

The walk is our own because fsspec's `glob` reads a folder that it cannot list as empty, follows links
wherever they lead, and cannot be stopped part-way.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from dagcue.config.settings import SourceSettings
from dagcue.config.sources import SourceSchema
from dagcue.core import fields
from dagcue.core.conditions.file import File, ListFiles
from dagcue.gateways.sources.file_trees import Entry, LocalTree, RemoteTree, Tree
from dagcue.gateways.sources.source import BaseSource, Call, UnreadableError

MAX_FILES = 10_000
MAX_PATTERN = 1000
MAX_SEGMENTS = 40

_S3 = ("s3", "s3a")
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "az": "azure", "abfs": "azure"}
_WILD = re.compile(r"[*?[]")


def _parse_options(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("Must be a table.")
    return value


class FilesSourceSchema(SourceSchema):
    options = fields.Parsed("fsspec's storage options.", _parse_options, {})


class FilesSource(BaseSource[ListFiles]):
    reads = (ListFiles,)
    schema = FilesSourceSchema

    _shared: Tree | None = None

    @staticmethod
    def check(settings: SourceSettings) -> str | None:
        # Importing fsspec is left to those who have such a source.
        import fsspec

        if not settings.url.strip() or "\x00" in settings.url:
            return "url must be a folder's path, or look like s3://bucket/folder"
        protocols = re.findall(r"(?:^|::)([\w+-]+)(?=://|::)", settings.url)
        if any(protocol not in {*fsspec.available_protocols(), *fsspec.registry} for protocol in protocols):
            return "url starts with a scheme that fsspec does not know; write one like s3://bucket/folder"
        if any("cache" in protocol for protocol in protocols):
            return "url must not go through a cache, whose listings would be stale"
        return None

    def close(self) -> None:
        self._shared = None

    def _read(self, read: ListFiles, call: Call) -> tuple[File, ...]:
        segments = _segments(read.pattern)
        found: dict[str, File] = {}
        for entry in _Walk(self._reach(call), segments, call).matches("", 0):
            # A local name need not be UTF-8.
            path = entry.path.encode(errors="replace").decode()
            found[entry.path] = File(path, entry.size, entry.modified_at)
            if len(found) > MAX_FILES:
                raise UnreadableError(f"has more than {MAX_FILES:,} files like {read.pattern}; narrow it")
        return tuple(found[path] for path in sorted(found))

    def _probe(self, call: Call) -> None:
        self._reach(call)

    def _reach(self, call: Call) -> Tree:
        tree = self._shared or self._open()
        if not tree.has_base():
            raise UnreadableError("cannot find its base folder or bucket", outage=True)
        call.reached = True
        return tree

    def _open(self) -> Tree:
        import fsspec

        protocol = self.settings.url.partition("://")[0]
        try:
            filesystem, base = fsspec.url_to_fs(self.settings.url, **self._options(protocol))
        except ImportError as error:
            extra = _EXTRAS.get(protocol)
            advice = f"install dagcue's {extra} extra" if extra else self._redact(error)
            raise UnreadableError(f"needs a driver that is not installed: {advice}", outage=True) from None
        if "local" in filesystem.protocol:
            return LocalTree(base)
        tree = RemoteTree(filesystem, base, by_prefix=protocol in _S3)
        # Object stores are safe to share and reconnect by themselves; FTP and its like are not.
        self._shared = tree if filesystem.async_impl else None
        return tree

    def _options(self, protocol: str) -> dict[str, Any]:
        options = {**self.settings.options, "skip_instance_cache": True, "use_listings_cache": False}
        if protocol in _S3:
            seconds = self.settings.timeout.total_seconds()
            limits = {"connect_timeout": seconds, "read_timeout": seconds, "retries": {"max_attempts": 0}}
            options["config_kwargs"] = limits | self.settings.options.get("config_kwargs", {})
        return options

    def _explain(self, error: Exception, call: Call) -> str:
        if isinstance(error, PermissionError):
            return "denied access; check its credentials, and that they may list the folder"
        return super()._explain(error, call)


def _segments(pattern: str) -> list[str]:
    segments = [segment for segment in pattern.split("/") if segment not in ("", ".")]
    if pattern.startswith("/") or "://" in pattern or ".." in re.split(r"[/\\]", pattern):
        raise UnreadableError(
            f"was not asked for {pattern}, which is outside its base; write a relative path"
        )
    if len(pattern) > MAX_PATTERN or len(segments) > MAX_SEGMENTS or "\x00" in pattern:
        raise UnreadableError(
            f"was not asked: a path has up to {MAX_PATTERN:,} characters and {MAX_SEGMENTS} parts, and no NUL"
        )
    if not segments or pattern.endswith("/"):
        raise UnreadableError(f"was asked for a folder; write {pattern}* for the files in it")
    return [*segments, "*"] if segments[-1] == "**" else segments


class _Walk:
    def __init__(self, tree: Tree, segments: list[str], call: Call) -> None:
        self._tree = tree
        self._segments = segments
        self._call = call
        self._seen: set[tuple[str, int]] = set()

    def matches(self, folder: str, position: int) -> Iterator[Entry]:
        """The files in `folder` ("" or "a/b/") that match the segments from `position` on."""
        # Several `**` reach one folder in many ways.
        if (folder, position) in self._seen:
            return
        self._seen.add((folder, position))
        self._call.remaining()
        segment = self._segments[position]
        if segment == "**":
            yield from self.matches(folder, position + 1)
            # A link may lead back up, so `**` follows none.
            for entry in self._entries(folder, "*"):
                if entry.is_folder and not entry.is_link:
                    yield from self.matches(f"{entry.path}/", position)
        elif position == len(self._segments) - 1:
            yield from (entry for entry in self._entries(folder, segment) if not entry.is_folder)
        elif not _WILD.search(segment):
            yield from self.matches(f"{folder}{segment}/", position + 1)
        else:
            for entry in self._entries(folder, segment):
                if entry.is_folder:
                    yield from self.matches(f"{entry.path}/", position + 1)

    def _entries(self, folder: str, segment: str) -> Iterator[Entry]:
        if not _WILD.search(segment):
            return self._tree.named(folder + segment)

        def wanted(name: str) -> bool:
            # As in a shell, for a name that starts with a dot is often a file still being written.
            return fnmatchcase(name, segment) and (segment[0] == "." or not name.startswith("."))

        return self._tree.children(folder, _WILD.split(segment)[0], wanted)
