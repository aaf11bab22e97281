"""How EdgeEffects learns: it deletes edges one after another, and compares each move with its forecast."""

import torch
from torch import Tensor

from edgewise.core.edges import rank_within
from edgewise.core.instances import Instances
from edgewise.explainers.forecasts import Forecast

# How much likelier an edge is to go next if it touches a deleted one, or touches one that does.
TOUCHING, NEAR = 7.0, 3.0


def rehearse(forecast: Forecast, batch: Instances, deletions: int, tuning: bool) -> dict[str, Tensor]:
    """The loss of one step. Each pass of the model labels one edge of every instance.

    Fine-tuning adds the error in the head's output, and favours the edges that a plan would take.
    """
    network, sketch, space, owners = forecast.network, forecast.sketch, forecast.space, batch.unit_owners
    deleted, before, factors = torch.zeros_like(owners).bool(), forecast.start, space.factors(sketch.sizes)
    errors, misses, gains = [], [], []
    for _ in range(min(deletions, int(owners.bincount().max()))):
        nodes = network.settle(sketch, deleted)
        with torch.no_grad():
            if tuning:
                promise = forecast.worth(
                    before[owners] - network.effects(sketch, nodes) / factors[owners], owners
                )
                chances = 1 / (1 + rank_within(owners, promise))
            else:
                chances = _even_over_depths(batch)
            chosen = _draw(forecast, chances, deleted)
        deleted, own = deleted | chosen, owners[chosen]
        probed = forecast.target.probe(batch, deleted[batch.units])
        after, codes = space.enter(probed.encoded), network.codes(sketch, nodes, chosen)
        errors.append((codes - network.spread(((before - after) * factors)[own])).square().mean(1))
        if tuning:
            real = forecast.target.meaning.effect(forecast.reference, probed.output)[own]
            misses.append(
                forecast.worth(before[own] - codes @ network.spread.back / factors[own], own) - real
            )
            gains.append(real - forecast.worth(before[own], own))
        before = after
    # A few edges have huge effects. The root keeps them from drowning the rest.
    terms = {"embedding": (torch.cat(errors) + 1).sqrt().mean() - 1}
    if tuning:
        terms["output"] = torch.cat(misses).square().mean() / (torch.cat(gains).square().mean() + 1e-12)
    return {"loss": torch.stack(list(terms.values())).sum(), **terms}


def _even_over_depths(batch: Instances) -> Tensor:
    """Most of a receptive field is its rim, which matters least. So each depth gets the same chance."""
    if batch.depths is None:
        return torch.ones_like(batch.unit_owners, dtype=torch.float)
    depths = torch.zeros_like(batch.unit_owners).scatter_(
        0, batch.units, batch.depths[batch.edge_index].amin(0)
    )
    rings = batch.unit_owners * (depths.max() + 1) + depths
    return 1 / rings.bincount()[rings]


def _draw(forecast: Forecast, chances: Tensor, deleted: Tensor) -> Tensor:
    """One more unit of each instance. Deletions interact when they are close, so those are shown more."""
    touching = forecast.sketch.around(deleted)
    chances = chances * torch.where(
        touching, TOUCHING, torch.where(forecast.sketch.around(touching), NEAR, 1)
    )
    lots = (chances / torch.empty_like(chances).exponential_()).masked_fill(deleted, -1)
    return (rank_within(forecast.sketch.unit_owners, lots) == 0) & ~deleted
