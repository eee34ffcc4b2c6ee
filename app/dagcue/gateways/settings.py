"""Loads the settings. It is in this layer because each type of source declares its own settings here."""

from collections.abc import Mapping
from pathlib import Path

from dagcue.config.load import read_settings
from dagcue.config.settings import Settings
from dagcue.gateways.sources.registry import SOURCE_TYPES


def load_settings(path: Path | None, environ: Mapping[str, str]) -> Settings:
    """Reads dagcue.toml and the environment, or raises ConfigError for the first wrong setting."""
    return read_settings(path, environ, {name: source.schema for name, source in SOURCE_TYPES.items()})
