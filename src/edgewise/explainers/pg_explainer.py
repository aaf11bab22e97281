"""PGExplainer: Luo et al., "Parameterized Explainer for Graph Neural Network", NeurIPS 2020."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from edgewise.core.instances import Instances
from edgewise.explainers import relaxed
from edgewise.learning.objectives import mask_entropy
from edgewise.learning.scorers import EdgeAttributor
from edgewise.metrics.divergence import Original


@dataclass(frozen=True)
class Settings(relaxed.Settings):
    learning_rate: float = 3e-3


class PGExplainer(relaxed.RelaxedExplainer):
    """Learns, for one task, to score an edge from its ends' states. It descends

        −log p(predicted class | m) + size × Σ m + entropy × mean(H(m))

    with m a mask drawn from the scores. Unlike EGIB's and TAGE's, its `fit` uses the head.
    """

    Settings = Settings
    _network: EdgeAttributor

    def score(self, instances: Instances) -> Tensor:
        return instances.symmetrise(self._network(self._intact(instances).states, instances))

    def _build(self, **shape: Any) -> EdgeAttributor:
        return EdgeAttributor(shape["states"], self.settings.width, shape["centred"])

    def _prepare(self, sample: Instances) -> None:
        states = self._maskable(sample).states
        self._start(states=states.size(1), centred=sample.centres is not None)
        self._network.standardise.adapt(states)

    def _loss(self, batch: Instances, tuning: bool) -> dict[str, Tensor]:
        intact = self._intact(batch)
        mask = self._draw(self._network(intact.states, batch), batch)
        original = Original.alone(self.target, batch, intact.output)
        prediction = original.divergence(self.target.scale(batch, mask), "label").mean()
        size, entropy = mask.sum() / len(batch), mask_entropy(mask).mean()
        loss = prediction + self.settings.size * size + self.settings.entropy * entropy
        return {"loss": loss, "prediction": prediction, "size": size, "entropy": entropy}
