"""The doctor's checks. Each module has a pure `check` function that takes facts and yields findings."""
