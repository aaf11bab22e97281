"""Whether a fit gave an explainer that says anything."""

from collections.abc import Callable

import torch
from torch import Tensor

from edgewise.core.edges import rank_within
from edgewise.core.instances import Instances, Source
from edgewise.core.target import Target
from edgewise.metrics.fidelity import select
from edgewise.metrics.intervals import FEWEST_FOR_A_VERDICT, mean_with_interval
from edgewise.metrics.noise import edge_noise

RATIO, RANDOM_DRAWS = 0.1, 3
Scoring = Callable[[Instances], Tensor]


@torch.no_grad()
def find_fault(
    target: Target, score: Scoring, unranked: Scoring, source: Source, indices: Tensor, which: str
) -> str | None:
    """What is wrong with the scores of these instances, if anything. `which` describes the instances."""
    varied, advantages = False, []
    for batch in source.batches("Checking the fit", indices):
        scores, intact = score(batch), target.run(batch)
        varied = varied or (_vary(batch, scores) and _vary(batch, unranked(batch)))
        controls = [edge_noise(batch, 0, draw) for draw in range(1, RANDOM_DRAWS + 1)]
        ours, *random = (  # in log-odds, since a sure model's probabilities do not move
            target.meaning.effect(intact, target.delete(batch, select(batch, values, RATIO)))
            for values in (scores, *controls)
        )
        # With one edge there is nothing to choose.
        advantages.append((ours - torch.stack(random).mean(0))[batch.unit_owners.bincount() > 1].cpu())
    gains = torch.cat(advantages)
    if len(gains) and not varied:
        return (
            "gives every edge of a graph the same score, so its explanations say nothing. Check that node "
            "embeddings differ, lower learning_rate, or use Occlusion."
        )
    if len(gains) >= FEWEST_FOR_A_VERDICT and (found := mean_with_interval(gains))[1] <= 0:
        return (
            f"is no better than random on {len(gains)} {which}: deleting its top edges moves the output "
            "{:+.3g} more than deleting random ones (95% interval {:+.3g} to {:+.3g}). ".format(*found)
            + "Fit for longer or on more graphs, or use Occlusion."
        )
    return None


def _vary(batch: Instances, scores: Tensor) -> bool:
    best = scores[rank_within(batch.owners, scores) == 0]
    return bool((best[batch.owners] - scores).max() > 1e-5 * scores.abs().max())
