"""Delete each edge in turn."""

from torch import Tensor

from edgewise.core.instances import Instances
from edgewise.explainers.base import Explainer


class Occlusion(Explainer):
    """Scores an edge by what its deletion does to the output. It costs one pass per edge.

    The score is the fall in the log-odds of the predicted class. For regression it is the size of the
    change, and with no task the distance that the embedding moves.
    """

    def score(self, instances: Instances) -> Tensor:
        intact = self.target.run(instances) if instances.reference is None else instances.reference
        after = self.target.delete_each(instances)
        return self.target.meaning.effect(intact[instances.unit_owners], after)[instances.units]
