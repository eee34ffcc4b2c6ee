"""Writes drafts to rule files, and formats their sources for dagcue.toml."""

import json
from collections.abc import Iterable
from pathlib import Path

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer.translation import Source
from dagcue.advisor.lint.module import location


def save(file: Path, text: str, overwrite: bool) -> Finding | None:
    """Writes the text to the file.

    Returns None if the file then holds it, or else a finding that says why.
    """
    content = text.encode()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content:
            return None
        if overwrite:
            # The file is removed, not truncated, so that nothing is written through a symbolic link.
            file.unlink(missing_ok=True)
        with file.open("xb") as stream:
            stream.write(content)
    except OSError as error:
        if isinstance(error, FileExistsError) and file.parent.is_dir():
            message, fix = (
                "This file exists and differs, so it was left alone.",
                "Use --force, or another --out.",
            )
        else:
            message, fix = f"This file was not written: {str(error.strerror).lower()}.", "Use another --out."
        return Finding("not_written", Severity.ERROR, message, fix, location(file))
    return None


def sources_text(sources: Iterable[Source]) -> str:
    """Returns the sources as TOML tables."""
    blocks = []
    for source in sources:
        lines = [f"# {' '.join(source.about.split())}", f"[sources.{source.name}]"]
        lines += [f"type = {_toml_string(source.type)}", f"url = {_toml_string(source.url)}"]
        if source.headers:
            pairs = ", ".join(
                f"{_toml_string(name)} = {_toml_string(value)}" for name, value in source.headers.items()
            )
            lines.append(f"headers = {{{pairs}}}")
        blocks.append("\n".join(lines) + "\n")
    return "\n".join(blocks)


def _toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
