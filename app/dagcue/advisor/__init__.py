"""Tools that give advice on DAG files and on an Airflow installation. The service does not import them."""
