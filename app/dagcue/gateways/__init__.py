"""Clients for Airflow, data sources and alert channels. They return failures as values."""
