"""Which of the graph's nodes a layer's rows stand for: all, those of one type, or those that a pool kept."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn.pool.select import Select
from torch_geometric.typing import EdgeType

from edgewise.core.marking import layers_of
from edgewise.core.relations import Relations
from edgewise.core.views import View


class Numbering:
    """Follows one call of the model. It only watches, and refuses nothing."""

    def __init__(self, model: nn.Module, view: View) -> None:
        self.model, self.view, self.layers = model, view, layers_of(model)
        self.count = view.flat.num_nodes
        self.rows = view.shown.rows
        self.relations: dict[nn.Module, Relations] = {}
        self.depth = -1  # of the round of messages that is under way
        self._lists = {name: view.shown.graph[name].edge_index for name in view.shown.columns}
        self._types: dict[nn.Module, EdgeType | None] = {}
        self._in_this_hop: set[EdgeType | None] = {None}
        self._kept: list[Tensor] = []

    @contextmanager
    def attached(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for module in self.model.modules():
                if isinstance(module, Select):
                    hooks.enter_context(module.register_forward_hook(self._see_selection))
            for layer in self.layers:
                self.relations[layer] = Relations(layer, hooks)
                hooks.enter_context(layer.register_propagate_forward_pre_hook(self._see_round))
                if self.rows:
                    hooks.enter_context(layer.register_forward_pre_hook(self._see_call, with_kwargs=True))
            yield

    def edge_type(self, layer: nn.Module) -> EdgeType | None:
        """The one whose edges the layer was last given, if there is one."""
        return self._types.get(layer)

    def candidates(self, count: int) -> list[Tensor | None]:
        """What `count` rows may stand for, the likeliest first. None is the graph's own order."""
        if self.rows:
            return [torch.cat(list(self.rows.values()))] if count == self.count else []
        kept: list[Tensor | None] = [rows for rows in reversed(self._kept) if len(rows) == count]
        return [*kept, None] if count >= self.count else kept

    def entering(self, layer: nn.Module, value: object) -> Tensor | None:
        """A layer's input with a row for each of the graph's nodes, if it can be had."""
        pair = value if isinstance(value, tuple) and len(value) == 2 else (value, value)
        if (edge_type := self.edge_type(layer)) is None or isinstance(value, Mapping):
            return self.spread(pair[0], layer in self.layers)
        return self.spread({edge_type[-1]: pair[1], edge_type[0]: pair[0]})

    def leaving(self, layer: nn.Module, value: object) -> Tensor | None:
        states, edge_type = value[0] if isinstance(value, tuple) else value, self.edge_type(layer)
        if edge_type is None or isinstance(states, Mapping):
            return self.spread(states, layer in self.layers)
        return self.spread({edge_type[-1]: states})

    def spread(self, value: object, of_nodes: bool = False) -> Tensor | None:
        """Nodes that have no row get zeros, as do the columns that a narrower type lacks.

        If the rows are known to be `of_nodes`, any past the graph's are virtual nodes, and are dropped.
        """
        if isinstance(value, Mapping):
            own = ((self.rows[name], states) for name, states in value.items() if name in self.rows)
            parts = [(rows, states.flatten(1)) for rows, states in own if _has_rows(states) == len(rows)]
        elif (count := _has_rows(value)) is not None and (found := self.candidates(count)):
            assert isinstance(value, Tensor)
            if found[0] is None:
                return value[: self.count].flatten(1) if of_nodes or count == self.count else None
            parts = [(found[0], value.flatten(1))]
        else:
            parts = []
        if not parts:
            return None
        spread = parts[0][1].new_zeros(self.count, max(states.size(1) for _, states in parts))
        for rows, states in parts:
            spread[rows, : states.size(1)] = states.to(spread.dtype)
        return spread

    def _see_selection(self, module: nn.Module, inputs: tuple, selection: Any) -> None:
        for rows in self.candidates(selection.num_nodes)[:1]:
            self._kept.append(selection.node_index if rows is None else rows[selection.node_index])

    def _see_call(self, layer: nn.Module, args: tuple, kwargs: dict) -> None:
        self._types[layer] = next(filter(None, map(self._type_of, (*args, *kwargs.values()))), None)

    def _see_round(self, layer: nn.Module, inputs: tuple) -> None:
        """The edge types of one layer make one hop together. The next begins when one of them comes again."""
        if self.rows:
            self._types[layer] = self._type_of(inputs[0]) or self.edge_type(layer)
        edge_type = self.edge_type(layer)
        if self.relations[layer].see(inputs[0]) and (not edge_type or self._in_this_hop & {None, edge_type}):
            self.depth, self._in_this_hop = self.depth + 1, set()
        self._in_this_hop.add(edge_type)

    def _type_of(self, edges: object) -> EdgeType | None:
        if not isinstance(edges, Tensor) or edges.dtype != torch.long or edges.layout != torch.strided:
            return None
        found = [name for name, own in self._lists.items() if own is edges]
        found = found or [
            name for name, own in self._lists.items() if own.numel() and torch.equal(own, edges)
        ]
        return found[0] if len(found) == 1 else None


def _has_rows(value: object) -> int | None:
    usable = isinstance(value, Tensor) and value.dim() >= 2 and value.layout == torch.strided
    return len(value) if usable and isinstance(value, Tensor) and value.is_floating_point() else None
