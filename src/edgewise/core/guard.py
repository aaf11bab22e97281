"""Running the user's model so that it is left exactly as it was."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from edgewise.core.errors import ModelError


@contextmanager
def untouched(*models: nn.Module | None) -> Iterator[None]:
    """Inside the block the models are in eval mode and have cold caches. Nothing set on them survives.

    Gradients reach inputs and masks but no weight.
    """
    modules = list({id(m): m for model in models if model is not None for m in model.modules()}.values())
    weights = [weight for module in modules for weight in module._parameters.values() if weight is not None]
    if any(isinstance(weight, nn.UninitializedParameter) for weight in weights):
        raise ModelError("The model has lazy weights that were never initialised. Train or load it first.")
    states = [dict(vars(module)) for module in modules]
    trainable = [weight for weight in weights if weight.requires_grad and weight.is_leaf]
    try:
        for module in modules:
            _prepare(vars(module))
        for weight in trainable:
            weight.requires_grad_(False)
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        for weight in trainable:
            weight.requires_grad_(True)
        for module, state in zip(modules, states, strict=True):
            vars(module).clear()
            vars(module).update(state)


def shuffled_copies(parts: list[Any], seed: int) -> list[Any]:
    """Copies in which the entries of each weight are in random order, which keeps its scale."""
    modules = [part for part in parts if isinstance(part, nn.Module)]
    with untouched(*modules):
        copies = copy.deepcopy(nn.ModuleList(modules))
    generator = torch.Generator().manual_seed(seed)
    for weight in copies.parameters():
        order = torch.randperm(weight.numel(), generator=generator).to(weight.device)
        weight.data = weight.data.flatten()[order].view(weight.shape)
    remaining = iter(copies)
    return [next(remaining) if isinstance(part, nn.Module) else part for part in parts]


def _prepare(attributes: dict) -> None:
    attributes["training"] = False
    attributes["_buffers"] = {
        name: None if buffer is None else buffer.clone() for name, buffer in attributes["_buffers"].items()
    }
    # A warm cache holds the training graph, and would hide every change made to the edges.
    if attributes.get("cached") is True:
        attributes["cached"] = False
    for name in attributes:
        if name.startswith("_cached"):
            attributes[name] = None
