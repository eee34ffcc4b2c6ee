"""The names that the `message` template of a `notify` entry may use."""

from collections.abc import Iterator, Mapping

from dagcue.core.errors import suggest
from dagcue.core.expressions.template import Template

# With the attributes of each (None: any). A rule's own messages also see its conditions by name.
MESSAGE_SCOPE: Mapping[str, tuple[str, ...] | None] = {
    **dict.fromkeys(("kind", "message", "url", "rule", "team", "decision", "attempt", "state", "reason"), ()),
    "partition": ("key", "start", "end"),
    "run": ("dag", "run_id", "state", "conf", "url"),
    "task": (),
    "deadline": (),
    "params": None,
    "missing": None,
}


def unknown_name_errors(
    message: Template | None, scope: Mapping[str, tuple[str, ...] | None] = MESSAGE_SCOPE
) -> Iterator[str]:
    for name, *keys in sorted(message.paths) if message else ():
        if name not in scope:
            yield f"'{name}' is not known in a message. {suggest(name, scope)}"
        elif keys and (known := scope[name]) is not None and keys[0] not in known:
            yield f"{name} has no '{keys[0]}'. {suggest(keys[0], known)}"
