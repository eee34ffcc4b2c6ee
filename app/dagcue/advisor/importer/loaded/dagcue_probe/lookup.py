"""Finds Airflow's classes in whichever version is installed, and tells the user's code from libraries."""

from __future__ import annotations

import os
from contextlib import suppress
from importlib import import_module
from typing import Any


def airflow_classes(*names: str) -> list[Any]:
    """Returns the distinct classes among these dotted names that this version of Airflow has."""
    found = []
    for name in names:
        module, _, last = name.rpartition(".")
        with suppress(ImportError, AttributeError):
            found.append(getattr(import_module(module), last))
    return list(dict.fromkeys(found))


def is_airflows(kind: type) -> bool:
    return kind.__module__.startswith("airflow.")


def is_inside(file: str, roots: list[str]) -> bool:
    """Returns whether the file is one of the roots or under one, and not in a virtual environment there."""
    return "site-packages" not in file and any(f"{file}{os.sep}".startswith(root + os.sep) for root in roots)
