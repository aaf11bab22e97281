"""How far a masked model's output is from the original's. No label is needed."""

from dataclasses import dataclass

import torch
from torch import Tensor

from edgewise.core.instances import Instances
from edgewise.core.target import Target
from edgewise.core.tasks import Task

TOLERANCE = 0.25  # without classes, the share of the spread within which two outputs agree


@dataclass(frozen=True)
class Original:
    task: Task
    output: Tensor
    spread: Tensor  # without classes, the unit of distance: one for all, or one for each instance

    @classmethod
    def alone(cls, target: Target, instances: Instances, output: Tensor) -> "Original":
        """With a spread that no other instance affects: how far deleting every edge moves the output."""
        task = target.meaning
        if task.has_classes or task.tags:
            return cls(task, output, output.new_ones(len(output)))
        bare = target.delete(instances, torch.ones_like(instances.covered, dtype=torch.bool))
        return cls(task, output, _above_rounding(task, task.distance(output, bare), output))

    def __getitem__(self, rows: Tensor) -> "Original":
        return Original(self.task, self.output[rows], self.spread.expand(len(self.output))[rows])

    def divergence(self, masked: Tensor, form: str = "kl") -> Tensor:
        """KL from the original's distribution, or with "label" the cross-entropy against its predicted class.

        In tagging they are summed over the nodes. Without classes both are the KL between two normal
        distributions of that spread.
        """
        if not (self.task.has_classes or self.task.tags):
            return (self.task.distance(self.output, masked) / self.spread).square() / 2
        before, after = (self.task.log_probabilities(output) for output in (self.output, masked))
        if form == "label":
            return -after.gather(-1, before.argmax(-1, keepdim=True)).flatten(1).sum(1)
        return (before.exp() * (before - after)).flatten(1).sum(1)

    def agrees(self, masked: Tensor, tolerance: float = TOLERANCE) -> Tensor:
        if self.task.has_classes or self.task.tags:
            same = self.task.predicted_classes(self.output) == self.task.predicted_classes(masked)
            return same.all(1) if self.task.tags else same
        return self.task.distance(self.output, masked) <= tolerance * self.spread


def spread_of(task: Task, outputs: Tensor) -> Tensor:
    """The root mean square distance from the mean output."""
    spread = task.distance(outputs, outputs.mean(0, keepdim=True)).square().mean().sqrt()
    return _above_rounding(task, spread, outputs).max()


def _above_rounding(task: Task, spread: Tensor, outputs: Tensor) -> Tensor:
    return spread.maximum(1e-5 * task.distance(outputs, 0 * outputs)).clamp(min=1e-12)
