"""Builds the Flask application, and does the start-up that every process needs."""

import gc
import os
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from flask import Flask

from dagcue.api.mount import mount_api
from dagcue.config.load import ConfigError
from dagcue.config.settings import Settings
from dagcue.console.mount import mount_console
from dagcue.core.errors import ServiceUnavailable
from dagcue.gateways.airflow.transport import load_client
from dagcue.gateways.settings import load_settings
from dagcue.logs import configure_logs
from dagcue.services.auth.tokens import first_admin_token
from dagcue.services.operations.startup import build_runtime, prepare
from dagcue.services.runtime.runtime import Runtime


def build_app(rt: Runtime, is_working: Callable[[], bool] = lambda: True) -> Flask:
    """Returns the application with the API and the console. `/readyz` fails while `is_working` is false."""
    app = Flask("dagcue", static_folder=None)
    mount_api(app, rt, is_working)
    mount_console(app, rt)
    return app


def start_up(config: Path | None, *, serves_api: bool) -> Settings:
    """Loads the settings and migrates the database, or exits with a one-line error.

    It leaves no connection open, so the caller may fork afterwards.
    """
    try:
        settings = load_settings(config, os.environ)
        configure_logs(settings)
        with closing(build_runtime(settings)) as rt:
            prepare(rt)
            token = first_admin_token(rt) if serves_api else None
    except (ConfigError, ServiceUnavailable) as error:
        sys.exit(f"dagcue: {error}")
    # Print it straight away. The token is already stored, so stopping before it is shown would lose it.
    if token:
        print(
            f"This admin token is shown only once. Keep it:\n\n    export DAGCUE_TOKEN={token}\n", flush=True
        )
    if settings.airflow:
        # Import Airflow's client once, before forking, so that no request or launch has to wait for it.
        load_client()
    # Otherwise every full garbage collection would walk all imported objects, and so copy the memory that
    # forked processes share.
    gc.freeze()
    return settings


def create_app() -> Flask:
    """Returns the application for any WSGI server. It has no worker: run `dagcue worker` beside it."""
    rt = build_runtime(start_up(None, serves_api=True))
    app = build_app(rt)
    # The WSGI server may fork after this call, and a thread does not survive a fork.
    app.before_request(rt.presence.keep_alive)
    return app
