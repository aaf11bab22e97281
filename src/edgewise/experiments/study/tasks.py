"""Tasks that share an encoder, and their heads."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Data

from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.experiments.study.scales import Study
from edgewise.learning.loop import Schedule, train
from edgewise.learning.scorers import Standardiser

PATIENCE, SMALLEST_BATCH, MOST_BATCHES = 20, 64, 100


@dataclass(frozen=True)
class Sample:
    """Graphs, or the nodes of one graph."""

    graphs: list[Data]
    labels: Tensor
    nodes: Tensor | None = None

    @classmethod
    def of(cls, graphs: list[Data]) -> "Sample":
        return cls(graphs, torch.tensor([int(graph.get("y", 0)) for graph in graphs]))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Tensor) -> "Sample":
        rows = torch.arange(len(self))[chosen]
        if self.nodes is not None:
            return replace(self, labels=self.labels[rows], nodes=self.nodes[rows])
        return Sample([self.graphs[row] for row in rows.tolist()], self.labels[rows])

    def draw(self, most: int | None) -> "Sample":
        """The same ones for every seed and method."""
        return self[torch.randperm(len(self), generator=torch.Generator().manual_seed(0))[:most]]


@dataclass(frozen=True)
class Task:
    name: str
    target: Target
    train: Sample
    validation: Sample
    test: Sample
    quality: float  # on the test split: the ROC-AUC of a head, or the accuracy of a supervised model
    papers_class: int = 1  # the true class that the paper's protocol scores


@dataclass(frozen=True)
class Family:
    name: str
    seed: int
    encoder: Target
    unlabelled: Callable[[], Sample]
    tasks: list[Task]
    settings: dict[str, Any] = field(default_factory=dict)  # for every explainer that learns masks


def add_head(
    study: Study,
    step: list,
    encoder: Target,
    parts: list[Sample],
    embed: Callable[[Sample], Tensor],
    seed: int,
) -> tuple[Target, float]:
    """A two-layer head, from the epoch with the best validation ROC-AUC, and its test ROC-AUC.

    Its inputs are standardised, so that an untrained encoder is not beaten for its scale alone.
    """
    width = embed(parts[0].draw(2)).size(1)
    with seeded(seed):
        standardise = Standardiser(width)
        head = nn.Sequential(standardise, nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
    head.to(encoder.device)

    def fit() -> float:
        inputs, labels = [embed(part).to(encoder.device) for part in parts], parts[0].labels.float()
        standardise.adapt(inputs[0])

        def loss(rows: Tensor) -> dict[str, Tensor]:
            return {"loss": binary_cross_entropy_with_logits(head(inputs[0][rows])[:, 0].cpu(), labels[rows])}

        @torch.no_grad()
        def auc(part: int) -> float:
            return float(roc_auc_score(parts[part].labels, head(inputs[part])[:, 0].cpu()))

        batch = max(SMALLEST_BATCH, len(labels) // MOST_BATCHES)
        schedule = Schedule(study.scale.target_epochs, batch, 1e-3, seed, PATIENCE)
        train(head, torch.arange(len(labels)), loss, schedule, "Training a head", validate=lambda: -auc(1))
        return auc(2)

    quality = study.journal.weights([*step, "head", seed], head, fit)
    target = Target(encoder.model, level=encoder.level, readout=encoder.readout, head=head, task="binary")
    return target, quality
