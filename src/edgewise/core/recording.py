"""What passes along each edge in each layer, during one pass of the unchanged model."""

import math
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from edgewise.core.instances import Instances
from edgewise.core.masking import along_rows
from edgewise.core.messages import Call, Layer, MessageEditor, edge_dim, ends_of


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
    def __init__(self, instances: Instances, foreign: frozenset[Call]) -> None:
        super().__init__(foreign)
        self.instances = instances
        self._entering: dict[nn.Module, Tensor | None] = {}
        self._states = torch.empty(0)
        self._seen: defaultdict[int, list[tuple[Tensor, ...]]] = defaultdict(list)  # by round, then by call

    def hook(self, module: MessagePassing, hooks: ExitStack) -> None:
        super().hook(module, hooks)
        hooks.enter_context(module.register_forward_pre_hook(self._see_input, with_kwargs=True))
        hooks.enter_context(module.register_propagate_forward_pre_hook(self._see_states))

    def edit(self, module: MessagePassing, edges: Tensor, messages: Tensor) -> Tensor:
        rows, trace = messages.movedim(edge_dim(module, messages), 0), self.trace(module, edges)
        weights = self.weights_of(module, rows)
        weights = along_rows(rows.new_ones(len(rows)) if weights is None else weights, rows)
        ends = ends_of(module, trace.ends).T
        self._seen[len(self.layers)].append((trace.columns, ends, rows, weights, self._states))
        return messages

    def finish(self, output: Tensor) -> Recording:
        """Leave out a layer's own edges, and messages that arrive too late to reach the centre."""
        covered, depths = self.instances.covered, self.instances.depths
        places = self.instances.widen(torch.arange(len(covered), device=covered.device), -1)
        places = torch.cat([places, places.new_full((1,), -1)])
        rounds, sent = [], covered.new_zeros(self.depth + 1, len(covered), dtype=torch.bool)
        for layer, calls in zip(self.layers, self._seen.values(), strict=True):
            columns, ends, messages, weights, states = (
                map(torch.cat, zip(*calls, strict=True)) if calls[1:] else calls[0]
            )
            edges = places[columns]
            wanted = edges >= 0
            if depths is not None:
                wanted &= depths[ends[:, 1]] <= max(self.depth, self.instances.hops - 1) - layer.depth
            if not wanted.all():
                edges, ends, messages, weights = (part[wanted] for part in (edges, ends, messages, weights))
            messages = messages.reshape(len(edges), math.prod(layer.message_shape)).float()
            rounds.append(Round(layer, edges, ends.T, messages, weights, states))
            sent[layer.depth, edges] = True
        return Recording(output, rounds, sent)

    def _see_input(self, module: MessagePassing, args: tuple, kwargs: dict) -> None:
        self._entering[module] = self.numbering.entering(module, args[0] if args else kwargs.get("x"))

    def _see_states(self, module: MessagePassing, inputs: tuple) -> None:
        """A layer may project its input before it passes messages. Then the narrower form serves."""
        forms = [self.numbering.entering(module, inputs[2].get("x")), self._entering.get(module)]
        nothing = torch.zeros(self.numbering.count, 1, device=self.instances.covered.device)
        states = min((form for form in forms if form is not None), key=lambda x: x.size(1), default=nothing)
        self._states = states.to(torch.float32, copy=True)  # an in-place step may follow
