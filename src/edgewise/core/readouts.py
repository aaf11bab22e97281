"""Telling readouts apart. A function is known by what it makes of some fixed node embeddings."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from edgewise.core.guard import untouched
from edgewise.core.instances import Instances
from edgewise.core.numbers import agree
from edgewise.core.target import Target


def describe_readout(target: Target, sample: Instances) -> Any:
    """Ready for JSON."""
    if not callable(target.readout):
        return target.readout
    width = target.probe(sample, torch.zeros_like(sample.covered, dtype=torch.bool)).states.size(1)
    return {"width": width, "pooled": _try_out(target, target.readout, width).tolist()}


def same_readout(target: Target, described: Any) -> bool:
    if not callable(target.readout) or not isinstance(described, dict):
        return target.readout == described
    pooled, known = _try_out(target, target.readout, described["width"]), torch.tensor(described["pooled"])
    return pooled.shape == known.shape and agree(pooled, known.to(pooled.dtype))


@torch.no_grad()
def _try_out(target: Target, readout: Callable, width: int) -> Tensor:
    dtype = next(target.model.parameters(), torch.empty(0)).dtype
    states = (1.5 + torch.arange(5.0 * width).sin()).view(5, width).to(target.device, dtype)
    with untouched(readout if isinstance(readout, nn.Module) else None):
        return readout(states, torch.tensor([0, 0, 1, 1, 1], device=target.device)).cpu()
