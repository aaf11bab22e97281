"""Training one encoder and a head for each task, on labels that may have gaps."""

import numpy as np
import torch
from torch import Tensor, nn

from edgewise.chem.intake import Intake
from edgewise.chem.predictor import Predictor
from edgewise.core.target import Target
from edgewise.learning.loop import Schedule
from edgewise.models.supervised import Loss, task_loss, train_predictor

EPOCHS, PATIENCE = 100, 20


class _Heads(nn.ModuleList):
    def forward(self, embedding: Tensor) -> Tensor:
        return torch.cat([head(embedding) for head in self], dim=1)


def train_predictors(predictors: list[Predictor], intake: Intake, epochs: int | None) -> None:
    """Keeps the epoch with the least validation loss, over all the tasks."""
    facts, rows = predictors[0].facts, intake.parts["train"] + intake.parts["validation"]
    labels = torch.from_numpy(np.column_stack([own.values[rows] for own in intake.tasks]))
    training, validation = torch.arange(len(rows)).tensor_split([len(intake.parts["train"])])
    known = [column[~column.isnan()] for column in labels[training].T]
    for predictor, values in zip(predictors, known, strict=True):
        if predictor.facts.task == "regression":
            predictor.head.adapt(values[:, None])
    heads = _Heads(own.head for own in predictors)
    train_predictor(
        Target(predictors[0].encoder, readout="mean", head=heads, task="regression"),
        [intake.compounds[row].graph for row in rows],
        labels,
        training,
        validation,
        Schedule(epochs or EPOCHS, batch_size=32, learning_rate=1e-3, seed=facts.seed, patience=PATIENCE),
        freeze_encoder=facts.pretrained,
        loss=joint_loss(predictors, known),
    )


def joint_loss(predictors: list[Predictor], known: list[Tensor]) -> Loss:
    """The mean over the labels that are there. `known` has each task's training labels."""
    losses = [
        task_loss(own.facts.task, values.float()) for own, values in zip(predictors, known, strict=True)
    ]
    widths = [len(own.head.shift) for own in predictors]

    def loss(outputs: Tensor, labels: Tensor) -> Tensor:
        present = ~labels.isnan().T
        terms = [
            measure(own[rows], wanted[rows]) * rows.sum()
            for measure, own, wanted, rows in zip(
                losses, outputs.split(widths, 1), labels.T, present, strict=True
            )
            if rows.any()
        ]
        return sum(terms, outputs.sum() * 0) / present.sum().clamp(min=1)

    return loss
