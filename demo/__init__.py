"""`make demo`, which runs dagcue, a real Airflow and a sample company on loopback. It is not packaged."""
