"""The client for the REST API of Airflow 2 and Airflow 3."""
