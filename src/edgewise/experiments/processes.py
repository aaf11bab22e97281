"""Measuring a job's memory."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from typing import Any

import psutil


@contextmanager
def watching_memory() -> Iterator[list[int]]:
    process, finished = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not finished.wait(0.005):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    yield sizes
    finished.set()


def in_a_new_process(job: Callable, *arguments: object) -> Any:
    """Memory that one job has freed would hide the next one's needs."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()
