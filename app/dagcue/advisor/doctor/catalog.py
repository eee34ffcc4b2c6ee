"""The Airflow settings that the advisor reads or recommends.

A test checks this list against real Airflow installations.
"""

from dataclasses import dataclass
from enum import Enum

# Where a setting is in airflow.cfg: (section, key).
Place = tuple[str, str]


class Kind(Enum):
    """The type of a setting's value. Each member's value is the phrase that describes it in messages."""

    WHOLE = "a whole number"
    NUMBER = "a number"
    FLAG = "True or False"
    NAME = "a class name"
    PAIR = "two numbers, as in 16,4"
    # These two kinds may contain a secret, so only the URL's scheme is kept.
    DATABASE = "a database URL"
    STORE = "a URL such as s3://bucket/path"


@dataclass(frozen=True)
class Setting:
    # Keyed by Airflow's major version. A version that lacks the setting has no entry.
    places: dict[int, Place]
    kind: Kind = Kind.WHOLE
    # Airflow's default. It is None if versions differ, or if a wrong guess would raise a false alarm.
    default: str | None = None


def _both(section: str, key: str, kind: Kind = Kind.WHOLE, default: str | None = None) -> Setting:
    """Describes a setting that is in the same section in Airflow 2 and 3."""
    return Setting({2: (section, key), 3: (section, key)}, kind, default)


def _moved(
    section_in_2: str, section_in_3: str, key: str, default: str | None = None, kind: Kind = Kind.WHOLE
) -> Setting:
    """Describes a setting that is in one section in Airflow 2 and another in Airflow 3."""
    return Setting({2: (section_in_2, key), 3: (section_in_3, key)}, kind, default)


_ALL = (
    _both("core", "executor", Kind.NAME),
    _both("core", "parallelism", default="32"),
    _both("core", "max_active_tasks_per_dag", default="16"),
    _both("core", "max_active_runs_per_dag", default="16"),
    _both("core", "dagbag_import_timeout", Kind.NUMBER, "30"),
    _both("core", "xcom_backend", Kind.NAME),
    _both("core", "execute_tasks_new_python_interpreter", Kind.FLAG, "False"),
    _moved("core", "dag_processor", "dag_file_processor_timeout", "50"),
    _moved("scheduler", "dag_processor", "min_file_process_interval", "30"),
    _moved("scheduler", "dag_processor", "parsing_processes", "2"),
    _both("scheduler", "scheduler_idle_sleep_time", Kind.NUMBER, "1"),
    _both("scheduler", "max_tis_per_query", default="16"),
    _both("scheduler", "max_dagruns_to_create_per_loop", default="10"),
    _both("scheduler", "max_dagruns_per_loop_to_schedule", default="20"),
    Setting({2: ("scheduler", "schedule_after_task_execution")}, Kind.FLAG, "True"),
    _both("database", "sql_alchemy_conn", Kind.DATABASE),
    _both("database", "sql_alchemy_pool_enabled", Kind.FLAG, "True"),
    _both("database", "sql_alchemy_pool_size", default="5"),
    _both("database", "sql_alchemy_max_overflow", default="10"),
    _moved("webserver", "api", "workers"),
    _moved("webserver", "api", "expose_config", kind=Kind.NAME),
    _both("celery", "worker_concurrency", default="16"),
    _both("celery", "worker_autoscale", Kind.PAIR),
    _both("kubernetes_executor", "worker_pods_creation_batch_size", default="1"),
    _both("common.io", "xcom_objectstorage_path", Kind.STORE),
    _both("common.io", "xcom_objectstorage_threshold", default="-1"),
)
SETTINGS = {setting.places[2][1]: setting for setting in _ALL}

# Deprecated places that Airflow still reads. Each entry is the setting's key, the deprecated place, the first
# release that reads it, and the first release that does not.
_DEPRECATED: tuple[tuple[str, Place, tuple[int, int], tuple[int, int]], ...] = (
    ("max_active_tasks_per_dag", ("core", "dag_concurrency"), (2, 0), (3, 0)),
    ("parsing_processes", ("scheduler", "max_threads"), (2, 0), (3, 0)),
    ("scheduler_idle_sleep_time", ("scheduler", "processor_poll_interval"), (2, 0), (3, 0)),
    ("sql_alchemy_conn", ("core", "sql_alchemy_conn"), (2, 0), (3, 0)),
    ("sql_alchemy_pool_enabled", ("core", "sql_alchemy_pool_enabled"), (2, 0), (3, 0)),
    ("sql_alchemy_pool_size", ("core", "sql_alchemy_pool_size"), (2, 0), (3, 0)),
    ("sql_alchemy_max_overflow", ("core", "sql_alchemy_max_overflow"), (2, 0), (3, 0)),
    ("worker_pods_creation_batch_size", ("kubernetes", "worker_pods_creation_batch_size"), (2, 0), (3, 0)),
    ("workers", ("webserver", "workers"), (3, 0), (4, 0)),
    ("expose_config", ("webserver", "expose_config"), (3, 0), (4, 0)),
    # 3.0.6 does not read these two and 3.3.2 does. Releases from 3.1 on are assumed to read them, because
    # that guess cannot raise a false alarm.
    ("sql_alchemy_conn", ("core", "sql_alchemy_conn"), (3, 1), (4, 0)),
    ("dag_file_processor_timeout", ("core", "dag_file_processor_timeout"), (3, 1), (4, 0)),
)

# Providers' settings that have the same key as one above but are unrelated, and so are not misplaced.
UNRELATED = (("edge", "worker_concurrency"),)

# Tuning articles recommend these settings, but neither Airflow 2 nor Airflow 3 has them.
NONEXISTENT = ("log_retention_days", "dag_graph_refresh_interval", "show_recent_stats", "enable_pickling")


def places(key: str, release: tuple[int, int]) -> list[Place]:
    """Returns the places where a release looks for a setting, in order. It is empty if there are none."""
    current = SETTINGS[key].places.get(min(release[0], 3))
    former = [
        place for former_key, place, first, end in _DEPRECATED if former_key == key and first <= release < end
    ]
    return [current, *former] if current else []


def key_of(name: str) -> str | None:
    """Returns the key of the setting that has this current or deprecated name, or None."""
    return (
        name if name in SETTINGS else next((key for key, place, *_ in _DEPRECATED if place[1] == name), None)
    )


def label(place: Place) -> str:
    return f"[{place[0]}] {place[1]}"
