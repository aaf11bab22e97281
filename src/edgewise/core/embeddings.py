"""Finding node and graph embeddings inside a model that returns neither."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from edgewise.core.errors import ModelError
from edgewise.core.numbering import Numbering

NARROW = 64


@dataclass(frozen=True)
class Embedded:
    states: Any  # a row per node or, if nothing was tapped, what the model returned
    embedding: Tensor  # a row per instance
    output: Tensor  # a row per instance
    encoded: Tensor  # what the head was given or, with no head, the output


class Tap:
    """Records, during one pass, what the message-passing layers (or a named module) put out."""

    def __init__(self, numbering: Numbering, place: str | None) -> None:
        self.numbering = numbering
        self.place = place
        self.states: list[Tensor] = []
        self.pooled: Tensor | None = None  # the first input with a row per graph after the last node states

    @contextmanager
    def attached(self) -> Iterator[None]:
        with ExitStack() as hooks:
            model = self.numbering.model
            for module in model.modules():
                if not isinstance(module, torch.jit.ScriptModule):  # they take no hooks
                    hooks.enter_context(module.register_forward_pre_hook(self._see_input))
            for module in [model.get_submodule(self.place)] if self.place else self.numbering.layers:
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
        if (states := self.numbering.leaving(module, output)) is not None:
            self.states.append(states.clone())  # an in-place activation may follow
            self.pooled = None

    def _see_input(self, module: nn.Module, inputs: tuple) -> None:
        given, count = inputs[0] if inputs else None, self.numbering.view.count
        if self.pooled is None and isinstance(given, Tensor) and given.is_floating_point():
            rows = torch.atleast_2d(given)  # a model of one graph may have no batch dimension
            self.pooled = rows.clone() if rows.shape[:-1] == (count,) else None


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

    def __init__(self, numbering: Numbering, place: str | None) -> None:
        super().__init__(numbering, place)
        self._sent: Tensor | None = None
        self._last: Tensor | None = None

    @contextmanager
    def attached(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for module in self.numbering.layers:
                hooks.enter_context(module.register_propagate_forward_pre_hook(self._see_sent))
                hooks.enter_context(module.register_forward_hook(self._see_states))
            yield

    def node_states(self, returned: Tensor | None) -> Tensor:
        """A model that shows no node states gets a column of zeros."""
        last = self._last if returned is None else returned
        states = self.states if last is None else [*self.states, last]
        return (
            torch.cat(states, dim=1)
            if states
            else torch.zeros_like(self.numbering.view.flat.batch[:, None], dtype=torch.float)
        )

    def _see_sent(self, module: nn.Module, inputs: tuple) -> None:
        if self._sent is None:
            self._sent = self.numbering.entering(module, inputs[2].get("x"))

    def _see_states(self, module: nn.Module, inputs: tuple, output: object) -> None:
        states, self._last = self.numbering.leaving(module, output), None
        if self._sent is not None:
            self.states.append(self._sent)
        if states is not None and (self._sent is None or states.size(1) <= NARROW):
            self.states.append(states.clone())
        else:
            self._last = states
        self._sent = None
