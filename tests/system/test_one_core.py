"""A busy process keeps its threads together, and lets them go again."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

from dagcue.cli.one_core import follow_load


def test_every_thread_keeps_to_one_core_only_while_the_process_is_busy():
    allowed, seen = os.sched_getaffinity(0), []
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(threading.get_native_id).result()

        def shares():
            for share in (0.1, 0.65, 0.9, 0.65, 0.5):
                yield share
                assert os.sched_getaffinity(other) == os.sched_getaffinity(0) <= allowed
                seen.append(len(os.sched_getaffinity(other)))

        follow_load(shares(), allowed)
    assert seen == [len(allowed), len(allowed), 1, 1, len(allowed)]
