"""Provides the metadata with every table in it, for migrations and for copying a database."""

import importlib
import pkgutil

from dagcue import store
from dagcue.store.columns import metadata

# A table joins the metadata when its module is imported.
for module in pkgutil.iter_modules(store.__path__, "dagcue.store."):
    importlib.import_module(module.name)

__all__ = ["metadata"]
