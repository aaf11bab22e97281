"""Scaling and replacing messages."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.aggr import MaxAggregation, MeanAggregation, MinAggregation, SumAggregation
from torch_geometric.utils import scatter

from edgewise.core.errors import InputError
from edgewise.core.messages import Call, MessageEditor, along_edges, edge_dim, ends_of, parameter_names

# One for all of a round's messages, or a function of those messages, a row each, and their receivers.
Baseline = Tensor | Callable[[Tensor, Tensor], Tensor]


class Scaling(MessageEditor):
    """Multiplies each message by its edge's weight, in every layer.

    Degrees, attention, means and extremes are taken again, so that a weight of 0 acts like deletion. Layers
    in `unweighted` have a parameter for edge weights, and do not take ours there.
    """

    def __init__(self, weights: Tensor, foreign: frozenset[Call], unweighted: frozenset[str]) -> None:
        super().__init__(foreign)
        self.weights = weights
        self.unweighted = unweighted
        self.weighed: list[str] = []  # the layers that were given the weights as an argument
        self._weighted: set[nn.Module] = set()  # modules whose current call already has the weights
        self._attended: set[nn.Module] = set()  # modules whose next round has them
        self._improved: set[nn.Module] = set()

    def hook(self, module: MessagePassing, hooks: ExitStack) -> None:
        super().hook(module, hooks)
        hooks.enter_context(module.register_edge_update_forward_hook(self._weigh_attention))
        if getattr(module, "fill_value", None) == "mean" and getattr(module, "add_self_loops", False):
            hooks.enter_context(module.register_edge_update_forward_pre_hook(self._weigh_loops))
        if self.numbering.layers[module] not in self.unweighted and _takes_edge_weight(module):
            hooks.enter_context(module.register_forward_pre_hook(self._weigh_input, with_kwargs=True))
            hooks.enter_context(module.register_forward_hook(lambda own, *_: self._weighted.discard(own)))

    def edit(self, module: MessagePassing, edges: Tensor, messages: Tensor) -> Tensor:
        if module in self._weighted or module in self._attended:
            self._attended.discard(module)
            return messages
        weights, receivers = self.per_message(module, edges, self.weights), ends_of(module, edges)[1]
        if isinstance(module.aggr_module, MeanAggregation):
            weights = _normalise(weights, receivers) * receivers.bincount()[receivers]
        scaled = messages * along_edges(weights, module, messages)
        if isinstance(module.aggr_module, MaxAggregation | MinAggregation):
            # A message of 0 could still win, so it fades to the node's weakest instead.
            dim, side = (
                edge_dim(module, messages),
                "min" if isinstance(module.aggr_module, MaxAggregation) else "max",
            )
            weakest = scatter(messages, receivers, dim, reduce=side).index_select(dim, receivers)
            faded = scatter(weights, receivers, reduce="max")[receivers] - weights
            return scaled + weakest * along_edges(faded, module, messages)
        return scaled

    def _weigh_input(self, module: MessagePassing, args: tuple, kwargs: dict) -> tuple[tuple, dict] | None:
        """Layers such as GCN take degrees before they pass messages, so they need the weights first."""
        if self.call_of(module) in self.foreign:
            return None
        call = inspect.signature(module.forward).bind(*args, **kwargs)
        edges, given = call.arguments["edge_index"], call.arguments.get("edge_weight")
        weights = self.per_message(module, edges, self.weights)
        if weights.requires_grad:  # the slope of degree^−½ is infinite at a node that lost every edge
            weights.register_hook(lambda slope: None if slope is None else slope.nan_to_num(0, 0, 0))
        if module in self._improved or getattr(module, "improved", False):
            self._improved.add(module)
            module.improved = given is not None  # GCNConv doubles its loops only when it is given weights
        if given is not None:
            # Where the input's loop fades, the one that the layer would add takes its place.
            trace, filler = self.trace(module, edges), 1 + (module in self._improved)
            fading = (
                (1 - self.weights[trace.given]) * (trace.columns != trace.given) if len(self.weights) else 0
            )
            weights = ((weights - fading) * given.flatten() + fading * filler).view_as(given)
        call.arguments["edge_weight"] = weights
        self._weighted.add(module)
        self.weighed.append(self.numbering.layers[module])
        return call.args, call.kwargs

    def _weigh_loops(self, module: MessagePassing, inputs: tuple) -> tuple | None:
        """GAT gives the loop that it adds the mean features of the node's edges."""
        edges, size, given = inputs
        if (features := given.get("edge_attr")) is None or self.call_of(module) in self.foreign:
            return None
        loops = edges[0] == edges[1]
        shares = _normalise(self.per_message(module, edges, self.weights) * ~loops, edges[1])
        means = _totals(features * along_rows(shares, features), edges[1])
        return edges, size, given | {"edge_attr": means.where(along_rows(loops, features) > 0, features)}

    def _weigh_attention(self, module: MessagePassing, inputs: tuple, attention: object) -> object:
        if (
            module in self._weighted
            or not isinstance(attention, Tensor)
            or self.call_of(module) in self.foreign
        ):
            return attention
        weights = self.per_message(module, inputs[0], self.weights)
        receivers = ends_of(module, inputs[0])[1]
        if len(attention) != len(weights) or not _is_softmax(attention, receivers):
            return attention
        self._attended.add(module)
        return _normalise(attention * along_rows(weights, attention), receivers)


class Replacing(MessageEditor):
    """In layer l, message ← gate × message + (1 − gate) × baseline. Normalisation stays as it was.

    There is a row of gates for each depth, and a baseline for each round. With `weighted`, a baseline gets
    the normalising weight or attention that the layer gave the message.
    """

    def __init__(
        self, gates: Tensor, baselines: Sequence[Baseline], weighted: bool, foreign: frozenset[Call]
    ) -> None:
        super().__init__(foreign)
        self.gates = gates
        self.baselines = baselines
        self.weighted = weighted

    def edit(self, module: MessagePassing, edges: Tensor, messages: Tensor) -> Tensor:
        if self.depth >= len(self.gates) or len(self.layers) >= len(self.baselines):
            return messages  # reported once all layers are counted
        rows, baseline = messages.movedim(edge_dim(module, messages), 0), self.baselines[len(self.layers)]
        if callable(baseline):
            baseline = baseline(rows, ends_of(module, self.trace(module, edges).ends)[1])
        baseline = baseline.to(rows)
        if self.weighted and (weights := self.weights_of(module, rows)) is not None:
            baseline = baseline * along_rows(weights, rows)
        gates = along_rows(self.per_message(module, edges, self.gates[self.depth]), rows)
        return (gates * rows).addcmul_(1 - gates, baseline).movedim(0, edge_dim(module, messages))

    def check_reached(self) -> None:
        super().check_reached()
        if (self.depth + 1, len(self.layers)) != (len(self.gates), len(self.baselines)):
            raise InputError(
                f"The model has {self.depth + 1} layers and {len(self.layers)} rounds of messages, but there "
                f"are gates for {len(self.gates)} and baselines for {len(self.baselines)}. Give one for each."
            )


def along_rows(values: Tensor, rows: Tensor) -> Tensor:
    return values.to(rows.dtype).view(*values.shape, *[1] * (rows.dim() - values.dim()))


def _takes_edge_weight(module: MessagePassing) -> bool:
    forward = type(module).forward
    known = forward.__module__.startswith("torch_geometric.")  # elsewhere `edge_weight` may mean anything
    summing = isinstance(module.aggr_module, SumAggregation)
    return known and summing and {"edge_index", "edge_weight"} <= set(parameter_names(forward))


def _totals(values: Tensor, receivers: Tensor) -> Tensor:
    count = int(receivers.max()) + 1 if len(receivers) else 0
    return values.new_zeros(count, *values.shape[1:]).index_add(0, receivers, values)[receivers]


def _normalise(values: Tensor, receivers: Tensor) -> Tensor:
    totals = _totals(values, receivers)
    return values / torch.where(totals > 0, totals, 1)


def _is_softmax(values: Tensor, receivers: Tensor) -> bool:
    return bool((values >= 0).all() and ((_totals(values.detach(), receivers) - 1).abs() < 1e-2).all())
