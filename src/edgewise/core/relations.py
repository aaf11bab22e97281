"""Layers that pass the messages of one relation after another, as `RGCNConv` does."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache

import torch
from torch import Tensor, nn


class Relations:
    """Follows a module's calls. After `see`, the attributes describe the round that is under way."""

    def __init__(self, module: nn.Module, hooks: ExitStack) -> None:
        self.edges = self.types = torch.empty(0)  # what the module was called with
        self.own: Tensor | None = None  # if the round has one relation's edges, which of those they are
        self._round = -1
        if _takes_types(type(module).forward):
            hooks.enter_context(module.register_forward_pre_hook(self._see_call, with_kwargs=True))

    def see(self, edges: object) -> bool:
        """Whether a round on these edges begins a new hop."""
        self._round, self.own = self._round + 1, None
        # A graph may have one relation only. A round on all edges is then still given the very same tensor.
        if self.edges.dim() == 2 and type(edges) is Tensor and edges is not self.edges:
            own = self.types == self._round
            self.own = own if torch.equal(edges, self.edges[:, own]) else None
        return self.own is None or self._round == 0

    def _see_call(self, module: nn.Module, args: tuple, kwargs: dict) -> None:
        given = inspect.signature(module.forward).bind(*args, **kwargs).arguments
        edges, types = given["edge_index"], given.get("edge_type")
        listed = type(edges) is Tensor and edges.layout == torch.strided
        typed = listed and isinstance(types, Tensor) and types.shape == edges.shape[1:]
        self.edges, self.types = (edges, given["edge_type"]) if typed else (torch.empty(0), torch.empty(0))
        self._round = -1


@cache
def _takes_types(forward: Callable) -> bool:
    return {"edge_index", "edge_type"} <= set(inspect.signature(forward).parameters)
