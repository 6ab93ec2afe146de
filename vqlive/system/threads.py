"""Threading utilities: a parallel map, a prefetching thread, and a limit on BLAS threads."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice
from queue import Empty, Queue
from typing import Any, TypeVar

import numpy  # noqa: F401  # loads the BLAS library, so that threadpoolctl can find it
from threadpoolctl import OpenBLASController, ThreadpoolController, register

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

_POLL_INTERVAL_S = 0.2  # on Windows, Ctrl-C cannot interrupt a wait that has no timeout
_MAX_WORKERS = 8  # more would only contend for the GIL

# On the worker threads of `map_in_parallel`, this has the attribute `cancel_event`.
_worker_state = threading.local()

_blas_lock = threading.Lock()
_active_blas_limit_count = 0
_original_blas_thread_counts: list[int] = []


@contextmanager
def map_in_parallel(
    function: Callable[[ItemT], ResultT], items: Iterable[ItemT]
) -> Iterator[Iterator[Callable[[], ResultT]]]:
    """Apply `function` to `items` on a thread pool, and provide an iterator over result getters.

    The getters are in the order of `items`. Each returns its item's result or raises its error.
    At most two items per worker are submitted in advance. A single item runs on the caller's
    thread. Leaving the block early, as on Ctrl-C, discards the remaining items, and stops running
    ones at their next `raise_if_canceled`.
    """
    worker_count = min(_MAX_WORKERS, os.cpu_count() or 1)
    cancel_event = threading.Event()

    def initialize_worker() -> None:
        _worker_state.cancel_event = cancel_event

    pool = ThreadPoolExecutor(worker_count, "vqlive-batch", initialize_worker)
    remaining_items = iter(items)
    first_items = list(islice(remaining_items, 2))

    def submit_items() -> Iterator[Callable[[], ResultT]]:
        futures = deque[Future[ResultT]]()
        for item in chain(first_items, remaining_items):
            futures.append(pool.submit(function, item))
            if len(futures) > 2 * worker_count:
                yield partial(_wait_for_result, futures.popleft())
        while futures:
            yield partial(_wait_for_result, futures.popleft())

    with limit_blas_threads():
        try:
            if len(first_items) > 1:
                yield submit_items()
            else:
                yield (partial(function, item) for item in first_items)
        finally:
            cancel_event.set()
            pool.shutdown(cancel_futures=True)


def _wait_for_result(future: Future[ResultT]) -> ResultT:
    while not future.done():
        wait([future], _POLL_INTERVAL_S)
    return future.result()


def raise_if_canceled() -> None:
    """Raise `CancelledError` on a worker thread whose `map_in_parallel` block has been left.

    Long-running work calls this periodically, so that the block need not wait for it to finish.
    """
    if hasattr(_worker_state, "cancel_event") and _worker_state.cancel_event.is_set():
        raise CancelledError


@dataclass(frozen=True)
class _EndOfStream:
    """The last entry in the queue of `prefetch_batches`, with the producer's exception if any."""

    error: BaseException | None = None


def prefetch_batches(
    items: Generator[ItemT, None, None], thread_name: str, max_queue_size: int
) -> Generator[list[ItemT], None, None]:
    """Run the generator `items` on its own thread, and yield lists of the items that are queued.

    Python handles signals only on the main thread. Ctrl-C therefore reaches the consumer at once,
    even while `items` is blocked, and is never raised in a library callback that would discard it.
    An exception from `items` is raised in the consumer, after the items that precede it.
    """
    queue: Queue[ItemT | _EndOfStream] = Queue(max_queue_size)
    cancel_event = threading.Event()

    def produce_items() -> None:
        try:
            with closing(items):
                for item in items:
                    queue.put(item)
                    if cancel_event.is_set():
                        return
        except BaseException as error:
            queue.put(_EndOfStream(error))
        else:
            queue.put(_EndOfStream())

    threading.Thread(target=produce_items, name=thread_name, daemon=True).start()
    try:
        while True:
            raise_if_canceled()
            try:
                entries = [queue.get(timeout=_POLL_INTERVAL_S)]
            except Empty:
                continue
            entries += [queue.get() for _ in range(queue.qsize())]
            batch = [entry for entry in entries if not isinstance(entry, _EndOfStream)]
            if batch:
                yield batch
            last_entry = entries[-1]
            if isinstance(last_entry, _EndOfStream):
                if last_entry.error is not None:
                    raise last_entry.error
                return
    finally:
        cancel_event.set()
        for _ in range(queue.qsize()):  # unblocks a producer that waits on a full queue
            queue.get()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. On matrices as small as vqlive's, more would only busy-wait.

    The limit is process-wide, so the last thread to leave the block restores the original setting.
    """
    global _active_blas_limit_count
    with _blas_lock:
        if not _active_blas_limit_count:
            _original_blas_thread_counts[:] = [
                controller.get_num_threads() for controller in _find_blas_controllers()
            ]
            _set_blas_thread_counts([1] * len(_original_blas_thread_counts))
        _active_blas_limit_count += 1
    try:
        yield
    finally:
        with _blas_lock:
            _active_blas_limit_count -= 1
            if not _active_blas_limit_count:
                _set_blas_thread_counts(_original_blas_thread_counts)


def _set_blas_thread_counts(thread_counts: list[int]) -> None:
    if max(_original_blas_thread_counts, default=1) == 1:
        return
    for controller, thread_count in zip(_find_blas_controllers(), thread_counts, strict=True):
        controller.set_num_threads(thread_count)
    # Otherwise threadpoolctl would ignore later calls from every other thread.
    OpenBLASController.clear_controlling_thread()


class _WindowsOpenBLASController(OpenBLASController):  # type: ignore[misc]
    """Matches the DLL name that NumPy 2.6 introduced, which threadpoolctl does not recognize."""

    filename_prefixes = ("scipy_openblas",)


@cache
def _find_blas_controllers() -> list[Any]:
    register(_WindowsOpenBLASController)
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
