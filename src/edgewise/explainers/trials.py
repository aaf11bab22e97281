"""Two ways to improve a set of edges by really deleting candidates. Both work on a whole batch at once.

A set is given by its turns: each unit's place in its instance's order of deletion, or −1 outside the set.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from edgewise.core.edges import budget, mean_by, rank_within
from edgewise.core.instances import Instances
from edgewise.core.reduced import Reduced
from edgewise.core.target import Target
from edgewise.explainers.forecasts import MOST_STEPS, Forecast, Plan
from edgewise.metrics.noise import set_keys

MOST_SWAPPED = 4  # edges of a set that one round considers taking out
SHORTLIST = 0.25  # the share of units that it considers putting in, beside the set's neighbours
SETTLED = 0.02  # once the predicted class is less likely than this, there is little left to find


@dataclass(frozen=True)
class Swaps:
    """Changes to sets: each puts one unit in, and takes one out (or −1)."""

    added: Tensor
    removed: Tensor

    def __getitem__(self, chosen: Tensor) -> "Swaps":
        return Swaps(self.added[chosen], self.removed[chosen])


def measure(target: Target, instances: Instances, turns: Tensor, swaps: Swaps) -> tuple[Tensor, Tensor]:
    """The output without each changed set, and what the head was given."""
    outputs, encoded = [], []
    for places, copies, originals in instances.copies(instances.unit_owners[swaps.added]):
        units, own = instances.units[originals], swaps[places[copies.owners]]
        probed = target.probe(copies, ((turns[units] >= 0) & (units != own.removed)) | (units == own.added))
        outputs.append(probed.output)
        encoded.append(probed.encoded)
    return torch.cat(outputs), torch.cat(encoded)


def grow(
    target: Target,
    propose: Callable[[Instances], Tensor],
    instances: Instances,
    ratio: float,
    candidates: int,
) -> tuple[Tensor, Tensor]:
    """Add an edge at a time: the best of the proposer's first few. Returns its first scores, and the turns.

    It is asked again about what is left of the graph, at most `MOST_STEPS` times in all.
    """
    owners = instances.unit_owners
    lengths = budget(owners.bincount(minlength=len(instances)), ratio)
    strides, turns = (lengths + MOST_STEPS - 1) // MOST_STEPS, torch.full_like(owners, -1)
    reference = target.run(instances) if instances.reference is None else instances.reference
    first, proposals = (scores := propose(instances)), scores.clone()
    for turn in range(int(lengths.max())):
        stale = (turn < lengths) & (turn % strides.clamp(min=1) == 0)
        if turn and stale.any():
            deleted = (turns >= 0)[instances.units]
            left = Reduced(instances, deleted, reference).take(stale.nonzero().squeeze(1).cpu())
            proposals[stale[instances.owners] & ~deleted] = propose(left)
        free = ((turns < 0) & (turn < lengths)[owners]).nonzero().squeeze(1)
        best = free[rank_within(owners[free], mean_by(proposals, instances.units)[free]) < candidates]
        if candidates > 1:
            outputs = measure(target, instances, turns, Swaps(best, torch.full_like(best, -1)))[0]
            best = best[
                rank_within(owners[best], target.meaning.effect(reference[owners[best]], outputs)) == 0
            ]
        turns[best] = turn
    return mean_by(first, instances.units), turns


class Revision:
    """Checks whole plans, then plans that differ from the best so far by one edge.

    Those are forecast from the best plan's measured embedding, so errors do not add up. However long the
    plans are, a round costs `candidates` passes.
    """

    def __init__(self, instances: Instances, forecast: Forecast, plan: Plan, candidates: int) -> None:
        self.instances, self.forecast, self.candidates = instances, forecast, candidates
        self.owners, self.turns = instances.unit_owners, plan.turns.clone()
        self.lengths = self.owners[self.turns >= 0].bincount(minlength=len(instances))
        self.places, self.outputs = forecast.start.clone(), forecast.reference.clone()
        self.worth = self.places.new_full((len(instances),), -torch.inf)
        self.keys, self.checked = set_keys(self.owners), self.owners[:0]  # so that no set is checked twice
        shortlist = self.lengths + candidates + SHORTLIST * self.owners.bincount(minlength=len(instances))
        self.leading = rank_within(self.owners, plan.gains) < shortlist[self.owners]
        self.next_turn = self.lengths - 1  # where the next round starts taking edges out

        last = self.turns == self.lengths[self.owners] - 1
        options = ((self.turns < 0) | last).nonzero().squeeze(1)
        lasts = torch.zeros_like(self.lengths).index_put((self.owners[last],), last.nonzero().squeeze(1))
        promise = plan.latest.masked_fill(last, torch.inf)[options]
        self._check(Swaps(options, lasts[self.owners[options]]), promise)

    def revise(self) -> None:
        behind = (self.next_turn[self.owners] - self.turns) % self.lengths[self.owners]
        leaving = (
            ((self.turns >= 0) & (behind < MOST_SWAPPED) & self._unsettled()[self.owners])
            .nonzero()
            .squeeze(1)
        )
        self.next_turn -= MOST_SWAPPED
        if not len(leaving):
            return
        part, units = self.forecast.pick(self.owners[leaving])
        copies = part.sketch.unit_owners
        restored = units == leaving[copies]
        deleted = (self.turns[units] >= 0) & ~restored
        wanted = (self.leading[units] | part.sketch.around(deleted) | restored) & ~deleted
        moves, outside = part.moves(deleted, wanted), ~restored[wanted]
        units, copies = units[wanted][outside], copies[wanted][outside]
        own = self.owners[units]
        promise = self.forecast.worth(self.places[own] + moves[~outside][copies] - moves[outside], own)
        self._check(Swaps(units, leaving[copies]), promise)

    def _unsettled(self) -> Tensor:
        task = self.forecast.target.meaning
        if not task.has_classes:
            return torch.ones_like(self.lengths, dtype=torch.bool)
        classes = task.predicted_classes(self.forecast.reference)[:, None]
        return task.log_probabilities(self.outputs).gather(1, classes).squeeze(1).exp() >= SETTLED

    def _check(self, swaps: Swaps, promise: Tensor) -> None:
        """Measure each instance's most promising new swaps, and make the best if it is a gain."""
        sums = torch.zeros_like(self.lengths).index_add(0, self.owners, self.keys * (self.turns >= 0))
        names = sums[self.owners[swaps.added]] + self.keys[swaps.added] - self.keys[swaps.removed]
        new = (~torch.isin(names, self.checked)).nonzero().squeeze(1)
        tried = new[rank_within(self.owners[swaps.added[new]], promise[new]) < self.candidates]
        if not len(tried):
            return
        swaps, self.checked = swaps[tried], torch.cat([self.checked, names[tried]])
        target, own = self.forecast.target, self.owners[swaps.added]
        outputs, encoded = measure(target, self.instances, self.turns, swaps)
        worth = target.meaning.effect(self.forecast.reference[own], outputs).to(self.worth.dtype)
        won = (rank_within(own, worth) == 0) & (worth > self.worth[own])
        swaps, own = swaps[won], own[won]
        self.worth[own], self.outputs[own] = worth[won], outputs[won]
        self.places[own] = self.forecast.space.enter(encoded[won])
        turns = self.turns[swaps.removed]
        self.turns[swaps.removed] = -1
        self.turns[swaps.added] = turns
