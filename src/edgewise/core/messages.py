"""Tying the messages inside PyG's layers to the edges of the input."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from edgewise.core.edges import match, rank_within
from edgewise.core.errors import ModelError
from edgewise.core.relations import Relations

STILL_APPLY = "Explainers that only delete edges still apply: use Occlusion."


@dataclass(frozen=True)
class Layer:
    """One round of messages. A module that is called twice makes two."""

    name: str
    message_shape: tuple[int, ...]
    depth: int  # from 0. A module that takes a round for each relation gives them all one depth.


class MessageEditor:
    """Hooks every message-passing module, and hands its messages to `edit`. This one only watches."""

    def __init__(self, model: nn.Module, edge_index: Tensor) -> None:
        self.edge_index = edge_index
        self.names = {
            module: f"{name} ({type(module).__name__})".strip()
            for name, module in model.named_modules()
            if isinstance(module, MessagePassing)
        }
        self.model_name = type(model).__name__
        self.layers: list[Layer] = []
        self.depth = -1
        self.given: dict[str, object] = {}  # what the latest messages were made from
        self._edges: dict[nn.Module, Tensor] = {}
        self._relations: dict[nn.Module, Relations] = {}
        self._matched: tuple[Tensor, bool, Tensor] | None = None

    def edit(self, module: MessagePassing, edges: Tensor, messages: Tensor) -> Tensor:
        return messages

    def hook(self, module: MessagePassing, hooks: ExitStack) -> None:
        hooks.enter_context(module.register_propagate_forward_pre_hook(self._see_edges))
        hooks.enter_context(module.register_message_forward_hook(self._see_messages))
        self._relations[module] = Relations(module, hooks)

    @contextmanager
    def attached(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for module in self.names:
                self.hook(module, hooks)
            yield

    def check_reached(self) -> None:
        if not self.layers:
            raise ModelError(
                f"{self.model_name} ran no PyG MessagePassing layer, so a mask cannot reach its messages. "
                + STILL_APPLY
            )

    def per_message(self, module: MessagePassing, edges: Tensor, values: Tensor) -> Tensor:
        """Carry values on the input's edges over to a layer's edges. Its own loops get 1."""
        return torch.cat([values, values.new_ones(1)])[self.columns(module, edges)]

    def weights_of(self, module: MessagePassing, rows: Tensor) -> Tensor | None:
        """The normalising weight or attention inside each of the latest messages, if the layer shows it."""
        if type(module).message.__module__.startswith("torch_geometric."):  # elsewhere it may mean anything
            for weights in map(self.given.get, ("edge_weight", "norm", "alpha")):
                if isinstance(weights, Tensor) and weights.shape == rows.shape[: weights.dim()]:
                    return weights
        return None

    def columns(self, module: MessagePassing, edges: Tensor) -> Tensor:
        """The input's column for each of a layer's edges, or −1 for its own loops."""
        call = self._relations[module]
        # Two nodes may be joined in several relations, so end points do not say which edge is meant.
        if call.own is not None and edges is self._edges[module]:
            return self._match(module, call.edges)[call.own]
        return self._match(module, edges)

    def _match(self, module: MessagePassing, edges: Tensor) -> Tensor:
        adds_loops = bool(getattr(module, "add_self_loops", False))
        self._check_listed(module, edges)
        if self._matched and self._matched[1] == adds_loops and torch.equal(self._matched[0], edges):
            return self._matched[2]
        loops = (edges[0] == edges[1]).nonzero().squeeze(1)
        if torch.equal(edges, self.edge_index):
            columns = torch.arange(edges.size(1), device=edges.device)
        else:
            columns = match(edges, self.edge_index)
        if adds_loops:  # a node's last loop would be there even if the input's were deleted
            columns[loops.flip(0)[rank_within(edges[0, loops].flip(0)) == 0]] = -1
        if ((columns < 0) & (edges[0] != edges[1])).any():
            raise ModelError(
                f"Layer {self.names[module]} passes messages on edges that the input does not have, so "
                f"they cannot be masked. {STILL_APPLY}"
            )
        self._matched = (edges, adds_loops, columns)
        return columns

    def _see_edges(self, module: MessagePassing, inputs: tuple) -> None:
        self._check_listed(module, inputs[0])
        self._edges[module] = inputs[0]
        self.depth += self._relations[module].see(inputs[0])

    def _check_listed(self, module: MessagePassing, edges: object) -> None:
        # Sparse matrices and sorted EdgeIndex objects take a fused path that makes no messages.
        if type(edges) is not Tensor or edges.layout != torch.strided:
            raise ModelError(f"Layer {self.names[module]} does not run on a plain edge list. {STILL_APPLY}")

    def _see_messages(self, module: MessagePassing, inputs: tuple, messages: Tensor) -> Tensor:
        edges = self._edges[module]
        if not isinstance(messages, Tensor) or messages.size(edge_dim(module, messages)) != edges.size(1):
            raise ModelError(f"Layer {self.names[module]} does not make one message per edge. {STILL_APPLY}")
        self.given = inputs[0]
        edited = self.edit(module, edges, messages)
        shape = messages.movedim(edge_dim(module, messages), 0).shape[1:]
        self.layers.append(Layer(self.names[module], tuple(shape), self.depth))
        return edited


def ends_of(module: MessagePassing, edges: Tensor) -> Tensor:
    """Senders, then receivers."""
    return edges if module.flow == "source_to_target" else edges.flip(0)


def edge_dim(module: MessagePassing, messages: Tensor) -> int:
    return module.node_dim % messages.dim()


def along_edges(values: Tensor, module: MessagePassing, messages: Tensor) -> Tensor:
    """Shape one value per edge so that it multiplies the messages."""
    shape = [1] * messages.dim()
    shape[edge_dim(module, messages)] = len(values)
    return values.to(messages.dtype).view(shape)


@contextmanager
def counting_rounds(model: nn.Module) -> Iterator[list[nn.Module]]:
    """Collect the module behind every hop of message passing, whatever its edges."""
    rounds: list[nn.Module] = []

    def count(relations: Relations, module: nn.Module, inputs: tuple) -> None:
        if relations.see(inputs[0]):
            rounds.append(module)

    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, MessagePassing):
                watch = partial(count, Relations(module, hooks))
                hooks.enter_context(module.register_propagate_forward_pre_hook(watch))
        yield rounds
