"""Batches are sized by how long they take."""

from dagcue.services.runtime.pacing import SLICE_SECONDS, Pacing


class Timer:
    seconds = 0.0

    def __call__(self):
        return self.seconds


def limits(cost, rounds, waiting=10_000, pacing=None, timer=None):
    """Returns the limit of each batch, when an item takes `cost` seconds."""
    timer = timer or Timer()
    pacing = pacing or Pacing(timer, SLICE_SECONDS)
    found = []
    for _ in range(rounds):
        with pacing.batch("work", 500) as batch:
            batch.done = min(batch.limit, waiting)
            timer.seconds += cost * batch.done
        found.append(batch.limit)
    return found


def test_cheap_work_doubles_up_to_the_largest_size():
    assert limits(0, 6) == [50, 100, 200, 400, 500, 500]


def test_costly_work_shrinks_to_what_fits_in_a_slice():
    assert limits(SLICE_SECONDS / 20.5, 3) == [50, 20, 20]


def test_a_batch_is_never_so_small_that_it_is_all_overhead():
    assert limits(10, 3) == [50, 10, 10]


def test_a_quick_batch_that_was_not_full_teaches_nothing():
    assert limits(SLICE_SECONDS / 10, 3, waiting=1) == [50, 50, 50]


def test_a_countdown_is_late_only_once_its_time_has_passed():
    timer = Timer()
    is_late = Pacing(timer, SLICE_SECONDS).countdown(2)
    timer.seconds = 2
    assert not is_late()
    timer.seconds = 2.1
    assert is_late()
