"""The control."""

from torch import Tensor

from edgewise.core.instances import Instances
from edgewise.explainers.base import Explainer
from edgewise.metrics.noise import edge_noise


class Random(Explainer):
    """Uniform scores that ignore the model. One seed gives a graph the same scores in any batch."""

    def score(self, instances: Instances) -> Tensor:
        return edge_noise(instances, self.seed)
