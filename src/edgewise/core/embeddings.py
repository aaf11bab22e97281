"""Finding node and graph embeddings inside a model that returns neither."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from edgewise.core.errors import ModelError

NARROW = 64


@dataclass(frozen=True)
class Embedded:
    states: Tensor  # a row per node
    embedding: Tensor  # a row per instance
    output: Tensor  # a row per instance
    encoded: Tensor  # what the head was given or, with no head, the output


class Tap:
    """Records, during one pass, what the message-passing layers (or a named module) put out."""

    def __init__(self, model: nn.Module, place: str | None, node_count: int, graph_count: int) -> None:
        self.model = model
        self.place = place
        self.node_count = node_count
        self.graph_count = graph_count
        self.states: list[Tensor] = []
        self.pooled: Tensor | None = None  # the first input with a row per graph after the last node states

    @contextmanager
    def attached(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for name, module in self.model.named_modules():
                hooks.enter_context(module.register_forward_pre_hook(self._see_input))
                if name == self.place or (self.place is None and isinstance(module, MessagePassing)):
                    hooks.enter_context(module.register_forward_hook(self._see_states))
            yield

    def node_states(self, returned: Tensor | None) -> Tensor:
        """What was recorded, side by side, with the model's own output if that has a row per node."""
        states = self.states if self.place or returned is None else [*self.states, returned]
        if not states:
            where = f"Module {self.place!r} gave no" if self.place else "No message-passing layer gave"
            raise ModelError(
                f"{where} output with a row per node. Name a module that returns node embeddings, "
                "as in Target(model, embeddings='conv2'), or use Occlusion, which needs none."
            )
        return torch.cat(states, dim=1)

    def _see_states(self, module: nn.Module, inputs: tuple, output: object) -> None:
        if (states := self._per_node(output)) is not None:
            self.states.append(states.clone())  # an in-place activation may follow
            self.pooled = None

    def _per_node(self, value: object) -> Tensor | None:
        states = value[0] if isinstance(value, tuple) else value
        if isinstance(states, Tensor) and states.dim() >= 2 and len(states) == self.node_count:
            return states.flatten(1)
        return None

    def _see_input(self, module: nn.Module, inputs: tuple) -> None:
        given = inputs[0] if inputs else None
        if self.pooled is None and isinstance(given, Tensor) and given.shape[:-1] == (self.graph_count,):
            self.pooled = given.clone()


def check_width(states: Tensor, width: int) -> Tensor:
    """A pooling layer that happens to keep every node, for one, adds states that the fit never saw."""
    if states.size(1) != width:
        raise ModelError(
            f"The model's node states are {states.size(1)} wide here, and were {width} wide in the "
            "fit. Name one module that always returns node embeddings, as in Target(model, "
            "embeddings='conv1'), and fit again."
        )
    return states


class MessageTap(Tap):
    """Records the node states that each layer makes its messages from: what a deletion takes away.

    A layer's output goes on into the next one's messages, so it is kept too only if that costs little.
    """

    def __init__(self, model: nn.Module, place: str | None, node_count: int, graph_count: int) -> None:
        super().__init__(model, place, node_count, graph_count)
        self._sent: Tensor | None = None
        self._last: Tensor | None = None

    @contextmanager
    def attached(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for module in self.model.modules():
                if isinstance(module, MessagePassing):
                    hooks.enter_context(module.register_propagate_forward_pre_hook(self._see_sent))
                    hooks.enter_context(module.register_forward_hook(self._see_states))
            yield

    def node_states(self, returned: Tensor | None) -> Tensor:
        """A model that shows no node states gets a column of zeros."""
        last = self._last if returned is None else returned
        device = next(self.model.parameters(), torch.empty(0)).device
        states = self.states if last is None else [*self.states, last]
        return torch.cat(states, dim=1) if states else torch.zeros(self.node_count, 1, device=device)

    def _see_sent(self, module: nn.Module, inputs: tuple) -> None:
        if self._sent is None:
            self._sent = self._per_node(inputs[2].get("x"))

    def _see_states(self, module: nn.Module, inputs: tuple, output: object) -> None:
        states, self._last = self._per_node(output), None
        if self._sent is not None:
            self.states.append(self._sent)
        if states is not None and (self._sent is None or states.size(1) <= NARROW):
            self.states.append(states.clone())
        else:
            self._last = states
        self._sent = None
