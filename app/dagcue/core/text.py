"""Small helpers for writing messages."""

from collections.abc import Iterable


def join_names(names: Iterable[str], most: int = 8) -> str:
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")


def pluralise(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def truncate(text: str, longest: int) -> str:
    """Cuts text to at most `longest` characters, ending it with "..." if anything was removed."""
    return text if len(text) <= longest else text[: longest - 3] + "..."
