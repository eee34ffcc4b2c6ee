"""`dagcue doctor`: gathers facts about an Airflow, then passes them to the pure functions in `checks`."""
