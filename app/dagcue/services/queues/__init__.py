"""Consumes queues, keeps their dead letters, and reports their status."""
