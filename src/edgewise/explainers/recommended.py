"""The method to use when there is no reason to choose another."""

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
from edgewise.learning.selection import FEWEST_TO_SPARE_ANY

FIT_PASSES = 150_000  # about what a default fit costs, in passes over one instance


def explain(target: Target, graphs: Graphs, nodes: Nodes | None = None) -> list[Explanation]:
    """Explain by `Search`. Its proposals come from `EdgeEffects`, fitted here, or from `Occlusion`.

    Occlusion's are exact, so they are used whenever they cost less than the fit would.
    """
    check_target(target)
    # An iterator can be read only once. At node level one graph stays whole, since it may be large.
    graphs = graphs if hasattr(graphs, "stores") else as_list(graphs)
    if _fit_pays(target.source(graphs, nodes)):
        return Search(EdgeEffects(target).fit(graphs, nodes=nodes)).explain(graphs, nodes)
    return Search(Occlusion(target)).explain(graphs, nodes)


def _fit_pays(source: Source) -> bool:
    if len(source.with_edges()) < FEWEST_TO_SPARE_ANY:  # too few to learn from, and to check the fit on
        return False
    exact = 0.0
    for batch in source.batches("Sizing up"):
        units = batch.unit_owners.bincount(minlength=len(batch)).cpu()
        steps = budget(units, Search.Settings.ratio).clamp(max=MOST_STEPS)
        exact += float((units * steps * source.sizes[batch.indices]).sum())
        if exact > FIT_PASSES * float(source.sizes.float().mean()):
            return True
    return False
