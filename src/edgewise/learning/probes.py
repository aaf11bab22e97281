"""Small networks that judge each message from what is known as it is sent, and from nothing later."""

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from edgewise.core.errors import ModelError
from edgewise.core.recording import Recording, Round
from edgewise.learning.scorers import Standardiser

# For each round of messages: its layer, the width of the node states, and the shape of a message.
Shapes = list[tuple[int, int, tuple[int, ...]]]


def shapes_of(recording: Recording) -> Shapes:
    return [(r.layer.depth, r.states.size(1), r.layer.message_shape) for r in recording.rounds]


def share_a_layer(shapes: Shapes) -> list[bool]:
    """Such rounds are one relation's each. Only a baseline of 0 would not tell the model the relation."""
    depths = [depth for depth, *_ in shapes]
    return [depths.count(depth) > 1 for depth in depths]


class Probe(nn.Module):
    """wᵀ ReLU([c + LN(W₁ sender) + LN(W₂ message) + LN(W₃ receiver)] / 3) + w₀

    The norms' shifts add up to c. Until `adapt` is called, inputs are taken as they are.
    """

    def __init__(self, states: int, message: int, width: int) -> None:
        super().__init__()
        bound = math.sqrt(6 / (2 * states + message + width))

        def reader(inputs: int) -> nn.Sequential:
            linear = nn.Linear(inputs, width, bias=False)
            nn.init.uniform_(linear.weight, -bound, bound)
            return nn.Sequential(Standardiser(inputs), linear, nn.LayerNorm(width))

        self.sender, self.message, self.receiver = map(reader, (states, message, states))
        self.out = nn.Linear(width, 1)

    def adapt(self, seen: Round) -> None:
        inputs = seen.states[seen.ends[0]], seen.messages, seen.states[seen.ends[1]]
        for reader, rows in zip((self.sender, self.message, self.receiver), inputs, strict=True):
            if len(rows):
                cast(Standardiser, reader[0]).adapt(rows)

    def forward(self, seen: Round) -> Tensor:
        hidden = _read(self.message, seen.messages)
        for reader, nodes in zip((self.sender, self.receiver), seen.ends, strict=True):
            few = len(nodes) < len(seen.states)
            hidden += (
                _read(reader, seen.states[nodes])
                if few
                else _read(reader, seen.states).index_select(0, nodes)
            )
        return hidden.relu_() @ self.out.weight[0] / 3 + self.out.bias


def _read(reader: nn.Sequential, rows: Tensor) -> Tensor:
    """With the standardising folded into the weights, which saves two sweeps over the rows."""
    standardiser, linear, norm = cast(tuple[Standardiser, nn.Linear, nn.LayerNorm], reader)
    weight = linear.weight / standardiser.scale
    return norm(torch.addmm(-weight @ standardiser.mean, rows.to(weight.dtype), weight.T))


class Probes(nn.Module):
    """One for each round, so layers that share weights, and relations, are still told apart."""

    def __init__(self, shapes: Shapes, width: int) -> None:
        super().__init__()
        self.shapes = [(depth, states, tuple(message)) for depth, states, message in shapes]
        probes = nn.ModuleList(Probe(states, math.prod(message), width) for _, states, message in shapes)
        self.each = cast(Sequence[Probe], probes)

    def forward(self, recording: Recording, lowest: int = 0) -> Tensor:
        """[layers, covered edges], with 0 where no message is sent and in the layers below `lowest`."""
        if (found := shapes_of(recording)) != self.shapes:
            raise ModelError(
                f"The model passes other messages on these graphs ({len(found)} rounds) than on those of the "
                f"fit ({len(self.shapes)} rounds). It must run the same layers on every batch."
            )
        logits = torch.zeros_like(recording.sent, dtype=torch.float)
        for probe, seen in zip(self.each, recording.rounds, strict=True):
            if seen.layer.depth >= lowest:
                logits[seen.layer.depth, seen.edges] = probe(seen).float()
        return logits


class Baseline(nn.Module):
    """What stands in for a round's shut messages: a centre, and a learned offset in units of their spread."""

    centre: Tensor
    spread: Tensor

    def __init__(self, shape: tuple[int, ...], zero: bool) -> None:
        super().__init__()
        self.zero = zero
        self.offset = nn.Parameter((2 * torch.rand(shape) - 1) / math.sqrt(math.prod(shape)))
        self.register_buffer("centre", torch.zeros(shape))
        self.register_buffer("spread", torch.ones(shape))

    def adapt(self, messages: Tensor, weights: Tensor) -> None:
        """Centre on the vector that, times each message's weight, comes closest to the messages."""
        messages, total = messages.view(-1, *self.centre.shape), weights.square().sum(0)
        if total.all():
            self.centre.copy_((messages * weights).sum(0) / total * (not self.zero))
            spread = ((messages - weights * self.centre).square().sum(0) / total).sqrt()
            # A column that is constant in the sample may not be so elsewhere.
            self.spread.copy_(spread + 0.1 * spread.mean() + 1e-8)

    def forward(self) -> Tensor:
        return self.centre if self.zero else self.centre + self.spread * self.offset
