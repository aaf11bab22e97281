"""Progress on standard error."""

import sys
from collections.abc import Collection, Iterator
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(description: str, total: int) -> tqdm:
    """A bar that appears once a step proves slow. In a log it is redrawn seldom."""
    interval = 0.2 if sys.stderr.isatty() else 5
    return tqdm(desc=description, total=total, delay=2, mininterval=interval, unit="", dynamic_ncols=True)


def tracked(items: Collection[Item], description: str) -> Iterator[Item]:
    with progress(description, len(items)) as bar:
        for item in items:
            yield item
            bar.update()
