"""Whether a fit gave an explainer that says anything."""

from collections.abc import Callable

import torch
from torch import Tensor

from edgewise.core.edges import rank_within
from edgewise.core.instances import Instances, Source
from edgewise.core.target import Target
from edgewise.metrics.fidelity import drop, select
from edgewise.metrics.intervals import FEWEST_FOR_A_VERDICT, mean_with_interval
from edgewise.metrics.noise import edge_noise

RATIO, RANDOM_DRAWS = 0.1, 3


@torch.no_grad()
def find_fault(
    target: Target, score: Callable[[Instances], Tensor], source: Source, indices: Tensor, which: str
) -> str | None:
    """What is wrong with the scores of these instances, if anything. `which` describes the instances."""
    spreads, advantages = [], []
    for batch in source.batches("Checking the fit", indices):
        scores, intact = score(batch), target.run(batch)
        best = scores[rank_within(batch.owners, scores) == 0]
        spreads.append(float((best[batch.owners] - scores).max()))
        controls = [edge_noise(batch, 0, draw) for draw in range(1, RANDOM_DRAWS + 1)]
        ours, *random = (
            drop(target.meaning, intact, target.delete(batch, select(batch, values, RATIO)))
            for values in (scores, *controls)
        )
        # With one edge there is nothing to choose.
        advantages.append((ours - torch.stack(random).mean(0))[batch.unit_owners.bincount() > 1].cpu())
    gains = torch.cat(advantages)
    if len(gains) and max(spreads) < 1e-6:
        return (
            "gives every edge of a graph the same score, so its explanations say nothing. Check that node "
            "embeddings differ, lower learning_rate, or use Occlusion."
        )
    if len(gains) >= FEWEST_FOR_A_VERDICT and (found := mean_with_interval(gains))[1] <= 0:
        return (
            f"is no better than random on {len(gains)} {which}: its Fidelity+ less random's is "
            "{:+.3g} (95% interval {:+.3g} to {:+.3g}). ".format(*found)
            + "Fit for longer or on more graphs, or use Occlusion."
        )
    return None
