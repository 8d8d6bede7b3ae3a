"""Signals, threads and forks."""

import multiprocessing
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import kpconv
import numpy as np
import pytest
from built import run
from comparing import normal

POINTS = normal(20_000, 3)

# Left alone, each would take ten seconds or far more.
LONG_CALLS = {
    "kernel points": "kpconv.make_kernel_points(65536, 1)",
    "threads": "kpconv.max_pool(features, table)",
    "one thread": "kpconv.max_pool(features, table, device=kpconv.Context('cpu', 1))",
    "segment": "model.segment(np.outer(np.arange(100_000), [1000, 0, 0]), device='cpu')",
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call_and_the_next_one_works(name):
    code = f"""
import os, signal, threading, time, numpy as np, kpconv
model, features, table = kpconv.Model.load(), np.ones((1, 1 << 13)), np.zeros((1 << 16, 1 << 10), np.int32)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
start = time.thread_time()
try:
    {LONG_CALLS[name]}
except KeyboardInterrupt:
    print(time.thread_time() - start < 3, kpconv.knn_search(np.eye(3), np.eye(3), 1).ravel())
"""
    done = run(sys.executable, "-c", code, timeout=60)
    assert (done.stdout, done.stderr) == ("True [0 1 2]\n", "")


@pytest.mark.parametrize("count", [2, 5])
def test_a_context_outlives_several_signal_handlers_that_raise_at_once(count):
    code = f"""
import signal, threading, numpy as np, kpconv
signals = range(signal.SIGRTMIN, signal.SIGRTMIN + {count})
def handler(*_):
    if not over:
        raise KeyError
def send():
    for number in signals:
        signal.pthread_kill(threading.main_thread().ident, number)
for number in signals:
    signal.signal(number, handler)
model, context, over = kpconv.Model.load(), kpconv.Context("cpu", 1), False
features, table = np.ones((1, 1 << 13), np.float32), np.zeros((1 << 16, 1 << 10), np.int32)
threading.Timer(0.3, send).start()
try:
    kpconv.max_pool(features, table, device=context)
except KeyError:
    over = True
print(over, len(model.segment(np.eye(3), device=context)))
"""
    assert run(sys.executable, "-c", code, timeout=60).stdout == "True 3\n"


def test_the_interpreter_may_end_while_a_daemon_thread_is_in_a_call():
    code = """
import threading, time, kpconv
threading.Thread(target=kpconv.make_kernel_points, args=(65536, 1), daemon=True).start()
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)
slow = Slow()
time.sleep(0.1)
"""
    assert run(sys.executable, "-c", code, timeout=60).stderr == ""


@pytest.mark.parametrize("shared", [False, True])
def test_threads_get_their_own_results(shared):
    device = kpconv.Context("cpu") if shared else "cpu"
    with ThreadPoolExecutor(4) as threads:
        found = list(
            threads.map(lambda k: kpconv.knn_search(POINTS[:2000], POINTS, k, device=device), range(1, 13))
        )
    assert all(np.array_equal(table, found[-1][:, :k]) for k, table in enumerate(found, 1))


def test_a_callback_may_call_the_library_but_not_on_its_own_context():
    model, seen = kpconv.Model.load(), []
    model.segment(
        POINTS[:9],
        device="cpu",
        progress=lambda *_: seen.append(kpconv.knn_search(POINTS[:1], POINTS, 1).item()),
    )
    assert set(seen) == {0}
    context = kpconv.Context("cpu")
    with pytest.raises(ValueError, match="in use by another call"):
        model.segment(POINTS[:9], device=context, progress=lambda *_: context.threads)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_workers_get_the_rows_of_their_parent_even_if_it_is_in_a_call():
    model, busy, index = kpconv.Model.load(), kpconv.Context("cpu"), kpconv.SearchIndex(POINTS, 0.2)
    busy_index = kpconv.SearchIndex(POINTS[:9], device=busy)

    def results():
        searches = [kpconv.radius_search(POINTS, POINTS, 0.2, 8, device=device) for device in ("cpu", busy)]
        return [*searches, index.radius_search(POINTS, 0.2, 8), model.segment(POINTS, device="cpu")]

    def work():
        with pytest.raises(ValueError, match="when this process was forked"):
            busy_index.knn_search(POINTS[:1], 1)
        sys.exit(0 if all(map(np.array_equal, results(), expected)) else 1)

    def pause(*_):
        inside.set()
        leave.wait()

    expected, inside, leave = results(), threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: model.segment(POINTS[:9], device=busy, progress=pause))
    thread.start()
    inside.wait()
    workers = [multiprocessing.get_context("fork").Process(target=work, daemon=True) for _ in range(2)]
    for worker in workers:
        worker.start()
    leave.set()
    for waited in (thread, *workers):
        waited.join(60)
    assert [worker.exitcode for worker in workers] == [0, 0]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_that_drops_a_writer_leaves_the_file_to_its_parent():
    kpconv.Cloud(np.eye(9, 3)).write("in.las")
    reader = kpconv.CloudReader("in.las")
    writers = [kpconv.CloudWriter(reader, "out.las")]
    writers[0].write(next(iter(reader)))
    child = multiprocessing.get_context("fork").Process(target=writers.clear)
    child.start()
    child.join(60)
    writers[0].finish()
    assert (child.exitcode, len(kpconv.Cloud.read("out.las"))) == (0, 9)


def test_a_context_is_pickled_as_its_settings():
    copy = pickle.loads(pickle.dumps(kpconv.Context("cpu", threads=1)))
    assert (copy.device.id, copy.threads) == ("cpu", 1)


def test_what_cannot_be_pickled_says_what_to_pass():
    cloud = kpconv.Cloud(np.eye(3))
    cloud.write("in.las")
    reader = kpconv.CloudReader("in.las")
    writer = kpconv.CloudWriter(reader, "out.las")
    for owner in (
        cloud,
        reader,
        writer,
        kpconv.SearchIndex(POINTS[:9]),
        kpconv.Graph([1]),
        kpconv.LabelCounts(),
    ):
        with pytest.raises(TypeError, match=f"a {type(owner).__name__} .* pickled; pass "):
            pickle.dumps(owner)


EXIT_WITH_SESSIONS = """
import os
from kpconv import _context

# Stand-ins for a GPU. With this script's variables as their own, they would keep `kept` alive for ever.
exec('''
lib.kpconv_context_create = lambda options, context: 0
lib.kpconv_context_destroy = lambda context, write=os.write: write(1, b"destroyed ")
''', dict(lib=_context.lib, os=os))
_context.Session("cuda", 1, "standard", {stream})
os.write(1, b"exit ")
kept = _context.Session("cuda", 1, "standard", {stream})
"""


@pytest.mark.parametrize(("stream", "events"), [(None, "destroyed exit destroyed"), (100, "destroyed exit")])
def test_a_borrowed_stream_is_left_alone_at_exit(stream, events):
    assert run(sys.executable, "-c", EXIT_WITH_SESSIONS.format(stream=stream)).stdout.strip() == events
