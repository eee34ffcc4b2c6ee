"""A rule: its schema, its validation, and the input that it listens for."""
