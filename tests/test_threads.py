"""Nested calls of parallel_map share their threads."""

import threading
import time

import pytest

from maxent._util.threads import both, parallel_map


def test_calls_inside_calls_never_have_more_threads_at_work_than_the_outermost_allows():
    working, counts = set(), []

    def work(item):
        working.add(threading.get_ident())
        counts.append(len(working))
        time.sleep(0.005)
        working.remove(threading.get_ident())
        return item

    assert parallel_map(lambda _: parallel_map(work, range(12), 3), range(3), 3) == [list(range(12))] * 3
    assert max(counts) == 3


def test_a_thread_that_runs_out_of_work_helps_the_other():
    together = threading.Barrier(2)
    assert sorted(both(lambda: None, lambda: parallel_map(together.wait, [10, 10], 2), 2)[1]) == [0, 1]


@pytest.mark.parametrize("failing", range(4))
def test_an_error_on_any_thread_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda outer: parallel_map(lambda inner: 1 / (outer - failing or inner), range(3), 2), range(4), 2)
