import os
import threading
import time

import joblib
import pytest

from cellbits.errors import InputError
from cellbits.parallel import run_tasks, worker_count


@pytest.mark.parametrize("options", [{"n_jobs": 1}, {"n_jobs": 3, "threads": True}, {"n_jobs": 2}])
def test_results_keep_the_order_of_the_items(options):
    def square(number):
        time.sleep(0.05 if number == 0 else 0)
        return number**2, os.getpid()

    squares, pids = zip(*run_tasks(square, iter(range(6)), **options), strict=True)
    assert squares == (0, 1, 4, 9, 16, 25)
    assert (os.getpid() not in pids) == (options == {"n_jobs": 2})


def test_threads_run_at_the_same_time():
    meeting = threading.Barrier(2, timeout=30)
    assert sorted(run_tasks(lambda _: meeting.wait(), "ab", n_jobs=2, threads=True)) == [0, 1]


@pytest.mark.parametrize("threads", [True, False])
def test_a_task_raises_its_own_error(threads):
    def refuse(item):
        raise InputError("no such gene")

    with pytest.raises(InputError, match="no such gene"):
        list(run_tasks(refuse, range(2), n_jobs=2, threads=threads))


def test_no_items_give_no_results():
    assert list(run_tasks(abs, [])) == []


def test_worker_count_follows_scikit_learn(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    assert [worker_count(n) for n in (None, -1, -2, -20, 3)] == [8, 8, 7, 1, 3]
    with pytest.raises(InputError, match="must not be 0"):
        worker_count(0)
