"""Reaching the messages inside PyG's layers, through its public hooks."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing

from edgewise.core.callables import name_of
from edgewise.core.errors import ModelError
from edgewise.core.numbering import Numbering
from edgewise.core.tracing import STILL_APPLY, Trace, Tracer

EDGE_PARAMETERS = ("edge_index", "adj_t", "adj")
Call = tuple[str, int]  # a layer's name, and how often it has been called


@dataclass(frozen=True)
class Layer:
    """One round of messages. A module that is called twice makes two."""

    name: str
    message_shape: tuple[int, ...]
    depth: int  # from 0. The rounds of one layer's relations or edge types all have one depth.


class MessageEditor:
    """Hooks every message-passing module, and hands its messages to `edit`. This one only watches.

    Calls in `foreign` do not run on the graph's edges, as an attentive readout does not, and are let be.
    """

    def __init__(self, foreign: frozenset[Call] = frozenset()) -> None:
        self.foreign = foreign
        self.layers: list[Layer] = []
        self.given: dict[str, object] = {}  # what the latest messages were made from
        self._edges: dict[nn.Module, Tensor] = {}
        self._entries: dict[nn.Module, Tensor] = {}

    def edit(self, module: MessagePassing, edges: Tensor, messages: Tensor) -> Tensor:
        return messages

    def hook(self, module: MessagePassing, hooks: ExitStack) -> None:
        hooks.enter_context(module.register_forward_pre_hook(self._see_call, with_kwargs=True))
        hooks.enter_context(module.register_propagate_forward_pre_hook(self._see_edges))
        hooks.enter_context(module.register_message_forward_hook(self._see_messages))

    @contextmanager
    def attached(self, numbering: Numbering) -> Iterator[None]:
        """For one call of the model."""
        self.numbering, self._tracer = numbering, Tracer(numbering)
        self.layers, self.depth, self._hop = [], -1, -1
        self._calls: Counter[nn.Module] = Counter()
        self._differentiating = torch.is_grad_enabled()
        with ExitStack() as hooks:
            for module in numbering.layers:
                self.hook(module, hooks)
            yield
        self.check_reached()

    def check_reached(self) -> None:
        if not self.layers:
            raise ModelError(
                f"{name_of(self.numbering.model)} ran no PyG MessagePassing layer on the graph's edges, so a "
                f"mask cannot reach its messages. {bypass(self.numbering.model)}"
            )

    def call_of(self, module: MessagePassing) -> Call:
        return self.numbering.layers[module], self._calls[module]

    def trace(self, module: MessagePassing, edges: Tensor) -> Trace:
        self._check_listed(module, edges)
        return self._tracer.trace(module, edges, edges is self._edges.get(module))

    def per_message(self, module: MessagePassing, edges: Tensor, values: Tensor) -> Tensor:
        """Carry values on the input's edges over to a layer's edges. Its own get 1."""
        return torch.cat([values, values.new_ones(1)])[self.trace(module, edges).columns]

    def weights_of(self, module: MessagePassing, rows: Tensor) -> Tensor | None:
        """The normalising weight or attention inside each of the latest messages, if the layer shows it."""
        if type(module).message.__module__.startswith("torch_geometric."):  # elsewhere it may mean anything
            for weights in map(self.given.get, ("edge_weight", "norm", "alpha")):
                if isinstance(weights, Tensor) and weights.shape == rows.shape[: weights.dim()]:
                    return weights
        return None

    def _see_call(self, module: MessagePassing, args: tuple, kwargs: dict) -> tuple[tuple, dict] | None:
        """Sparse matrices and sorted EdgeIndex objects take a fused path that makes no messages."""
        self._calls[module] += 1
        self._entries.pop(module, None)
        names, changed = parameter_names(type(module).forward), False
        given = dict(zip(names, args, strict=False)) | kwargs
        key = next((key for key in EDGE_PARAMETERS if key in given), "")
        if isinstance(edges := given.get(key), EdgeIndex):
            given[key], changed = edges.as_tensor(), True
        elif isinstance(edges, Tensor) and edges.layout != torch.strided:
            entries = edges.to_sparse_coo().coalesce()
            given[key], changed = entries.indices().flip(0), True
            if "edge_weight" in names and given.get("edge_weight") is None:
                given["edge_weight"] = entries.values()
            elif module.fuse:  # the fused product would have multiplied by them
                self._entries[module] = entries.values()
        self._tracer.see_call(module, next(iter(given.values()), None), given.get(key))
        return ((), given) if changed and len(args) <= len(names) else None

    def _see_edges(self, module: MessagePassing, inputs: tuple) -> None:
        if self.call_of(module) not in self.foreign:
            self._check_listed(module, inputs[0])
            self._edges[module] = inputs[0]
            self.depth, self._hop = self.depth + (self.numbering.depth != self._hop), self.numbering.depth

    def _check_listed(self, module: MessagePassing, edges: object) -> None:
        if type(edges) is not Tensor or edges.layout != torch.strided:
            name = self.numbering.layers[module]
            raise ModelError(f"Layer {name} does not run on a plain edge list. {STILL_APPLY}")

    def _see_messages(self, module: MessagePassing, inputs: tuple, messages: Tensor) -> Tensor:
        if self.call_of(module) in self.foreign:
            return messages
        edges, name = self._edges[module], self.numbering.layers[module]
        if not isinstance(messages, Tensor) or messages.size(edge_dim(module, messages)) != edges.size(1):
            raise ModelError(f"Layer {name} does not make one message per edge. {STILL_APPLY}")
        if self._differentiating and not torch.is_grad_enabled():
            raise ModelError(
                f"Layer {name} runs with gradients off, so no mask can be learned. {STILL_APPLY}"
            )
        if module in self._entries and self._entries[module].shape == edges.shape[1:]:
            messages = messages * along_edges(self._entries[module], module, messages)
        self.given = inputs[0]
        edited = self.edit(module, edges, messages)
        self.layers.append(
            Layer(name, tuple(messages.movedim(edge_dim(module, messages), 0).shape[1:]), self.depth)
        )
        return edited


def bypass(model: nn.Module) -> str:
    """Names the modules that take edges and hold no PyG layer, and says what to do."""
    named = [
        f"{name} ({type(module).__name__})"
        for name, module in model.named_modules()
        if name
        and not isinstance(module, torch.jit.ScriptModule)
        and set(EDGE_PARAMETERS) & set(parameter_names(type(module).forward))
        and not any(isinstance(inner, MessagePassing) for inner in module.modules())
    ]
    where = f"Look at {', '.join(named[:3])}. " if named else ""
    return f"{where}In a hand-written layer, pass the messages through ew.messages. {STILL_APPLY}"


@cache
def parameter_names(forward: Callable) -> tuple[str, ...]:
    listed = list(inspect.signature(forward).parameters.values())[1:] if inspect.isfunction(forward) else []
    return tuple(own.name for own in listed if own.kind is own.POSITIONAL_OR_KEYWORD)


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
