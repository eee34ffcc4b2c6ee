"""The format of a rule test, and what its `expect` step means."""
