"""The method to use when there is no reason to choose another."""

from typing import Any

import torch

from edgewise.core.edges import budget
from edgewise.core.explanation import Explanation
from edgewise.core.fields import Fields
from edgewise.core.graphs import Graphs, as_list
from edgewise.core.instances import Source
from edgewise.core.subjects import Links, Nodes
from edgewise.core.target import Target, check_target
from edgewise.explainers.edge_effects import EdgeEffects
from edgewise.explainers.forecasts import MOST_STEPS
from edgewise.explainers.occlusion import Occlusion
from edgewise.explainers.search import Search
from edgewise.learning.selection import FEWEST_TO_SPARE_ANY, LARGEST_STEP

FIT_PASSES = 150_000  # about what a default fit costs, in passes over one instance
OTHERS = 1_000


def explain(
    target: Target, graphs: Graphs, nodes: Nodes | None = None, links: Links | None = None
) -> list[Explanation]:
    """Explain by `Search`. Its proposals come from `EdgeEffects`, fitted here, or from `Occlusion`.

    Occlusion's are exact, so they are used if they cost less than the fit would, or there is too little to
    fit on, or the task is tagging.
    """
    check_target(target)
    # An iterator can be read only once. At node level one graph stays whole, since it may be large.
    graphs = graphs if hasattr(graphs, "stores") else as_list(graphs)
    source = target.source(graphs, nodes, links)
    exact = _exact_cost(source)
    training: dict[str, Any] = {"nodes": nodes, "links": links}
    if isinstance(source, Fields) and len(source) < OTHERS and exact > FIT_PASSES:
        training = {f"{target.level}s": _others(source)}
        source = target.source(graphs, **training, fit_seed=0)
    fits = len(source.with_edges()) >= FEWEST_TO_SPARE_ANY and exact > _fit_cost(source)
    proposer = (
        EdgeEffects(target).fit(graphs, **training) if fits and not target.meaning.tags else Occlusion(target)
    )
    return Search(proposer).explain(graphs, nodes, links)


def _others(fields: Fields) -> Any:
    """Other nodes, or pairs of nodes, can teach too."""
    if fields.per_link:  # only the graph's own links have those
        return fields.subject_type
    generator, counts = torch.Generator().manual_seed(0), list(map(len, fields.spans))
    if len(counts) == 1:
        drawn = torch.randperm(counts[0], generator=generator)[:OTHERS]
    else:
        drawn = torch.stack([torch.randint(count, (OTHERS,), generator=generator) for count in counts])
    return drawn if fields.subject_type is None else (fields.subject_type, drawn)


def _exact_cost(source: Source) -> float:
    """In nodes and edges passed through the model."""
    cost = 0.0
    for batch in source.batches("Sizing up"):
        units = batch.unit_owners.bincount(minlength=len(batch)).cpu()
        steps = budget(units, Search.Settings.ratio).clamp(max=MOST_STEPS)
        cost += float((units * steps * source.sizes[batch.indices]).sum())
    return cost


def _fit_cost(source: Source) -> float:
    return FIT_PASSES * min(
        float(source.sizes.float().mean()), LARGEST_STEP / EdgeEffects.Settings.batch_size
    )
