"""What passes along each edge in each layer, during one pass of the unchanged model."""

import math
from contextlib import ExitStack
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from edgewise.core.instances import Instances
from edgewise.core.masking import along_rows
from edgewise.core.messages import Layer, MessageEditor, edge_dim, ends_of


@dataclass(frozen=True)
class Round:
    layer: Layer
    edges: Tensor  # each message's place among the covered edges
    ends: Tensor  # its sender and its receiver
    messages: Tensor
    weights: Tensor  # the normalising weight inside each, in a shape that broadcasts to the layer's messages
    states: Tensor  # a row per node, as they enter the layer


@dataclass(frozen=True)
class Recording:
    output: Tensor
    rounds: list[Round]
    sent: Tensor  # [layers, covered edges]: where the rounds have a message


class Recorder(MessageEditor):
    def __init__(self, model: nn.Module, instances: Instances) -> None:
        super().__init__(model, instances.graph.edge_index)
        self.instances = instances
        self._entering: dict[nn.Module, Tensor | None] = {}
        self._states = torch.empty(0)
        self._seen: list[tuple[Tensor, ...]] = []

    def hook(self, module: MessagePassing, hooks: ExitStack) -> None:
        super().hook(module, hooks)
        hooks.enter_context(module.register_forward_pre_hook(self._see_call, with_kwargs=True))
        hooks.enter_context(module.register_propagate_forward_pre_hook(self._see_states))

    def edit(self, module: MessagePassing, edges: Tensor, messages: Tensor) -> Tensor:
        rows = messages.movedim(edge_dim(module, messages), 0)
        weights = self.weights_of(module, rows)
        weights = along_rows(rows.new_ones(len(rows)) if weights is None else weights, rows)
        self._seen.append((self.columns(module, edges), ends_of(module, edges), rows, weights, self._states))
        return messages

    def finish(self, output: Tensor) -> Recording:
        """Leave out a layer's own loops, and messages that arrive too late to reach the centre."""
        covered, depths = self.instances.covered, self.instances.depths
        places = self.instances.widen(torch.arange(len(covered), device=covered.device), -1)
        places = torch.cat([places, places.new_full((1,), -1)])
        rounds, sent = [], covered.new_zeros(self.depth + 1, len(covered), dtype=torch.bool)
        for layer, (columns, ends, messages, weights, states) in zip(self.layers, self._seen, strict=True):
            edges = places[columns]
            wanted = edges >= 0
            if depths is not None:
                wanted &= depths[ends[1]] <= self.depth - layer.depth
            if not wanted.all():
                edges, ends, messages = edges[wanted], ends[:, wanted], messages[wanted]
                weights = weights[wanted]
            rounds.append(
                Round(
                    layer,
                    edges,
                    ends,
                    messages.reshape(len(edges), math.prod(layer.message_shape)).float(),
                    weights,
                    states,
                )
            )
            sent[layer.depth, edges] = True
        return Recording(output, rounds, sent)

    def _see_call(self, module: MessagePassing, args: tuple, kwargs: dict) -> None:
        self._entering[module] = self._per_node(args[0] if args else kwargs.get("x"))

    def _see_states(self, module: MessagePassing, inputs: tuple) -> None:
        """A layer may project its input before it passes messages. Then the narrower form serves."""
        forms = [self._per_node(inputs[2].get("x")), self._entering.get(module)]
        nothing = torch.zeros(self.instances.graph.num_nodes, 1, device=self.edge_index.device)
        states = min((form for form in forms if form is not None), key=lambda x: x.size(1), default=nothing)
        self._states = states.to(torch.float32, copy=True)  # an in-place step may follow

    def _per_node(self, value: object) -> Tensor | None:
        states = value[0] if isinstance(value, tuple) else value
        if not isinstance(states, Tensor) or not states.is_floating_point() or states.layout != torch.strided:
            return None
        return (
            states.flatten(1) if states.dim() >= 2 and len(states) == self.instances.graph.num_nodes else None
        )
