"""Settings for an Airflow that starts fast, runs a task promptly and uses little CPU when idle."""

import os
import secrets
from pathlib import Path

_BOTH = {
    "core.load_examples": "False",
    "core.dags_are_paused_at_creation": "False",
    "core.parallelism": "4",
    "core.min_serialized_dag_update_interval": "0",
    "core.min_serialized_dag_fetch_interval": "0",
    "scheduler.scheduler_idle_sleep_time": "0.5",
    "scheduler.parsing_cleanup_interval": "5",
    "logging.colored_console_log": "False",
    "usage_data_collection.enabled": "False",
}

# Parsing is what an idle Airflow spends its time on, so only new and changed files are parsed.
_PARSE_AGAIN_AFTER = "86400"


def _airflow_2(port: int, sqlite: bool) -> dict[str, str]:
    return {
        "core.executor": "SequentialExecutor" if sqlite else "LocalExecutor",
        "api.auth_backends": "airflow.api.auth.backend.basic_auth,airflow.api.auth.backend.session",
        "webserver.web_server_host": "127.0.0.1",
        "webserver.web_server_port": str(port),
        "webserver.base_url": f"http://127.0.0.1:{port}",
        "webserver.workers": "1",
        "webserver.worker_refresh_batch_size": "0",
        "webserver.secret_key": secrets.token_hex(32),
        "webserver.expose_config": "True",
        "scheduler.dag_dir_list_interval": "1",
        "scheduler.min_file_process_interval": _PARSE_AGAIN_AFTER,
    }


def _airflow_3(port: int, home: Path) -> dict[str, str]:
    return {
        "core.execution_api_server_url": f"http://127.0.0.1:{port}/execution/",
        "core.simple_auth_manager_users": "admin:admin,user:user,viewer:viewer",
        "core.simple_auth_manager_passwords_file": str(home / "passwords.json"),
        "api.host": "127.0.0.1",
        "api.port": str(port),
        "api.base_url": f"http://127.0.0.1:{port}",
        "api.workers": "1",
        "api.secret_key": secrets.token_hex(32),
        "api.expose_config": "True",
        "api_auth.jwt_secret": secrets.token_hex(32),
        "api_auth.jwt_issuer": "sandbox",
        "dag_processor.refresh_interval": "1",
        "dag_processor.bundle_refresh_check_interval": "1",
        "dag_processor.min_file_process_interval": _PARSE_AGAIN_AFTER,
    }


def environment(
    major: int, binaries: Path, home: Path, port: int, database_url: str | None, overrides: dict[str, str]
) -> dict[str, str]:
    """Returns the environment for all of Airflow's processes. `overrides` are keyed `section.key`."""
    database = database_url or f"sqlite:///{home / 'airflow.db'}"
    settings = {
        **_BOTH,
        **(_airflow_2(port, database_url is None) if major == 2 else _airflow_3(port, home)),
        "database.sql_alchemy_conn": database.replace("postgresql://", "postgresql+psycopg2://", 1),
        **overrides,
    }
    # The developer's own Airflow settings are dropped, since they could point at a database that matters.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("AIRFLOW", "PYTHON", "COV"))}
    return {
        **inherited,
        **{"AIRFLOW__" + key.upper().replace(".", "__"): value for key, value in settings.items()},
        "AIRFLOW_HOME": str(home),
        "PATH": f"{binaries}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "PYTHONWARNINGS": "ignore",
        "SCARF_ANALYTICS": "false",
        "NO_PROXY": "*",
        "no_proxy": "*",
    }
