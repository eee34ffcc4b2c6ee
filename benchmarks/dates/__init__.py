"""Checks the dates in the drafts of `dagcue import` against a real Airflow."""
