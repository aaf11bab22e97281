"""Finding how far a node-level model looks, by checking small fields against a wider subgraph."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch_geometric.data import Data

from edgewise.core.errors import ModelError
from edgewise.core.fields import Adjacency, NodeFields, Reach
from edgewise.core.instances import Instances
from edgewise.core.numbers import agree

PROBES = 8
UNSEEN_HOPS = 6  # how many hops to allow beyond those that PyG's layers announce


def find_reach(
    graph: Data,
    adjacency: Adjacency,
    device: torch.device,
    run: Callable[[Instances], Tensor],
    count_layers: Callable[[Instances], int],
) -> Reach:
    """The smallest reach at which a few nodes, from the least to the best connected, keep their outputs."""
    degrees = adjacency.table(both_ways=False)[0]
    ranked = degrees.argsort(stable=True)[min(int((degrees == 0).sum()), len(degrees) - 1) :]
    probes = ranked[((torch.arange(PROBES) + 0.5) / PROBES * len(ranked)).long()]
    probes = torch.cat([probes, adjacency.one_way_ends]).unique()  # only these show which way it looks
    strangers = _strangers(graph)

    def fields(reach: Reach) -> NodeFields:
        return NodeFields(graph, adjacency, probes, reach, device)

    everyone = torch.arange(len(probes))
    layers = count_layers(fields(Reach(1)).take(everyone))
    for reach in _candidates(layers, adjacency.directed):
        source = fields(reach)
        if agree(run(source.take(everyone)), run(source.surroundings(reach.hops + 2, strangers))):
            wider = Reach(reach.hops, True, reach.both_ways)
            # Probes that have no rim say nothing about nodes that do.
            return wider if torch.equal(source.sizes, fields(wider).sizes) else reach
    raise ModelError(
        f"A node's output depends on more than the {layers + UNSEEN_HOPS} hops around it, or on chance, so "
        "it cannot be explained from its receptive field. Look for normalisation, pooling or attention over "
        "all nodes, and for dropout that ignores eval()."
    )


def _strangers(graph: Data) -> Tensor:
    """Nodes whose copies would move a statistic over all nodes: a spread, and the extremes of `x`."""
    spread = torch.arange(2 * PROBES) * graph.num_nodes // (2 * PROBES)
    x = graph.x
    if not isinstance(x, Tensor) or x.layout != torch.strided or x.dtype == torch.bool or not x.numel():
        return spread
    return torch.cat([spread, torch.stack([x.argmax(), x.argmin()]).cpu() // x[0].numel()])


def _candidates(layers: int, directed: bool) -> Iterator[Reach]:
    directions = (False, True) if directed else (False,)
    for both_ways in directions if layers else ():
        yield Reach(layers, False, both_ways)
        yield Reach(layers, True, both_ways)
    for hops in range(layers + 1, layers + UNSEEN_HOPS + 1):
        for both_ways in directions:
            yield Reach(hops, False, both_ways)
