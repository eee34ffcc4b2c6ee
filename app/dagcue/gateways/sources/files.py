"""The `files` source, which lists the files that match a glob under a base folder or bucket.

We walk the folders ourselves, because fsspec's `glob` treats a folder that it cannot list as empty, follows
links wherever they lead, and cannot be stopped part-way.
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
# The extra of dagcue that installs the driver for each protocol.
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "az": "azure", "abfs": "azure"}
_WILDCARD = re.compile(r"[*?[]")


def _parse_options(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("Must be a table.")
    return value


class FilesSourceSchema(SourceSchema):
    options = fields.Parsed("fsspec's storage options.", _parse_options, {})


class FilesSource(BaseSource[ListFiles]):
    reads = (ListFiles,)
    schema = FilesSourceSchema

    _shared_tree: Tree | None = None

    @staticmethod
    def validate(settings: SourceSettings) -> str | None:
        # fsspec is imported here, so that only deployments with a files source pay for the import.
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
        self._shared_tree = None

    def _read(self, read: ListFiles, call: Call) -> tuple[File, ...]:
        segments = _split_pattern(read.pattern)
        found: dict[str, File] = {}
        for entry in _Walk(self._connect(call), segments, call).matches("", 0):
            # A local file's name may not be valid UTF-8.
            path = entry.path.encode(errors="replace").decode()
            found[entry.path] = File(path, entry.size, entry.modified_at)
            if len(found) > MAX_FILES:
                raise UnreadableError(f"has more than {MAX_FILES:,} files like {read.pattern}; narrow it")
        return tuple(found[path] for path in sorted(found))

    def _probe(self, call: Call) -> None:
        self._connect(call)

    def _connect(self, call: Call) -> Tree:
        """Returns the source's tree, after checking that its base exists."""
        tree = self._shared_tree or self._open()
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
            self._shared_tree = LocalTree(base)
            return self._shared_tree
        tree = RemoteTree(filesystem, base, by_prefix=protocol in _S3)
        # Clients of object stores are thread-safe and reconnect by themselves. Those of FTP and the like are
        # not, so they are opened for each read.
        self._shared_tree = tree if filesystem.async_impl else None
        return tree

    def _options(self, protocol: str) -> dict[str, Any]:
        options = {**self.settings.options, "skip_instance_cache": True, "use_listings_cache": False}
        if protocol in _S3:
            seconds = self.settings.timeout.total_seconds()
            limits = {"connect_timeout": seconds, "read_timeout": seconds, "retries": {"max_attempts": 0}}
            options["config_kwargs"] = limits | self.settings.options.get("config_kwargs", {})
        return options

    def _describe_error(self, error: Exception, call: Call) -> str:
        if isinstance(error, PermissionError):
            return "denied access; check its credentials, and that they may list the folder"
        return super()._describe_error(error, call)


def _split_pattern(pattern: str) -> list[str]:
    """Splits a glob at its slashes. Rejects one that leaves the base, is too long or names a folder."""
    segments = [segment for segment in pattern.split("/") if segment not in ("", ".")]
    if pattern.startswith("/") or "://" in pattern or ".." in re.split(r"[/\\]", pattern):
        raise UnreadableError(f"was not read, because {pattern} is outside its base; write a relative path")
    if len(pattern) > MAX_PATTERN or len(segments) > MAX_SEGMENTS or "\x00" in pattern:
        raise UnreadableError(
            f"was not read: a path may have up to {MAX_PATTERN:,} characters and {MAX_SEGMENTS} parts, "
            "and no NUL"
        )
    if not segments or pattern.endswith("/"):
        raise UnreadableError(
            f"was not read, because the path names a folder; write {pattern}* for the files in it"
        )
    return [*segments, "*"] if segments[-1] == "**" else segments


class _Walk:
    """Matches one glob against a tree, listing only the folders that could hold a match."""

    def __init__(self, tree: Tree, segments: list[str], call: Call) -> None:
        self._tree = tree
        self._segments = segments
        self._call = call
        self._seen: set[tuple[str, int]] = set()

    def matches(self, folder: str, position: int) -> Iterator[Entry]:
        """Yields the files under `folder` ("" or "a/b/") that match the segments from `position` on."""
        # A pattern with several `**` can reach the same folder in many ways.
        if (folder, position) in self._seen:
            return
        self._seen.add((folder, position))
        # This raises TimeoutError once the read is overdue.
        self._call.remaining()
        segment = self._segments[position]
        if segment == "**":
            yield from self.matches(folder, position + 1)
            # `**` does not follow links, because a link may point back up and form a loop.
            for entry in self._entries(folder, "*"):
                if entry.is_folder and not entry.is_link:
                    yield from self.matches(f"{entry.path}/", position)
        elif position == len(self._segments) - 1:
            yield from (entry for entry in self._entries(folder, segment) if not entry.is_folder)
        elif not _WILDCARD.search(segment):
            yield from self.matches(f"{folder}{segment}/", position + 1)
        else:
            for entry in self._entries(folder, segment):
                if entry.is_folder:
                    yield from self.matches(f"{entry.path}/", position + 1)

    def _entries(self, folder: str, segment: str) -> Iterator[Entry]:
        if not _WILDCARD.search(segment):
            return self._tree.named(folder + segment)

        def wanted(name: str) -> bool:
            # As in a shell, a wildcard does not match a leading dot. Such a file is often still being
            # written.
            return fnmatchcase(name, segment) and (segment[0] == "." or not name.startswith("."))

        return self._tree.children(folder, _WILDCARD.split(segment)[0], wanted)
