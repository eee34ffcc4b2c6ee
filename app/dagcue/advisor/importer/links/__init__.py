"""Turns the ways in which one DAG starts another, triggers and assets, into `dag` conditions."""
