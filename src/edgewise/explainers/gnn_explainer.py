"""GNNExplainer: Ying et al., "Generating Explanations for Graph Neural Networks", NeurIPS 2019."""

from dataclasses import dataclass

import torch
from torch.nn.functional import softplus
from torch_geometric.utils import scatter

from edgewise.core.checks import check_integer, check_number, check_share
from edgewise.core.edges import mean_by
from edgewise.core.instances import Instances
from edgewise.explainers.gated import GatedExplainer, Mask, deleting
from edgewise.learning.loop import differentiating
from edgewise.metrics.divergence import Original
from edgewise.metrics.noise import edge_noise


@dataclass(frozen=True)
class Settings:
    size: float = 0.005
    entropy: float = 1.0
    steps: int = 100
    learning_rate: float = 0.1
    threshold: float = 0.5

    def __post_init__(self) -> None:
        for name in ("size", "entropy"):
            check_number(name, getattr(self, name), allow_zero=True)
        check_integer("steps", self.steps, 1)
        check_number("learning_rate", self.learning_rate)
        check_share("threshold", self.threshold)


class GNNExplainer(GatedExplainer):
    """Optimises a soft mask s for each instance, with one weight for an edge in all layers. It descends

        −log p(predicted class | s) + size × Σ s + entropy × mean(H(s))

    Scores are s, and gates are s > `threshold`. There is no mask on features.
    """

    Settings = Settings
    NEEDS = ("scale",)

    def mask(self, instances: Instances) -> Mask:
        settings, owners, count = self.settings, instances.unit_owners, len(instances)
        original = Original.alone(self.target, instances, self.target.run(instances))
        uniform = mean_by(edge_noise(instances, self.seed), instances.units).clamp(min=1e-6)
        deviations = (2 / instances.graph.batch.bincount()[owners]).sqrt()
        logits = (1 + deviations * torch.special.ndtri(uniform)).requires_grad_()
        optimiser = torch.optim.Adam([logits], settings.learning_rate)
        for _ in range(settings.steps if len(owners) else 0):
            with differentiating(self.name):
                weights = logits.sigmoid()
                entropies = scatter(softplus(logits) - weights * logits, owners, 0, count, "mean")
                loss = original.divergence(
                    self.target.scale(instances, weights[instances.units]), "label"
                ).sum()
                optimiser.zero_grad()
                (loss + settings.size * weights.sum() + settings.entropy * entropies.sum()).backward(
                    inputs=[logits]
                )
                optimiser.step()
        weights = logits.detach().sigmoid()[instances.units]
        return deleting(self.target, instances, weights, weights > settings.threshold)
