"""The method to use when there is no reason to choose another."""

import torch

from edgewise.core.edges import budget
from edgewise.core.explanation import Explanation
from edgewise.core.fields import Nodes
from edgewise.core.graphs import Graphs, as_list
from edgewise.core.instances import Source
from edgewise.core.target import Target, check_target
from edgewise.explainers.edge_effects import EdgeEffects
from edgewise.explainers.forecasts import MOST_STEPS
from edgewise.explainers.occlusion import Occlusion
from edgewise.explainers.search import Search
from edgewise.learning.selection import FEWEST_TO_SPARE_ANY, LARGEST_STEP

FIT_PASSES = 150_000  # about what a default fit costs, in passes over one instance
OTHER_NODES = 1_000


def explain(target: Target, graphs: Graphs, nodes: Nodes | None = None) -> list[Explanation]:
    """Explain by `Search`. Its proposals come from `EdgeEffects`, fitted here, or from `Occlusion`.

    Occlusion's are exact, so they are used if they cost less than the fit would, or there is too little to
    fit on.
    """
    check_target(target)
    # An iterator can be read only once. At node level one graph stays whole, since it may be large.
    graphs = graphs if hasattr(graphs, "stores") else as_list(graphs)
    source, training = target.source(graphs, nodes), nodes
    exact = _exact_cost(source)
    if nodes is not None and len(source) < OTHER_NODES and exact > FIT_PASSES:  # other nodes can teach too
        training = torch.randperm(source.node_count(0), generator=torch.Generator().manual_seed(0))[
            :OTHER_NODES
        ]
        source = target.source(graphs, training)
    if len(source.with_edges()) >= FEWEST_TO_SPARE_ANY and exact > _fit_cost(source):
        return Search(EdgeEffects(target).fit(graphs, nodes=training)).explain(graphs, nodes)
    return Search(Occlusion(target)).explain(graphs, nodes)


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
