"""What the model really does when an explanation's edges are deleted."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from edgewise.core.checks import check_integer, check_ratio
from edgewise.core.explanation import Explanation
from edgewise.core.graphs import Graphs
from edgewise.core.instances import Instances
from edgewise.core.target import Target, check_target
from edgewise.core.tasks import Task
from edgewise.metrics.fidelity import select
from edgewise.metrics.noise import edge_noise
from edgewise.metrics.scored import listed, scores_of, source_of

RANDOM_SETS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Evidence:
    """Measurements on one graph or node. Predictions are as `Target.predict` gives them."""

    top: Tensor  # the ids of the explanation's best edges
    prediction: Tensor
    without_top: Tensor
    only_top: Tensor
    without_random: Tensor  # a row for each random set of the same size
    only_random: Tensor
    effects: Tensor  # for each of the explanation's `edge_ids`, the output with it less the output without
    unit: str  # of the effects
    _task: Task

    def summary(self) -> dict[str, float]:
        """One number for each prediction, with the random sets averaged.

        Of several classes it follows the predicted one, and of an embedding or of tags the distance moved.
        """

        def followed(predictions: Tensor) -> float:
            rows = predictions.reshape(-1, self.prediction.numel()).double()
            if self._task.tags:
                return float((rows - self.prediction.flatten()).abs().sum(1).mean() / 2)
            if self._task.kind is None:
                return float((rows - self.prediction).norm(dim=1).mean())
            return float(rows[:, self.prediction.argmax()].mean())

        names = ("prediction", "without_top", "without_random", "only_top", "only_random")
        return {name: followed(getattr(self, name)) for name in names}

    def __repr__(self) -> str:
        subject = {
            "binary": "Probability of the positive class",
            "multiclass": f"Probability of class {int(self.prediction.argmax())}",
            "regression": "Prediction",
            "tagging": "Nodes' worth of probability moved",
            None: "Distance from the embedding",
        }[self._task.kind]
        return (
            "{subject}, measured: {prediction:.4g}\n"
            "Without the top edges: {without_top:.4g} (without random ones: {without_random:.4g})\n"
            "With only those: {only_top:.4g} (with only random ones: {only_random:.4g})"
        ).format(subject=subject, **self.summary())


def evidence(
    target: Target,
    graphs: Graphs,
    explanations: Explanation | Sequence[Explanation],
    *,
    ratio: float = 0.1,
    seed: int = 0,
) -> list[Evidence]:
    """Measure each explanation by real deletion, whatever made it. This costs a pass of the model per edge.

    Args:
        ratio: The share of edges to take as the top.
        seed: Seeds the random sets.
    """
    check_target(target)
    check_ratio(ratio)
    check_integer("seed", seed)
    explanations, found = listed(explanations), []
    task = target.meaning
    for batch in source_of(target, graphs, explanations).batches("Measuring"):
        controls = [edge_noise(batch, seed, draw) for draw in range(1, RANDOM_SETS + 1)]
        sets = [select(batch, scores, ratio) for scores in (scores_of(batch, explanations), *controls)]
        intact = target.run(batch)
        without = torch.stack([task.prediction(target.delete(batch, edges)) for edges in sets], 1).cpu()
        only = torch.stack([task.prediction(target.delete(batch, ~edges)) for edges in sets], 1).cpu()
        effects = _effects(target, batch, intact).cpu().split(batch.edge_counts.tolist())
        found += [
            Evidence(explanations[index].top(ratio), own, w[0], o[0], w[1:], o[1:], each, task.unit, task)
            for index, own, w, o, each in zip(
                batch.indices.tolist(), task.prediction(intact).cpu(), without, only, effects, strict=True
            )
        ]
    return found


def _effects(target: Target, batch: Instances, intact: Tensor) -> Tensor:
    if not len(batch.covered):
        return intact.new_empty(0)
    return target.meaning.signed_effect(intact[batch.unit_owners], target.delete_each(batch))[batch.units]
