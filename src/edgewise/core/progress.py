"""Progress on standard error."""

import io
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm import tqdm

SECONDS_BETWEEN_LINES = 10.0

Item = TypeVar("Item")

_silent = ContextVar("silent", default=False)


@contextmanager
def silenced() -> Iterator[None]:
    """For the parts of a job that shows its own progress."""
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)


def progress(description: str, total: int) -> tqdm:
    """A bar that appears once a step proves slow. In a log it is a whole line now and then."""
    if _silent.get():
        return tqdm(disable=True)
    if sys.stderr.isatty():
        return tqdm(desc=description, total=total, delay=2, mininterval=0.2, unit="", dynamic_ncols=True)
    return tqdm(
        desc=description,
        total=total,
        file=_Lines(),
        bar_format="{desc}: {n_fmt} of {total_fmt} after {elapsed}{postfix}",
        delay=SECONDS_BETWEEN_LINES,
        mininterval=SECONDS_BETWEEN_LINES,
        miniters=1,
        position=0,  # a nested bar would otherwise move the cursor
    )


def tracked(items: Collection[Item], description: str) -> Iterator[Item]:
    with progress(description, len(items)) as bar:
        for item in items:
            yield item
            bar.update()


class _Lines(io.TextIOBase):
    """Turns each redrawing of a bar into a line of its own."""

    def write(self, text: str) -> int:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)
        return len(text)
