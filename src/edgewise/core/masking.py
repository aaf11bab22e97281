"""Scaling and replacing messages."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.aggr import MeanAggregation, SumAggregation

from edgewise.core.errors import InputError
from edgewise.core.messages import MessageEditor, along_edges, edge_dim, ends_of

# One for all of a round's messages, or a function of those messages, a row each, and their receivers.
Baseline = Tensor | Callable[[Tensor, Tensor], Tensor]


class Scaling(MessageEditor):
    """Multiplies each message by its edge's weight, in every layer.

    Degrees, attention and means are normalised again, so that a weight of 0 acts like deletion.
    """

    def __init__(self, model: nn.Module, edge_index: Tensor, weights: Tensor) -> None:
        super().__init__(model, edge_index)
        self.weights = weights
        self._weighted: set[nn.Module] = set()  # modules whose current call already has the weights
        self._improved = {module for module in self.names if getattr(module, "improved", False)}

    def hook(self, module: MessagePassing, hooks: ExitStack) -> None:
        super().hook(module, hooks)
        hooks.enter_context(module.register_edge_update_forward_hook(self._weigh_attention))
        hooks.enter_context(module.register_forward_hook(lambda module, *_: self._weighted.discard(module)))
        if isinstance(module.aggr_module, SumAggregation) and _takes_edge_weight(type(module).forward):
            hooks.enter_context(module.register_forward_pre_hook(self._weigh_input, with_kwargs=True))

    def edit(self, module: MessagePassing, edges: Tensor, messages: Tensor) -> Tensor:
        if module in self._weighted:
            return messages
        weights = self.per_message(module, edges, self.weights)
        if isinstance(module.aggr_module, MeanAggregation):
            receivers = ends_of(module, edges)[1]
            weights = _normalise(weights, receivers) * receivers.bincount()[receivers]
        return messages * along_edges(weights, module, messages)

    def _weigh_input(self, module: MessagePassing, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        """Layers such as GCN take degrees before they pass messages, so they need the weights first."""
        call = inspect.signature(module.forward).bind(*args, **kwargs)
        weights = self.per_message(module, call.arguments["edge_index"], self.weights)
        if weights.requires_grad:  # the slope of degree^−½ is infinite at a node that lost every edge
            weights.register_hook(lambda slope: None if slope is None else slope.nan_to_num(0, 0, 0))
        given = call.arguments.get("edge_weight")
        if module in self._improved:  # GCNConv doubles its loops only when it is given weights
            module.improved = given is not None
        call.arguments["edge_weight"] = weights if given is None else given * weights.view_as(given)
        self._weighted.add(module)
        return call.args, call.kwargs

    def _weigh_attention(self, module: MessagePassing, inputs: tuple, attention: object) -> object:
        edges = inputs[0]
        if module in self._weighted or not isinstance(attention, Tensor):
            return attention
        weights = self.per_message(module, edges, self.weights)
        receivers = ends_of(module, edges)[1]
        if len(attention) != len(weights) or not _is_softmax(attention, receivers):
            return attention
        self._weighted.add(module)
        return _normalise(attention * weights.view(-1, *[1] * (attention.dim() - 1)), receivers)


class Replacing(MessageEditor):
    """In layer l, message ← gate × message + (1 − gate) × baseline. Normalisation stays as it was.

    There is a row of gates for each depth, and a baseline for each round. With `weighted`, a baseline gets
    the normalising weight or attention that the layer gave the message.
    """

    def __init__(
        self,
        model: nn.Module,
        edge_index: Tensor,
        gates: Tensor,
        baselines: Sequence[Baseline],
        weighted: bool,
    ) -> None:
        super().__init__(model, edge_index)
        self.gates = gates
        self.baselines = baselines
        self.weighted = weighted

    def edit(self, module: MessagePassing, edges: Tensor, messages: Tensor) -> Tensor:
        if self.depth >= len(self.gates) or len(self.layers) >= len(self.baselines):
            return messages  # reported once all layers are counted
        rows, baseline = messages.movedim(edge_dim(module, messages), 0), self.baselines[len(self.layers)]
        baseline = (baseline(rows, ends_of(module, edges)[1]) if callable(baseline) else baseline).to(rows)
        if self.weighted and (weights := self.weights_of(module, rows)) is not None:
            baseline = baseline * along_rows(weights, rows)
        gates = along_rows(self.per_message(module, edges, self.gates[self.depth]), rows)
        return (gates * rows + (1 - gates) * baseline).movedim(0, edge_dim(module, messages))

    def check_reached(self) -> None:
        super().check_reached()
        if (self.depth + 1, len(self.layers)) != (len(self.gates), len(self.baselines)):
            raise InputError(
                f"The model has {self.depth + 1} layers and {len(self.layers)} rounds of messages, but there "
                f"are gates for {len(self.gates)} and baselines for {len(self.baselines)}. Give one for each."
            )


def along_rows(values: Tensor, rows: Tensor) -> Tensor:
    return values.to(rows.dtype).view(*values.shape, *[1] * (rows.dim() - values.dim()))


@cache
def _takes_edge_weight(forward: Callable) -> bool:
    known = forward.__module__.startswith("torch_geometric.")  # elsewhere `edge_weight` may mean anything
    return known and {"edge_index", "edge_weight"} <= set(inspect.signature(forward).parameters)


def _totals(values: Tensor, receivers: Tensor) -> Tensor:
    count = int(receivers.max()) + 1 if len(receivers) else 0
    return values.new_zeros(count, *values.shape[1:]).index_add(0, receivers, values)[receivers]


def _normalise(values: Tensor, receivers: Tensor) -> Tensor:
    totals = _totals(values, receivers)
    return values / torch.where(totals > 0, totals, 1)


def _is_softmax(values: Tensor, receivers: Tensor) -> bool:
    return bool((values >= 0).all() and ((_totals(values.detach(), receivers) - 1).abs() < 1e-2).all())
