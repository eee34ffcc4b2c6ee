"""Decides how the rule form shows each field: its label, its choices, and whether it is folded away.

Nothing here names a type of condition. A condition's schema says how it is shown, with its `ConditionForm`
and the `FormHints` of its fields. The tables in this module cover only the rest of the rule.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from dagcue.console.rule_form import Node
from dagcue.core.conditions.registry import CONDITION_SCHEMAS
from dagcue.core.fields import FormHints
from dagcue.services.views.form_options import FormOptions

_NO_HINTS = FormHints()
# The hints for fields outside conditions, by name. A name may occur in several sections, as `dag` does.
_RULE_HINTS = {
    "team": FormHints(picker="teams"),
    "timezone": FormHints("Time zone", example="UTC", picker="zones"),
    "cron": FormHints(example="0 2 * * *"),
    "calendar": FormHints(picker="calendars"),
    "params": FormHints("Thresholds"),
    "min": FormHints("At least"),
    "max": FormHints("At most"),
    "wait": FormHints("Waiting"),
    "every": FormHints("Check every"),
    "timeout": FormHints("Give up after"),
    "on_timeout": FormHints("At the time-out"),
    "dag": FormHints("DAG", picker="dags"),
    "airflow": FormHints(picker="airflows"),
    "conf": FormHints(example='day: "{{ partition.key }}"'),
    "notify": FormHints("Alerts"),
    "at": FormHints(example="09:00"),
}
_MEMBERS_EXAMPLE = "acme\n{tenant: bolt, min_rows: 500}"
_MEMBERS_HELP = "One to a line. For attributes or several keys, write `{tenant: bolt, min_rows: 500}`."
# What one item of each list or mapping is called.
_ITEM_NOUNS = {"branches": "branch", "notify": "alert", "deadlines": "deadline", "params": "threshold"}
# By section, the fields that most rules need. The rest are folded away until they have a value.
_UNFOLDED = {
    "schedule": ("cron", "every", "start", "calendar"),
    "partition": ("grain", "offset"),
    "launch": ("dag", "airflow", "conf"),
}
# These pickers suggest values and still allow any text. Each is the id of a <datalist> in editor.html.
_DATALISTS = ("dags", "upstream-dags", "zones", "calendars")


@dataclass(frozen=True)
class Layout:
    """Answers the editor's templates' questions about how to show a node of the form."""

    choices: FormOptions
    errors: Mapping[str, list[str]]
    # Text that could not be parsed into the document, to be shown again as it was typed.
    typed: Mapping[str, str]

    def condition_titles(self) -> dict[str, str]:
        """Returns the title of each type of condition, for the buttons that add one."""
        return {name: schema.form.title for name, schema in CONDITION_SCHEMAS.items()}

    def label(self, node: Node) -> str:
        return _hints(node).label or str(node.key).replace("_", " ").capitalize()

    def title(self, item: Node) -> str:
        """Returns the heading for one item of a list or a mapping."""
        if isinstance(item.key, str):
            return item.key
        if item.condition_form:
            return item.condition_form.title
        noun = _ITEM_NOUNS.get(str(item.path[-2]), "item")
        return f"{noun.capitalize()} {item.key + 1}"

    def noun(self, container: Node) -> str:
        """Returns what one item of the container is called."""
        return _ITEM_NOUNS.get(str(container.key), "item")

    def help(self, node: Node) -> list[str]:
        """Returns the field's description, split at backticks so that every second part is code."""
        text = str(node.shape.metadata.get("description", "")) if node.shape else ""
        if node.kind == "list":
            item = getattr(node.shape, "inner", None)
            known = self.choices.channels if node.key == "channels" else _enum(item)
            text += f" With commas between: {', '.join(known)}." if known else " With commas between."
        if node.kind == "crons":
            text += " Put `;` between them."
        if node.kind == "members":
            text = _MEMBERS_HELP
        return text.split("`")

    def example(self, node: Node) -> str:
        return _MEMBERS_EXAMPLE if node.kind == "members" else _hints(node).example

    def text(self, node: Node) -> str:
        return self.typed.get(node.name, node.text)

    def is_multiline(self, node: Node) -> bool:
        if node.kind in ("lines", "members"):
            return True
        multiline = _hints(node).multiline
        return node.kind == "yaml" if multiline is None else multiline

    def options(self, node: Node) -> list[str] | None:
        """Returns the options of a drop-down list, or None if the field takes free text.

        The current value is always among them, so that saving the form does not lose it.
        """
        hints = _hints(node)
        granted = {
            "teams": self.choices.teams,
            "airflows": self.choices.airflows,
            "sources": [name for each in hints.source_types for name in self.choices.sources.get(each, [])],
        }
        known = granted.get(hints.picker or "", _enum(node.shape) or None)
        if known is None or node.kind != "text":
            return None
        return list(dict.fromkeys(["", *known, node.text]))

    def suggestions(self, node: Node) -> str | None:
        """Returns the id of the <datalist> that suggests values for the field, if there is one."""
        picker = _hints(node).picker
        return picker if picker in _DATALISTS else None

    def split(self, section: Node) -> tuple[list[Node], list[Node]]:
        """Returns the section's fields in two lists: those to show at once, and those to fold away."""
        children = {str(each.key): each for each in section.children}
        unfolded = _UNFOLDED.get(section.name)
        if section.condition_form:
            # The heading shows the type, which cannot be changed.
            del children["type"]
            unfolded = section.condition_form.unfolded
        if unfolded is None:
            return list(children.values()), []
        shown = [children.pop(key) for key in unfolded if key in children]
        in_use = [key for key, each in children.items() if each.value is not None or self._has_error(each)]
        shown += [children.pop(key) for key in in_use]
        return shown, list(children.values())

    def basics(self, form: Node) -> list[Node]:
        """Returns the rule's top-level inputs, with the short ones first so that they share a line."""
        inputs = (node for node in form.children if node.is_input)
        return sorted(inputs, key=lambda node: node.key not in ("name", "team", "timezone"))

    def is_open(self, section: Node) -> bool:
        """Returns whether a top-level section starts expanded."""
        basic = section.key in ("schedule", "partition", "conditions", "launch")
        return basic or section.value is not None or self._has_error(section)

    def _has_error(self, node: Node) -> bool:
        return any(each.name in self.errors for each in node.walk())


def _hints(node: Node) -> FormHints:
    declared: FormHints | None = node.shape.metadata.get("form") if node.shape else None
    if declared:
        return declared
    return _NO_HINTS if node.in_condition else _RULE_HINTS.get(str(node.key), _NO_HINTS)


def _enum(shape: object) -> list[str]:
    known: Iterable[str] = getattr(shape, "metadata", {}).get("enum", ())
    return list(known)
