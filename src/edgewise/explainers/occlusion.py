"""Delete each edge in turn."""

import torch
from torch import Tensor

from edgewise.core.instances import Instances
from edgewise.explainers.base import Explainer


class Occlusion(Explainer):
    """Scores an edge by what its deletion does to the output. It costs one pass per edge.

    The score is the fall in the log-odds of the predicted class. For regression it is the size of the
    change, and with no task the distance that the embedding moves.
    """

    def score(self, instances: Instances) -> Tensor:
        intact = self.target.run(instances)
        owners, effects = instances.unit_owners, []
        for units, copies, originals in instances.copies(owners):
            deleted = instances.units[originals] == units[copies.owners]
            effects.append(
                self.target.meaning.effect(intact[owners[units]], self.target.delete(copies, deleted))
            )
        return torch.cat(effects)[instances.units]
