"""The `file` condition, which measures the files that match a glob in a folder or a bucket."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from dagcue.core import fields
from dagcue.core.conditions.base import (
    ConditionForm,
    ConditionSchema,
    ReadContext,
    SourceCondition,
    source_field,
    type_field,
)
from dagcue.core.conditions.evidence import Observation
from dagcue.core.conditions.reads import SourceRead, Unreadable
from dagcue.core.expressions.template import Template, escape_glob
from dagcue.core.time.timeline import Timeline


@dataclass(frozen=True)
class ListFiles(SourceRead):
    """Lists the files that match a glob. The answer is a `tuple[File, ...]`, sorted by path."""

    pattern: str


@dataclass(frozen=True)
class File:
    # Relative to the source's base.
    path: str
    size: int
    modified_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Files(SourceCondition):
    source_type = "files"
    extras = ("files",)

    path: Template
    measure: str = "count"

    @property
    def repeatable(self) -> bool:
        return self.measure != "age"

    def ask(self, context: ReadContext) -> ListFiles:
        return ListFiles(self.source, self.path.render(context.scope, escape_glob))

    def observe(self, answer: tuple[File, ...], context: ReadContext) -> Observation | Unreadable:
        extras = {"files": [file.path for file in answer]}
        if not answer:
            # With no file there is no age. None passes neither a min nor a max, whereas 0 would pass a max.
            note = f"no file matches {self.ask(context).pattern}"
            return Observation(None if self.measure == "age" else 0, note, extras)
        if self.measure == "count":
            return Observation(len(answer), extras=extras)
        if self.measure == "bytes":
            return Observation(sum(file.size for file in answer), extras=extras)
        newest = max((file.modified_at for file in answer if file.modified_at), default=None)
        if newest is None:
            return Unreadable(f"{self.source} does not say when its files changed")
        return Observation(max(1, round((context.now - newest).total_seconds())), extras=extras)

    def value_settings(self) -> object:
        return self.measure

    def subject(self) -> str:
        nouns = {"count": "number of files", "bytes": "size in bytes of", "age": "age in seconds of"}
        return f"the {nouns[self.measure]} {self.path.source} in {self.source}"

    def holds(self) -> str:
        text = f"{self.source} has a file {self.path.source}"
        return f"{text} with content" if self.measure == "bytes" else text

    def errors(self, timeline: Timeline) -> Iterator[tuple[str, str]]:
        yield from super().errors(timeline)
        if self.measure == "age" and self.stable_for:
            yield (
                "stable_for",
                "An age never stops changing. Use min to wait until the newest file is that old.",
            )


class FileSchema(ConditionSchema):
    builds = Files
    form = ConditionForm("Files", ("name", "source", "path"))

    type = type_field("file", "the count, size or age of the matching files")
    source = source_field(Files)
    path = fields.template_text("A glob under the source's base; a template.", required=True)
    measure = fields.choice(
        "What to measure. Default `count`; `age` is the newest file's, in seconds.",
        ("count", "bytes", "age"),
    )
