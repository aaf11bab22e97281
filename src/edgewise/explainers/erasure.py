"""Erasure search: Li et al., "Understanding Neural Networks through Representation Erasure", 2016."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from edgewise.core.checks import check_integer, check_share
from edgewise.core.edges import starts
from edgewise.core.errors import InputError
from edgewise.core.instances import Instances
from edgewise.explainers.gated import GatedExplainer, Mask, deleting
from edgewise.explainers.occlusion import Occlusion
from edgewise.metrics.divergence import TOLERANCE, Original

WIDEST = 62  # a set is held as the bits of one integer
SETS_AT_ONCE = 4096


@dataclass(frozen=True)
class Settings:
    most_edges: int = 16
    tolerance: float = TOLERANCE

    def __post_init__(self) -> None:
        check_integer("most_edges", self.most_edges, 1)
        check_share("tolerance", self.tolerance)
        if self.most_edges > WIDEST:
            raise InputError(f"most_edges can be {WIDEST} at most, not {self.most_edges}.")


class ErasureSearch(GatedExplainer):
    """Finds the fewest edges that keep the prediction when all others are deleted, by trying sets in order.

    It may take 2ⁿ passes for n edges, so it refuses past `most_edges`. Of equal sets it takes the one with
    the latest edges. Scores put that set first, and rank within and after it by occlusion.
    """

    Settings = Settings

    def mask(self, instances: Instances) -> Mask:
        owners = instances.unit_owners
        counts = owners.bincount(minlength=len(instances))
        if counts.max() > self.settings.most_edges:
            raise InputError(
                f"ErasureSearch tries every set of edges, so it takes {self.settings.most_edges} at most, "
                f"and instance {int(instances.indices[int(counts.argmax())])} has {int(counts.max())}. Use "
                "Search, or raise most_edges: each one more may double the time."
            )
        places = torch.arange(len(owners), device=owners.device) - starts(counts)[owners]
        bits = (1 << (counts[owners] - 1 - places))[instances.units]
        kept = self._smallest(instances, counts, bits)[instances.owners] & bits > 0
        effects = Occlusion(self.target).score(instances) if len(owners) else kept.float()
        return deleting(self.target, instances, kept + effects.atan() / math.pi, kept)

    def _smallest(self, instances: Instances, counts: Tensor, bits: Tensor) -> Tensor:
        original = Original.alone(self.target, instances, self.target.run(instances))
        best, searching = (1 << counts) - 1, counts > 0
        for size in range(int(counts.max())):
            totals, done = counts.new_tensor([math.comb(n, size) for n in counts.tolist()]), 0
            while len(active := (searching & (totals > done)).nonzero().squeeze(1)):
                ranks = done + torch.arange(max(1, SETS_AT_ONCE // len(active)), device=counts.device)
                rows, columns = (ranks < totals[active, None]).nonzero().T
                own, sets = active[rows], nth_sets(size, ranks[columns])
                for places, copies, originals in instances.copies(own):
                    output = self.target.delete(copies, sets[places][copies.owners] & bits[originals] == 0)
                    enough = places[original[own[places]].agrees(output, self.settings.tolerance)]
                    best.scatter_reduce_(0, own[enough], sets[enough], "amin")
                    searching[own[enough]] = False
                done += len(ranks)
        return best


def nth_sets(size: int, ranks: Tensor) -> Tensor:
    """Of the integers with `size` bits set, in rising order, those at these ranks."""
    sets = torch.zeros_like(ranks)
    for left in range(size, 0, -1):
        below = ranks.new_tensor([math.comb(bit, left) for bit in range(WIDEST)])
        bit = torch.searchsorted(below, ranks.contiguous(), right=True) - 1
        sets, ranks = sets | (1 << bit), ranks - below[bit]
    return sets
