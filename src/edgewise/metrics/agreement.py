"""Whether explanations stay the same with another seed, and change with other weights."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import torch
from torch import Tensor

from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation
from edgewise.core.graphs import Graphs
from edgewise.core.instances import Instances
from edgewise.core.target import Target
from edgewise.metrics.fidelity import Protocol, select
from edgewise.metrics.scored import scores_of

# From a target and a seed to an explainer that is ready to explain.
Remake = Callable[[Target, int], Any]


@dataclass(frozen=True)
class Reruns:
    seeded: list[list[Explanation]]
    randomised: list[Explanation]  # with the first seed, of a model whose weights are shuffled

    @classmethod
    def make(
        cls, remake: Remake, target: Target, graphs: Graphs, subjects: dict[str, Any], seeds: range
    ) -> "Reruns":
        def explain(target: Target, seed: int) -> list[Explanation]:
            explainer = remake(target, seed) if callable(remake) else None
            if explainer is None or getattr(explainer, "target", None) is not target:
                raise InputError(
                    "remake must build an explainer for the target that it is given, as in "
                    "remake=lambda target, seed: EdgeEffects(target, seed).fit(training)."
                )
            return explainer.explain(graphs, **subjects)

        return cls([explain(target, seed) for seed in seeds], explain(target.randomised(seeds[0]), seeds[0]))

    def overlaps(self, batch: Instances, ratio: float, protocol: Protocol) -> dict[str, Tensor]:
        """The share of top edges in common: between seeds, with the shuffled model, and by chance."""
        *seeded, randomised = (
            select(batch, scores_of(batch, run), ratio, protocol) for run in (*self.seeded, self.randomised)
        )
        return {
            "stability": torch.stack([overlap(batch, *pair) for pair in combinations(seeded, 2)]).mean(0),
            "randomised": overlap(batch, seeded[0], randomised),
            "random_overlap": overlap(batch, torch.ones_like(randomised), seeded[0]),
        }


def overlap(instances: Instances, first: Tensor, second: Tensor) -> Tensor:
    """The share of each instance's `first` edges that are among the `second`."""
    both, all_first = (
        instances.owners[edges].bincount(minlength=len(instances)) for edges in (first & second, first)
    )
    return both / all_first
