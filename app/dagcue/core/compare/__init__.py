"""Sets the decisions of a rule in shadow beside the real runs of its DAG."""
