"""Reads DAG files without running them, by interpreting a subset of Python. `files.read_files` is the way in."""
