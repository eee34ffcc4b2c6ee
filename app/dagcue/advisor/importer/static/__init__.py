"""Reads DAG files without running them, by interpreting a subset of Python. `files` is the way in.

The interpreter is in three layers: `expressions`, `calls` and `statements`. It tells `graph` of each call to
Airflow's API. Whatever it does not support is `UNKNOWN`. The linter's `trace` is looser: it follows every
branch, and knows only where each value came from.
"""
