"""ReFine: Wang et al., "Towards Multi-Grained Explainability for Graph Neural Networks", NeurIPS 2021."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from edgewise.core.checks import check_integer, check_number, check_ratio
from edgewise.core.errors import ModelError
from edgewise.core.instances import Instances
from edgewise.explainers import relaxed
from edgewise.learning.class_scorers import ClassScorers
from edgewise.learning.effects import EDGE_KEYS, NODE_KEYS
from edgewise.learning.inputs import layout_of
from edgewise.learning.loop import differentiating
from edgewise.learning.objectives import class_contrast, mask_entropy
from edgewise.metrics.divergence import Original
from edgewise.metrics.fidelity import select

MOST_COPIES = 256  # of the scorer, at one time


@dataclass(frozen=True)
class Settings(relaxed.Settings):
    size: float = 1e-4
    first_temperature: float = 1.0
    contrast: float = 0.02
    ratio: float = 0.4
    steps: int = 20
    step_size: float = 2e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("contrast", self.contrast, allow_zero=True)
        check_ratio(self.ratio)
        check_integer("steps", self.steps)
        check_number("step_size", self.step_size)


class ReFine(relaxed.RelaxedExplainer):
    """Learns a scorer of raw graphs for each class, and then adapts a copy of it to each instance.

    `fit` descends, over drawn masks m, the loss

        −p(predicted class | m) + size × mean(m) + entropy × mean(H(m))

    and `contrast` times a term that draws together the embeddings of one class's best subgraphs. `explain`
    takes `steps` steps of Adam on that loss, for the best `ratio` of the instance's edges and with no noise.
    """

    Settings = Settings
    _network: ClassScorers

    def score(self, instances: Instances) -> Tensor:
        if len(instances) <= MOST_COPIES:
            return self._adapted(instances)
        parts = instances.owners.unique().split(MOST_COPIES)
        return torch.cat([self._adapted(instances.pick(part)[0]) for part in parts])

    def _adapted(self, instances: Instances) -> Tensor:
        original = Original.alone(self.target, instances, self.target.run(instances))
        weights = [own.detach().requires_grad_() for own in self._network.weights_of(self._classes(original))]
        optimiser = torch.optim.Adam(weights, self.settings.step_size)
        for _ in range(self.settings.steps):
            with differentiating(self.name):
                scores = instances.symmetrise(self._network(instances, weights))
                mask = self._best(scores.sigmoid(), instances)
                optimiser.zero_grad()
                self._infidelity(original, instances, mask).sum().backward(inputs=weights)
                optimiser.step()
        return instances.symmetrise(self._network(instances, weights))

    def _best(self, mask: Tensor, batch: Instances) -> Tensor:
        return mask * select(batch, mask.detach(), self.settings.ratio)

    def _infidelity(self, original: Original, batch: Instances, mask: Tensor) -> Tensor:
        penalties = self.settings.size * mask + self.settings.entropy * mask_entropy(mask)
        probabilities = (-original.divergence(self.target.scale(batch, mask), "label")).exp()
        return scatter(penalties, batch.owners, 0, len(batch), "mean") - probabilities

    def _count_classes(self, output: Tensor) -> int:
        task = self.target.meaning
        return task.log_probabilities(output).size(1) if task.has_classes else 1

    def _classes(self, original: Original) -> Tensor:
        """One scorer serves any task. Several serve only a task with as many classes."""
        known, count = self._shape["classes"], self._count_classes(original.output)
        if known == 1:
            return original.output.new_zeros(len(original.output), dtype=torch.long)
        if known != count:
            raise ModelError(
                f"This ReFine has a scorer for each of {known} classes, which this task does not have. "
                "Fit one on this task."
            )
        return original.task.predicted_classes(original.output)

    def _build(self, **shape: Any) -> ClassScorers:
        return ClassScorers(self.settings.width, **shape)

    def _prepare(self, sample: Instances) -> None:
        self._start(
            classes=self._count_classes(self._maskable(sample).output),
            nodes=layout_of(sample.graph, NODE_KEYS),
            edges=layout_of(sample.graph, EDGE_KEYS),
        )
        self._network.adapt(sample.graph)

    def _loss(self, batch: Instances, tuning: bool) -> dict[str, Tensor]:
        original = Original.alone(self.target, batch, self.target.run(batch))
        classes = self._classes(original)
        mask = self._draw(self._network(batch, self._network.weights_of(classes)), batch)
        terms = {"infidelity": (loss := self._infidelity(original, batch, mask).mean())}
        if self.settings.contrast and self._shape["classes"] > 1:
            terms["contrast"] = class_contrast(
                self.target.embed(batch, self._best(mask, batch)).embedding, classes
            )
            loss = loss + self.settings.contrast * terms["contrast"]
        return {"loss": loss, **terms}
