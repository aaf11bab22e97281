"""Doing the parts of a long job on every core, with the same result as on one."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context, parent_process
from typing import Any, TypeVar

import joblib
import torch

from edgewise.core.errors import EdgewiseError
from edgewise.core.progress import silenced

FEWEST_TO_SHARE = 4  # parts. Fewer are done before other processes have started.

Part = TypeVar("Part")
Result = TypeVar("Result")

_work: Callable[[Any], Any]  # in a worker


def in_order(
    prepare: Callable[[], Callable[[Part], Result]], parts: Iterable[Part], count: int, workers: int | None
) -> Generator[Result, None, None]:
    """Each process calls `prepare` once, and what that returns on its parts. Few are read ahead."""
    if workers is None:
        cores = joblib.cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        workers = 1 if torch.cuda.is_available() or count < FEWEST_TO_SHARE else cores
    if (workers := min(workers, count)) <= 1:
        yield from _here(prepare(), parts)
        return
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start, (prepare,))
    waiting: deque[Future] = deque()
    try:
        for part in parts:
            waiting.append(pool.submit(_do, part))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenProcessPool as error:
        raise EdgewiseError(
            "A worker was killed, perhaps for lack of memory. Try fewer --workers."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _here(work: Callable[[Part], Result], parts: Iterable[Part]) -> Iterator[Result]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as in a worker: more would add up in another order
    try:
        for part in parts:
            with silenced():
                result = work(part)
            yield result
    finally:
        torch.set_num_threads(threads)


def _start(prepare: Callable[[], Callable]) -> None:
    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    torch.set_num_threads(1)
    _work = prepare()


def _end_with_the_parent() -> None:
    parent = parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _do(part: object) -> Any:
    with silenced():
        return _work(part)
