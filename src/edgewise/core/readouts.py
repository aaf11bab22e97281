"""Telling readouts apart. A function is known by what it makes of some fixed node embeddings."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from edgewise.core.callables import modules_in
from edgewise.core.guard import untouched
from edgewise.core.instances import Instances
from edgewise.core.numbers import agree
from edgewise.core.target import Target


def describe_readout(target: Target, sample: Instances) -> Any:
    """Ready for JSON."""
    if not callable(target.readout):
        return target.readout
    states = target.probe(sample, torch.zeros_like(sample.covered, dtype=torch.bool)).states
    width = (
        {name: own.size(1) for name, own in states.items()} if isinstance(states, dict) else states.size(1)
    )
    return {"width": width, "pooled": _try_out(target, target.readout, width).tolist()}


def same_readout(target: Target, described: Any) -> bool:
    if not callable(target.readout) or not isinstance(described, dict):
        return target.readout == described
    pooled, known = _try_out(target, target.readout, described["width"]), torch.tensor(described["pooled"])
    return pooled.shape == known.shape and agree(pooled, known.to(pooled.dtype))


@torch.no_grad()
def _try_out(target: Target, readout: Callable, width: int | dict[str, int]) -> Tensor:
    def states(width: int) -> Tensor:
        return (1.5 + torch.arange(5.0 * width).sin()).view(5, width).to(target.device, dtype)

    dtype = next(target.model.parameters(), torch.empty(0)).dtype
    which = torch.tensor(
        [[0, 2], [1, 4]] if target.level == "link" else [0, 0, 1, 1, 1], device=target.device
    )
    with untouched(*modules_in(readout).values()):
        if isinstance(width, int):
            return readout(states(width), which).cpu()
        typed = {name: states(own) for name, own in width.items()}
        return readout(typed, which if target.level == "link" else dict.fromkeys(width, which)).cpu()
