"""Reads DAG files by running them in the user's own Airflow environment. `files` is the way in.

`process` runs `dagcue_probe` there, and `decode` turns its reports into the model that `static` also gives.
"""
