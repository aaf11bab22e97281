"""Training a graph-level predictor."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, smooth_l1_loss
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from edgewise.core.calling import call
from edgewise.core.graphs import WholeGraphs
from edgewise.core.target import Target
from edgewise.learning.checkpoints import History
from edgewise.learning.loop import Schedule, train

Loss = Callable[[Tensor, Tensor], Tensor]


def task_loss(task: str | None, labels: Tensor) -> Loss:
    """The usual loss. For regression it is in units of each column's spread in `labels`."""
    if task == "binary":
        return lambda outputs, wanted: binary_cross_entropy_with_logits(outputs, wanted.view_as(outputs))
    if task == "multiclass":
        return lambda outputs, wanted: cross_entropy(outputs, wanted.long())
    spread = labels.std(0, correction=0)
    spread = torch.where(spread > 0, spread, 1)
    return lambda outputs, wanted: smooth_l1_loss(outputs / spread, wanted.view_as(outputs) / spread)


def train_predictor(
    target: Target,
    graphs: list[Data],
    labels: Tensor,
    training: Tensor,
    validation: Tensor,
    schedule: Schedule,
    *,
    freeze_encoder: bool = False,
    loss: Loss | None = None,
    validation_loss: Loss | None = None,
    description: str = "Training the predictor",
) -> History:
    """Train a target's encoder and head in place, and keep the epoch that does best on `validation`."""
    encoder, head, readout = target.model, target.head, target.readout
    assert isinstance(head, nn.Module) and isinstance(readout, str)
    source, labels = WholeGraphs(graphs, target.device), labels.to(target.device, torch.float32)
    loss = loss or task_loss(target.task, labels[training])
    frozen = None
    if freeze_encoder:
        frozen = Target(encoder, readout=readout).predict(graphs).to(target.device)

    def outputs(indices: Tensor) -> Tensor:
        if frozen is not None:
            return head(frozen[indices])
        graph = source.take(indices).graph
        return head(scatter(call(encoder, graph), graph.batch, 0, len(indices), readout))

    @torch.no_grad()
    def validate() -> float:
        predicted = torch.cat([outputs(indices) for indices in validation.split(256)])
        return float((validation_loss or loss)(predicted, labels[validation]))

    return train(
        head if freeze_encoder else nn.ModuleList([encoder, head]),
        training,
        lambda indices: {"loss": loss(outputs(indices), labels[indices])},
        schedule,
        description,
        validate=validate,
    )
