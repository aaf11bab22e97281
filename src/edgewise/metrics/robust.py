"""Robust fidelity: Zheng et al., "Towards Robust Fidelity for Evaluating Explainability of GNNs", ICLR 2024.

Few edges go at a time, so the graphs stay close to those that the model knows.
"""

import torch
from torch import Tensor

from edgewise.core.instances import Instances
from edgewise.core.target import Target
from edgewise.metrics.fidelity import drop
from edgewise.metrics.noise import edge_noise, set_keys

DRAWS = 50
CHANCE_OF_DELETION = 0.1
_FIRST_DRAW = 1_000  # clear of the draws that choose the random controls


def robust_fidelities(
    target: Target,
    instances: Instances,
    intact: Tensor,
    sets: Tensor,
    seed: int,
    classes: Tensor | None = None,
) -> Tensor:
    """For each row of `sets`, the mean fall when some of its edges go, and when some of the others do.

    The result is [sets, 2, instances]. All sets meet the same draws, so many deletions recur. Each runs once.
    """
    draws = range(_FIRST_DRAW, _FIRST_DRAW + DRAWS)
    struck = torch.stack([edge_noise(instances, seed, draw) < CHANCE_OF_DELETION for draw in draws])
    sides = torch.stack([sets, ~sets], dim=1).flatten(0, 1)
    keys, count = set_keys(instances.owners), len(instances)
    names = torch.stack(
        [
            keys.new_zeros(DRAWS, count).index_add_(1, instances.owners, keys * (struck & side))
            for side in sides
        ]
    )
    distinct, kinds = names.unique(return_inverse=True)
    cases = torch.arange(names.numel(), device=names.device)
    examples = torch.empty_like(distinct).scatter_(0, kinds.flatten(), cases)
    needed = distinct.nonzero().squeeze(1)  # an empty deletion changes nothing
    side, draw, owner = torch.unravel_index(examples[needed], names.shape)
    falls = intact.new_zeros(len(distinct))
    for places, copies, originals in instances.copies(owner):
        rows, own = places[copies.owners], owner[places]
        after = target.delete(copies, struck[draw[rows], originals] & sides[side[rows], originals])
        wanted = None if classes is None else classes[own]
        falls[needed[places]] = drop(target.meaning, intact[own], after, wanted)
    return falls[kinds].mean(1).view(len(sets), 2, count)
