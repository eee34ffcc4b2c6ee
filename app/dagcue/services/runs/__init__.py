"""Launching ready decisions in Airflow, and following their runs to the end."""
