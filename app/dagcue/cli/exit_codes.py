"""The exit codes of commands. Scripts depend on these numbers."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    # The input is wrong or the request cannot be carried out. Trying again will not help.
    REFUSED = 1
    USAGE = 2
    # dagcue gave no usable answer. Trying again may help.
    UNREACHABLE = 3
    DENIED = 4
    NOT_FOUND = 5
    # The command worked, but what it waited for did not succeed, or `--exit-code` found a change.
    OUTCOME = 6
    # `--timeout` passed before the decision or backfill ended, or `compare` has nothing to go by yet.
    STILL_OPEN = 7
    INTERRUPTED = 130


class Failure(Exception):
    """An error that ends the command with `exit_code`. Its message and details go to standard error."""

    def __init__(self, exit_code: Exit, message: str, *details: str) -> None:
        super().__init__(message)
        self.exit_code, self.message, self.details = exit_code, message, details
