"""What a model's output means. It is [instances, columns] or, in tagging, [instances, nodes, classes]."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid
from torch_geometric.utils import to_dense_batch

from edgewise.core.errors import ModelError

TASKS = ("binary", "multiclass", "regression", "tagging", None)
MOST_TAGGED = 1_000  # nodes in a graph, since every graph's output is padded to the largest's
CERTAIN = 20.0  # the logit with which padding is of class 0, so that it adds to no divergence


@dataclass(frozen=True)
class Task:
    kind: str | None
    column: int = 0

    @property
    def has_classes(self) -> bool:
        """Whether an instance has one predicted class."""
        return self.kind in ("binary", "multiclass")

    @property
    def tags(self) -> bool:
        return self.kind == "tagging"

    @property
    def unit(self) -> str:
        """Of `signed_effect`."""
        return {
            "binary": "log-odds of the positive class",
            "multiclass": "log-odds of the predicted class",
            "regression": "units of the prediction",
            "tagging": "nodes' worth of probability",
            None: "distance between embeddings",
        }[self.kind]

    def check(self, outputs: Tensor) -> None:
        columns = outputs.size(1)
        if self.kind == "multiclass" and columns < 2:
            raise ModelError(
                "A multiclass task needs a column per class, and there is one. Use task='binary'."
            )
        if self.tags and columns < 2:
            raise ModelError("Tagging needs a column per class, and there is one. Put zeros before it.")
        if self.column >= columns:
            raise ModelError(f"output={self.column} is past the model's {columns} column(s), counted from 0.")
        if not outputs.isfinite().all():
            raise ModelError(
                "The model's output is not finite. Check the features and weights for NaN, that nothing "
                "takes the log of 0, and that the model copes with nodes that have no edges."
            )

    def log_probabilities(self, outputs: Tensor) -> Tensor:
        """A column per class. A binary task has two: negative, then positive."""
        if self.kind in ("multiclass", "tagging"):
            return outputs.log_softmax(-1)
        logits = outputs[:, self.column]
        return torch.stack([logsigmoid(-logits), logsigmoid(logits)], dim=1)

    def predicted_classes(self, outputs: Tensor) -> Tensor:
        return self.log_probabilities(outputs).argmax(-1)

    def prediction(self, outputs: Tensor) -> Tensor:
        """The positive class's probability, all classes' probabilities, the value, or the embedding."""
        if self.kind == "binary":
            return outputs[:, self.column].sigmoid()
        if self.kind in ("multiclass", "tagging"):
            return outputs.softmax(-1)
        return outputs[:, self.column] if self.kind == "regression" else outputs

    def distance(self, before: Tensor, after: Tensor) -> Tensor:
        """How far the value or the embedding moved. In tagging, the sum of the nodes' total variations."""
        if self.tags:
            return (before.softmax(2) - after.softmax(2)).abs().sum((1, 2)) / 2
        if self.kind == "regression":
            return (before - after)[:, self.column].abs()
        return (before - after).norm(dim=1)

    def effect(self, before: Tensor, after: Tensor) -> Tensor:
        """The fall in the log-odds of the class first predicted. Without classes, the distance moved."""
        if not self.has_classes:
            return self.distance(before, after)
        classes = self.predicted_classes(before)[:, None]

        def log_odds(outputs: Tensor) -> Tensor:
            logs = self.log_probabilities(outputs)
            return logs.gather(1, classes).squeeze(1) - logs.scatter(1, classes, -torch.inf).logsumexp(1)

        return log_odds(before) - log_odds(after)

    def signed_effect(self, before: Tensor, after: Tensor) -> Tensor:
        """The fall in a binary or regression task's own column. Other tasks have only `effect`."""
        if self.kind in ("binary", "regression"):
            return (before - after)[:, self.column]
        return self.effect(before, after)


def pad_tags(logits: Tensor, batch: Tensor, nodes: int) -> Tensor:
    padded, present = to_dense_batch(logits, batch, max_num_nodes=nodes)
    padded[..., 0] += CERTAIN * ~present
    return padded
