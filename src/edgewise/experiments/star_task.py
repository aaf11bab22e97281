"""The star task's data and trained model."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Data

from edgewise.core.calling import call
from edgewise.core.graphs import join
from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.datasets.stars import COLOURS, make_stars
from edgewise.learning.loop import Schedule, train
from edgewise.models.star_rgcn import StarRGCN

TRAINING, SCORED = 10_000, 500
EPOCHS = 4


@dataclass(frozen=True)
class StarTask:
    target: Target
    train: list[Data]
    dev: list[Data]
    test: list[Data]

    def accuracy(self, graphs: list[Data]) -> float:
        return float(((self.target.predict(graphs) > 0.5) == join(graphs).y).float().mean())


def make_task(seed: int) -> StarTask:
    stars = make_stars(TRAINING + 2 * SCORED, seed)
    with seeded(seed):
        model = StarRGCN(COLOURS)
    task = StarTask(Target(model, task="binary"), stars[:TRAINING], stars[TRAINING:-SCORED], stars[-SCORED:])

    def objective(indices: Tensor) -> dict[str, Tensor]:
        batch = join([stars[index] for index in indices.tolist()])
        return {"loss": binary_cross_entropy_with_logits(call(model, batch)[:, 0], batch.y.float())}

    schedule = Schedule(EPOCHS, batch_size=64, learning_rate=3e-3, seed=seed, brief=True)
    train(model, torch.arange(TRAINING), objective, schedule, "Training the R-GCN")
    return task
