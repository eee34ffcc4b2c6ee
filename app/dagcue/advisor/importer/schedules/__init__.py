"""Works out when Airflow runs a DAG, and which schedules and partitions of a rule stand for that."""
