"""Loads DAG files and describes their DAGs as JSON. It runs in the user's Python, not in dagcue's.

It must import nothing of dagcue, and must run on Python 3.9 with Airflow 2 or 3.
"""
