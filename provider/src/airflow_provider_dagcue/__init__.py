"""Airflow tasks that wait on dagcue's rules, and send it events and hints."""

from typing import Any

__version__ = "0.1.0"


def get_provider_info() -> dict[str, Any]:
    """Describes the package to Airflow, which finds this function through an entry point."""
    return {
        "package-name": "airflow-provider-dagcue",
        "name": "dagcue",
        "description": __doc__,
        "versions": [__version__],
        "connection-types": [
            {"connection-type": "dagcue", "hook-class-name": f"{__name__}.hooks.DagcueHook"}
        ],
        "notifications": [f"{__name__}.notifications.DagcueNotifier"],
    }
