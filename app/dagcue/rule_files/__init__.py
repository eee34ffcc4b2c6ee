"""Finds, reads and checks the files in which users keep rules, tests and calendars."""
