"""Waiting on a condition, where a sleep would be too short or too long."""

import time


def eventually(fn, timeout=10.0, longest_pause=0.25):
    """Calls `fn` until it returns something true, and returns that. A failed assertion means "not yet"."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while True:
        late = time.monotonic() > deadline
        try:
            if result := fn():
                return result
        except AssertionError:
            if late:
                raise
        else:
            assert not late, f"{getattr(fn, '__name__', fn)} still gave {result!r} after {timeout:g} s"
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
