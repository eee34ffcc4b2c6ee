"""How the rule form presents each field: its label, its choices, and whether it is folded away."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from dagcue.console.rule_form import Node
from dagcue.services.views.form_options import FormOptions

CONDITION_TYPES = {
    "event": "An event",
    "row_count": "A row count",
    "sql": "A SQL query",
    "dag": "Another DAG",
    "rule": "Another rule",
    "file": "Files",
    "http": "An HTTP reply",
    "approval": "An approval",
    "group": "Some of several",
}
_LABELS = {
    "timezone": "Time zone",
    "dag": "DAG",
    "min": "At least",
    "max": "At most",
    "otherwise": "If not met",
    "event": "Event type",
    "every": "Check every",
    "timeout": "Give up after",
    "on_timeout": "At the time-out",
    "of": "Members",
    "at_least": "How many",
    "params": "Thresholds",
    "wait": "Waiting",
    "notify": "Alerts",
    "usual": "Near its usual value",
}
_ITEMS = {"branches": "branch", "notify": "alert", "deadlines": "deadline", "params": "threshold"}
_EXAMPLES = {
    "cron": "0 2 * * *",
    "timezone": "UTC",
    "conf": 'day: "{{ partition.key }}"',
    "filter": "region: east",
    "query": "SELECT count(*) FROM orders WHERE order_date = :partition",
    "event": "orders.loaded",
    "at": "09:00",
}
# By section, the fields that most rules need. The rest are folded away until one of them has a value.
_FIRST = {
    "schedule": ("cron", "calendar"),
    "partition": ("grain", "offset"),
    "launch": ("dag", "airflow", "conf"),
    "event": ("name", "event", "where"),
    "row_count": ("name", "source", "table", "partition_column", "min", "otherwise"),
    "sql": ("name", "source", "min", "query", "otherwise"),
    "dag": ("name", "dag", "task"),
    "rule": ("name", "rule"),
    "file": ("name", "source", "path"),
    "http": ("name", "source", "path", "value", "expect"),
    "approval": ("name", "approvers"),
    "group": ("name", "at_least", "of"),
}
_SOURCE_TYPES = {"file": "files", "http": "http"}


@dataclass(frozen=True)
class Layout:
    choices: FormOptions
    errors: Mapping[str, list[str]]
    # Text that could not be read into the document, to be shown again as it was typed.
    typed: Mapping[str, str]

    def label(self, node: Node) -> str:
        key = str(node.key)
        return _LABELS.get(key) or key.replace("_", " ").capitalize()

    def title(self, item: Node) -> str:
        if isinstance(item.key, str):
            return item.key
        kind = CONDITION_TYPES.get(item.within or "", item.within) if item.kind == "fields" else None
        return kind or f"{_ITEMS.get(str(item.path[-2]), 'item').capitalize()} {item.key + 1}"

    def noun(self, holder: Node) -> str:
        return _ITEMS.get(str(holder.key), "item")

    def help(self, node: Node) -> list[str]:
        """Its description, split so that every second part is code."""
        text = str(node.shape.metadata.get("description", "")) if node.shape else ""
        if node.kind == "list":
            known = (
                self.choices.channels if node.key == "channels" else _enum(getattr(node.shape, "inner", None))
            )
            text += f" With commas between{': ' if known else ''}{', '.join(known)}."
        return text.split("`")

    def example(self, node: Node) -> str:
        return _EXAMPLES.get(str(node.key), "")

    def text(self, node: Node) -> str:
        return self.typed.get(node.name, node.text)

    def is_tall(self, node: Node) -> bool:
        return node.kind == "lines" or node.key == "query" or (node.kind == "yaml" and node.key != "if_null")

    def options(self, node: Node) -> list[str] | None:
        """None for free text. A value that is not among them is offered too, so that it is not lost."""
        own = {
            "team": self.choices.teams,
            "airflow": self.choices.airflows,
            "source": self.choices.sources.get(_SOURCE_TYPES.get(node.within or "", "sql"), []),
        }
        known = own.get(str(node.key), _enum(node.shape) or None)
        if known is None or node.kind != "text":
            return None
        return list(dict.fromkeys(["", *known, node.text]))

    def suggestions(self, node: Node) -> str | None:
        """The id of a list of suggestions."""
        if node.key == "dag":
            return "upstream-dags" if node.within else "dags"
        return {"timezone": "zones", "calendar": "calendars"}.get(str(node.key))

    def split(self, section: Node) -> tuple[list[Node], list[Node]]:
        """The fields to show at once, and those to fold away."""
        is_condition = section.within and isinstance(section.key, int)
        first = _FIRST.get(str(section.within if is_condition else section.name))
        children = {
            str(each.key): each for each in section.children if not (is_condition and each.key == "type")
        }
        if first is None:
            return list(children.values()), []
        shown = [children.pop(key) for key in first if key in children]
        used = [key for key, each in children.items() if each.value is not None or self._faulted(each)]
        return [*shown, *map(children.pop, used)], list(children.values())

    def basics(self, form: Node) -> list[Node]:
        """The rule's own inputs: the short ones first, so that they share a line."""
        inputs = (node for node in form.children if node.is_input)
        return sorted(inputs, key=lambda node: node.key not in ("name", "team", "timezone"))

    def is_open(self, section: Node) -> bool:
        basic = section.key in ("schedule", "partition", "conditions", "launch")
        return basic or section.value is not None or self._faulted(section)

    def _faulted(self, node: Node) -> bool:
        return any(each.name in self.errors for each in node.walk())


def _enum(shape: object) -> list[str]:
    known: Iterable[str] = getattr(shape, "metadata", {}).get("enum", ())
    return list(known)
