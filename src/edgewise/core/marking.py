"""The one line that lets a mask reach a hand-written layer."""

import threading

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from edgewise.core.errors import InputError

_threads = threading.local()


class Marker(MessagePassing):
    """Passes ready-made messages through PyG's hooks, so that they are treated like those of any layer."""

    def __init__(self) -> None:
        super().__init__(node_dim=0)
        self.passed = torch.empty(0)

    def forward(self, x: Tensor, edge_index: Tensor, values: Tensor, count: int) -> Tensor:
        return self.propagate(edge_index, x=x, values=values, size=(count, count))

    def message(self, values: Tensor, x: Tensor) -> Tensor:
        return values

    def aggregate(self, inputs: Tensor, index: Tensor, dim_size: int) -> Tensor:
        self.passed = inputs
        return inputs.new_zeros(dim_size, *inputs.shape[1:]).index_add(0, index, inputs)


def messages(values: Tensor, edge_index: Tensor, x: Tensor) -> Tensor:
    """Mark the messages of a hand-written layer, so that every explainer can reach them.

    Put `m = ew.messages(m, edge_index, x)` just before they are added up. Outside an explanation it returns
    `values` itself.

    Args:
        values: A row for each column of `edge_index`.
        edge_index: Senders, then receivers.
        x: The node states that the messages were made from.
    """
    marker = getattr(_threads, "marker", None)
    if marker is None or not (marker._message_forward_hooks or marker._propagate_forward_pre_hooks):
        return values
    if not isinstance(edge_index, Tensor) or edge_index.shape != (2, len(values)):
        raise InputError(
            f"ew.messages got {len(values)} messages, so it needs an edge_index of shape [2, {len(values)}]."
        )
    marker(x, edge_index, values, len(x))
    passed, marker.passed = marker.passed, torch.empty(0)
    return passed


def layers_of(model: nn.Module) -> dict[MessagePassing, str]:
    """All that can pass messages while the model runs, and their names."""
    if not hasattr(_threads, "marker"):
        _threads.marker = Marker()
    own = ((name, module) for name, module in model.named_modules() if isinstance(module, MessagePassing))
    named = {module: f"{name} ({type(module).__name__})".strip() for name, module in own}
    return named | {_threads.marker: "ew.messages"}
