"""Integrated gradients: Sundararajan et al., "Axiomatic Attribution for Deep Networks", ICML 2017."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.utils import scatter

from edgewise.core.checks import check_integer, check_share
from edgewise.core.instances import Instances
from edgewise.explainers.gated import GatedExplainer, Mask
from edgewise.learning.loop import differentiating


@dataclass(frozen=True)
class Settings:
    steps: int = 50
    threshold: float = 0.5

    def __post_init__(self) -> None:
        check_integer("steps", self.steps, 1)
        check_share("threshold", self.threshold)


class IntegratedGradients(GatedExplainer):
    """Scales every message from 0 to 1, and integrates the output's slope in each one's factor.

    An instance's scores are signed. They add up to the change in the predicted class's log-odds, or to the
    distance that the output moves; `diagnostics["completeness_error"]` is the sum less that change. A gate is
    open if its message's share is, in size, above `threshold` times the instance's largest.
    """

    Settings = Settings
    NEEDS = ("replace",)

    def mask(self, instances: Instances) -> Mask:
        recording, task = self.target.record(instances), self.target.meaning
        sent, intact, owners = recording.sent, recording.output, instances.owners

        def run(gates: Tensor) -> Tensor:
            zeros = [intact.new_zeros(())] * len(recording.rounds)
            return self.target.replace(instances, gates.to(intact.dtype), zeros)

        def height(output: Tensor) -> Tensor:
            if task.has_classes:
                return -task.effect(intact, output)
            change = task.prediction(intact) - task.prediction(silent)
            return (
                normalize(change.view(len(intact), -1)) * task.prediction(output).view(len(intact), -1)
            ).sum(1)

        silent, shares, steps = run(torch.zeros_like(sent)), intact.new_zeros(sent.shape), self.settings.steps
        for step in range(steps if sent.any() else 0):
            with differentiating(self.name):
                factors = torch.full_like(shares, (step + 0.5) / steps, requires_grad=True)
                shares += torch.autograd.grad(height(run(factors)).sum(), factors)[0] * sent / steps
        error = scatter(shares.sum(0), owners, 0, len(instances)) - (height(intact) - height(silent))
        largest = scatter(shares.abs().amax(0), owners, 0, len(instances), "max")
        gates = shares.abs() > self.settings.threshold * largest[owners]
        return Mask(instances.symmetrise(shares.sum(0)), gates, sent, run, {"completeness_error": error})
