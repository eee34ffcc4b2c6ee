"""Builds the rules for one DAG, and the findings that say how to edit it."""
