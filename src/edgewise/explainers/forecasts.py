"""Predicted deletions, read through the real head, and the plans that are made from them."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from edgewise.core.edges import budget, rank_within
from edgewise.core.embeddings import check_width
from edgewise.core.errors import ModelError
from edgewise.core.instances import Instances
from edgewise.core.target import Target
from edgewise.learning.effects import EffectNetwork, Sketch

MOST_STEPS = 8  # a longer plan takes several edges a step, so that its cost stays linear in the graph
SHORTLIST = 0.15  # the share of units that is predicted again at each later step
_SUREST = 1e-7
# A prediction can leave the range that a head accepts. Those of a root or a log, and of a logit, are tried.
_DOMAINS = ((1e-12, None), (_SUREST, 1 - _SUREST))


@dataclass(frozen=True)
class Space:
    """Where effects are added up."""

    averaged: bool  # the readout is a mean, so effects are learned times the number of nodes
    squashed: bool  # the model returns probabilities, so effects are learned on their log-odds

    def enter(self, encoded: Tensor) -> Tensor:
        places = encoded.double().logit(_SUREST) if self.squashed else encoded
        return places.to(torch.promote_types(encoded.dtype, torch.float32))

    def leave(self, places: Tensor) -> Tensor:
        return places.sigmoid() if self.squashed else places

    def factors(self, sizes: Tensor) -> Tensor:
        return (sizes if self.averaged else torch.ones_like(sizes))[:, None]


@dataclass(frozen=True)
class Forecast:
    """Some instances as the network sees them. It never runs the encoder after `of`."""

    target: Target
    network: EffectNetwork
    space: Space
    sketch: Sketch
    start: Tensor  # the intact embeddings, in `space`
    reference: Tensor  # the outputs that deletions are judged against

    @classmethod
    def of(cls, target: Target, network: EffectNetwork, space: Space, instances: Instances) -> "Forecast":
        intact = target.observe(instances)
        start = space.enter(intact.encoded)
        reference = intact.output if instances.reference is None else instances.reference
        sketch = network.sketch(instances, check_width(intact.states, len(network.states.mean)), start)
        return cls(target, network, space, sketch, start, reference)

    def pick(self, chosen: Tensor) -> tuple["Forecast", Tensor]:
        """Copies of the chosen instances, and the original of each of their units."""
        sketch, units = self.sketch.pick(chosen)
        return replace(self, sketch=sketch, start=self.start[chosen], reference=self.reference[chosen]), units

    def moves(self, deleted: Tensor, wanted: Tensor | None = None) -> Tensor:
        """How far deleting each unit, or each `wanted` one, would take back the embedding after `deleted`."""
        effects = self.network.effects(self.sketch, self.network.settle(self.sketch, deleted), wanted)
        owners = self.sketch.unit_owners if wanted is None else self.sketch.unit_owners[wanted]
        return effects.div_(self.space.factors(self.sketch.sizes)[owners]).to(self.start.dtype)

    def outputs(self, places: Tensor) -> Tensor:
        encoded = self.space.leave(places).to(self.reference.dtype)
        outputs, domains = self.target.decode(encoded), list(_DOMAINS)
        while (outside := ~outputs.isfinite().all(1, keepdim=True)).any():
            if not domains:
                raise ModelError(
                    "The head's output is not finite on embeddings that EdgeEffects predicted. Make the "
                    "head accept any numbers, or use Search(Occlusion(target))."
                )
            encoded = encoded.clamp(*domains.pop(0)).where(outside, encoded)
            outputs = self.target.decode(encoded)
        return outputs

    def worth(self, places: Tensor, owners: Tensor) -> Tensor:
        """The effect on each owner's output of an embedding at these places."""
        return self.target.meaning.effect(self.reference[owners], self.outputs(places)).to(self.start.dtype)


@dataclass(frozen=True)
class Plan:
    turns: Tensor  # each unit's place in its instance's order of deletion, from 0, or −1 outside the plan
    gains: Tensor  # the most that each unit was predicted to add at any step
    latest: Tensor  # what it was last predicted to add


def make_plan(forecast: Forecast, ratio: float) -> Plan:
    """Delete greedily on the predictions. All instances take each step together.

    After the first step, only the leading units and those around the latest deletion are predicted again.
    """
    owners, places = forecast.sketch.unit_owners, forecast.start.clone()
    counts = owners.bincount(minlength=len(places))
    lengths, done = budget(counts, ratio), torch.zeros_like(counts)
    turns, newest = torch.full_like(owners, -1), torch.zeros_like(owners, dtype=torch.bool)
    gains, latest = (places.new_full(owners.shape, -torch.inf) for _ in range(2))
    reached = places.new_zeros(len(places))
    for step in range(min(MOST_STEPS, int(lengths.max()))):
        taking = ((lengths - done) // (MOST_STEPS - step)).clamp(min=1).minimum(lengths - done)
        active = taking.nonzero().squeeze(1)
        part, units = (
            forecast.pick(active) if step else (forecast, torch.arange(len(owners), device=owners.device))
        )
        deleted, wanted = turns[units] >= 0, None
        if step:
            ranks = rank_within(owners[units], latest[units].masked_fill(deleted, -torch.inf))
            leading = ranks < (taking + counts * SHORTLIST)[owners[units]]
            wanted = (leading | part.sketch.around(newest[units])) & ~deleted
            units = units[wanted]
        own, moves = owners[units], part.moves(deleted, wanted)
        worth = forecast.worth(places[own] - moves, own)
        latest[units] = worth - reached[own]
        gains = gains.maximum(latest)
        ranks = rank_within(own, worth)
        taken = ranks < taking[own]
        turns[units[taken]] = (done[own] + ranks)[taken]
        newest = turns >= done[owners]
        places.index_add_(0, own[taken], -moves[taken])
        done += taking
        reached[active] = forecast.worth(places[active], active)
    return Plan(turns, gains, latest)


def rank_plan_first(scores: Tensor, turns: Tensor, owners: Tensor) -> Tensor:
    """Lift the planned units, in their order, just above their instance's best score."""
    count = int(owners.max()) + 1
    best = scores.new_zeros(count).scatter_reduce(0, owners, scores, "amax", include_self=False)[owners]
    lengths = owners[turns >= 0].bincount(minlength=count)[owners]
    return torch.where(turns >= 0, best + (lengths - turns) * 1e-3 * best.abs().clamp(min=1e-6), scores)
