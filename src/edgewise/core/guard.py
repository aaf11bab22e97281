"""Running the user's model so that it is left exactly as it was."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from edgewise.core.callables import Function, modules_in
from edgewise.core.errors import ModelError

# To save memory PyG can split messages, or make them again in the backward pass, where no mask would be.
_PLAIN_RUN = {"_decomposed_layers": 1, "ckpt_grad": False}


@contextmanager
def untouched(*models: nn.Module | None) -> Iterator[None]:
    """Inside the block the models are in eval mode and have cold caches. Nothing set on them survives.

    Gradients reach inputs and masks but no weight.
    """
    modules = list({id(m): m for model in models if model is not None for m in model.modules()}.values())
    weights = [weight for module in modules for _, weight in module._parameters.items() if weight is not None]
    if any(isinstance(weight, nn.UninitializedParameter) for weight in weights):
        raise ModelError("The model has lazy weights that were never initialised. Train or load it first.")
    scripted = [
        module for module in modules if isinstance(module, torch.jit.ScriptModule) and module.training
    ]
    modules = [module for module in modules if not isinstance(module, torch.jit.ScriptModule)]
    states = [dict(vars(module)) for module in modules]
    trainable = [weight for weight in weights if weight.requires_grad and weight.is_leaf]
    try:
        for module in modules:
            _prepare(vars(module))
        for module in scripted:
            module.training = False
        for weight in trainable:
            weight.requires_grad_(False)
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        for module in scripted:
            module.training = True
        for weight in trainable:
            weight.requires_grad_(True)
        for module, state in zip(modules, states, strict=True):
            vars(module).clear()
            vars(module).update(state)


def shuffled_copies(parts: list[Any], seed: int) -> list[Any]:
    """Copies in which the entries of each weight are in random order, which keeps its scale."""
    originals = nn.ModuleList(module for part in parts for module in modules_in(part).values())
    with untouched(originals):
        copies = copy.deepcopy(parts)
    model = copies[0].function if isinstance(copies[0], Function) else copies[0]
    shared = set(originals.modules())
    if shared & set(modules_in(model).values()):
        raise ModelError("The weights behind a plain function cannot be shuffled. Make it a torch.nn.Module.")
    own = nn.ModuleList(
        module for part in copies for module in modules_in(part).values() if module not in shared
    )
    generator = torch.Generator().manual_seed(seed)
    for weight in own.parameters():
        order = torch.randperm(weight.numel(), generator=generator).to(weight.device)
        weight.data = weight.data.flatten()[order].view(weight.shape)
    return copies


def _prepare(attributes: dict) -> None:
    attributes["training"] = False
    attributes["_buffers"] = {
        name: None if buffer is None else buffer.clone() for name, buffer in attributes["_buffers"].items()
    }
    # Compiled code skips PyG's hooks, and would be compiled again for every size of batch.
    if "_orig_mod" in attributes["_modules"]:
        attributes["forward"] = attributes["_modules"]["_orig_mod"].__call__
    attributes.pop("_compiled_call_impl", None)
    attributes.update({name: value for name, value in _PLAIN_RUN.items() if name in attributes})
    if "num_bwd_passes" in attributes:  # PyG's reversible layers
        attributes["disable"] = True
    # A warm cache holds the training graph, and would hide every change made to the edges.
    if attributes.get("cached") is True:
        attributes["cached"] = False
    for name, value in attributes.items():
        if name[0] != "_":
            if type(value) in (dict, list, set):  # a model may keep notes
                attributes[name] = value.copy()
        elif name.startswith("_cached"):
            attributes[name] = None
