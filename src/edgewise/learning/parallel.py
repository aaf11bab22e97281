"""Working together with the other processes that torchrun started. Outside `together`, a process is alone."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

LONGEST_WAIT = timedelta(days=7)  # one process may finish its part long before another

Value = TypeVar("Value")

# Not torch's own state: a user who trains with torch.distributed may fit an explainer in one process only.
_place: ContextVar[tuple[int, int]] = ContextVar("place", default=(0, 1))


@contextmanager
def together() -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    dist.init_process_group("gloo", timeout=LONGEST_WAIT)
    token = _place.set((dist.get_rank(), dist.get_world_size()))
    try:
        yield
        dist.barrier()
    finally:
        _place.reset(token)
        dist.destroy_process_group()


def rank() -> int:
    return _place.get()[0]


def size() -> int:
    return _place.get()[1]


def gather(value: Value) -> list[Value]:
    """Every process's value, by rank."""
    values = [value] * size()
    if size() > 1:
        dist.all_gather_object(values, value)
    return values


def of_the_first(value: Value) -> Value:
    return gather(value)[0]


def share(batch: Tensor) -> Tensor:
    """A batch that has fewer than two items for each process is not divided."""
    return batch[rank() :: size()] if len(batch) >= 2 * size() else batch


def copy_from_first(tensors: Iterable[Tensor]) -> None:
    for tensor in tensors if size() > 1 else ():
        dist.broadcast(tensor, 0)


def average(tensors: list[Tensor]) -> None:
    """In place, and in one message. Counters stay as they are."""
    if size() > 1 and (floats := [tensor for tensor in tensors if tensor.is_floating_point()]):
        dist.all_reduce(sums := torch.cat([tensor.flatten() for tensor in floats]))
        for tensor, own in zip(floats, sums.split([tensor.numel() for tensor in floats]), strict=True):
            tensor.copy_(own.view_as(tensor) / size())


def average_gradients(module: nn.Module) -> None:
    if size() > 1:
        weights = [weight for weight in module.parameters() if weight.requires_grad]
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
        average(gradients)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
