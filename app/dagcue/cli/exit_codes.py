"""How a command ends. Scripts depend on these numbers."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    # The input is wrong or the request cannot be carried out. Trying again will not help.
    REFUSED = 1
    USAGE = 2
    # No usable answer from dagcue. Trying again may help.
    UNREACHABLE = 3
    DENIED = 4
    NOT_FOUND = 5
    # The command worked, and what it watched or compared did not come out well.
    OUTCOME = 6
    STILL_OPEN = 7
    INTERRUPTED = 130


class Failure(Exception):
    """Ends the command with these lines on standard error."""

    def __init__(self, exit_code: Exit, message: str, *details: str) -> None:
        super().__init__(message)
        self.exit_code, self.message, self.details = exit_code, message, details
