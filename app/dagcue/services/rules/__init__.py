"""Validating, saving and reading rules and calendars."""
