"""Comparing outputs, and drawing random numbers without disturbing the user's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor

Function = TypeVar("Function", bound=Callable)


def agree(first: Tensor, second: Tensor, among: Tensor | None = None) -> bool:
    """Whether two outputs differ by no more than sums taken in another order can explain."""
    tolerance = max(1e-4, 4 * torch.finfo(first.dtype).eps)
    size = (second if among is None else among).abs().max().clamp(min=0.01)
    return bool((first - second).abs().max() <= tolerance * size)


def full_precision(function: Function) -> Function:
    """The user's autocast is meant for their model, and not for our networks."""
    return torch.autocast("cpu", enabled=False)(torch.autocast("cuda", enabled=False)(function))


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's generators inside the block, and put them back afterwards."""
    on_cuda = [device] if device is not None and device.type == "cuda" else []
    with torch.random.fork_rng(devices=on_cuda):
        torch.default_generator.manual_seed(int(seed))
        for gpu in on_cuda:
            torch.cuda.default_generators[gpu.index or 0].manual_seed(int(seed))
        yield
