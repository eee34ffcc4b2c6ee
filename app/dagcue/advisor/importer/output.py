"""Drafts as rule files, and their sources as part of the operator's file."""

import json
from collections.abc import Iterable
from pathlib import Path

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer.translation import Source
from dagcue.advisor.lint.module import place


def save(file: Path, text: str, overwrite: bool) -> Finding | None:
    """Says why, if the file does not hold the text afterwards."""
    content = text.encode()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content:
            return None
        if overwrite:
            # Removed and not truncated, so that nothing is written through a link.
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
        return Finding("not_written", Severity.ERROR, message, fix, place(file))
    return None


def sources_text(sources: Iterable[Source]) -> str:
    blocks = []
    for source in sources:
        lines = [f"# {' '.join(source.about.split())}", f"[sources.{source.name}]"]
        lines += [f"type = {_string(source.type)}", f"url = {_string(source.url)}"]
        if source.headers:
            pairs = ", ".join(f"{_string(name)} = {_string(value)}" for name, value in source.headers.items())
            lines.append(f"headers = {{{pairs}}}")
        blocks.append("\n".join(lines) + "\n")
    return "\n".join(blocks)


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
