"""Finding how far a model of nodes or links looks, by checking small fields against a wider subgraph."""

import copy
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor
from torch_geometric.data import Data

from edgewise.core.adjacency import Adjacency
from edgewise.core.errors import ModelError
from edgewise.core.fields import EVERYWHERE, LARGEST_FIELD, Fields, Reach
from edgewise.core.instances import edge_keys
from edgewise.core.numbers import agree
from edgewise.core.runner import Runner

PROBES = 8
UNSEEN_HOPS = 6  # how many hops to allow beyond those that PyG's layers announce
MOST_CHECKED, MOST_CHECKED_WITH_ALL_NODES = 512, 32  # of the nodes or links in one request
MOST_EDGES = 200_000  # of a larger graph, only a part is used
PART_HOPS, PART_FAN, PART_NODES = 8, 3, 20_000


class Survey:
    """The reach on one graph. It is checked on each new request, since a few probes can miss something."""

    def __init__(self, node_count: int) -> None:
        self.reach: Reach | None = None
        self.requested = torch.zeros(node_count, dtype=torch.bool)

    def reach_for(self, fields: Fields, runner: Runner) -> Reach:
        new = (~self.requested[fields.centres]).any(0).nonzero().squeeze(1)
        large = fields.adjacency.edge_index.size(1) > MOST_EDGES
        reach = self.reach or find_reach(_probed(fields, new[:PROBES] if large else new[:0]), runner)
        if len(new) and not large and reach.hops != EVERYWHERE:
            new = new[:: len(new) // (MOST_CHECKED_WITH_ALL_NODES if reach.all_nodes else MOST_CHECKED) + 1]
            if not _holds(replace(fields.only(new), reach=reach), runner):
                reach = find_reach(_probed(fields, new), runner)
        self.reach, self.requested[fields.centres] = reach, True
        return reach


def find_reach(probed: Fields, runner: Runner) -> Reach:
    """The smallest reach at which these nodes or links keep their outputs."""
    try:
        return _local_reach(_thinned(probed), runner)
    except ModelError as error:
        if probed.adjacency.node_count + probed.adjacency.edge_index.size(1) > LARGEST_FIELD:
            raise ModelError(
                f"{error} It would have to be run on the whole graph for every try, which is done only up to "
                f"{LARGEST_FIELD:,} nodes and edges. Pass a subgraph."
            ) from error
    return _reach_with_all_nodes(probed, runner)


def _reach_with_all_nodes(probed: Fields, runner: Runner) -> Reach:
    entirety = probed.entirety()
    expected, everything = runner.output(entirety), torch.ones_like(entirety.covered, dtype=torch.bool)
    if len(everything) and torch.equal(runner.output(entirety, entirety.without(everything)), expected):
        raise ModelError(
            f"{runner.call.name} gives the same output without any edges, so it seems to keep its own. Clear "
            "its cache, or let it read the graph's."
        )
    layers = runner.count_hops(entirety)
    # A wide reach would take in the whole of a small graph, and so pass for a model that pools over it.
    for reach in (own for own in _candidates(layers, probed.adjacency.directed) if layers in (0, own.hops)):
        if _holds(source := replace(probed, reach=replace(reach, all_nodes=True)), runner):
            return _with_unseen_rim(source)
    return Reach(EVERYWHERE, all_nodes=True)


def _local_reach(probed: Fields, runner: Runner) -> Reach:
    layers = runner.count_hops(replace(probed, reach=Reach(1)).take(torch.arange(len(probed))))
    for reach in _candidates(layers, probed.adjacency.directed):
        if _holds(source := replace(probed, reach=reach), runner):
            return _with_unseen_rim(source)
    raise ModelError(
        f"The model's output depends on more than the {layers + UNSEEN_HOPS} hops around a node, as with "
        "normalisation or attention over all nodes."
    )


def _holds(source: Fields, runner: Runner) -> bool:
    """Whether the fields give the outputs that a wider subgraph does."""
    if source.reach.all_nodes:
        expected = runner.output(source.entirety())
    else:
        expected = runner.output(source.surroundings(source.reach.hops + 2, _strangers(source.graph)))
    everyone = torch.arange(len(source))
    for places in (everyone[:1], *source.split(everyone)):
        if (found := runner.output(source.take(places))).size(1) != expected.size(1):
            raise ModelError(
                f"The output for a {runner.level} has {found.size(1)} columns alone, and {expected.size(1)} "
                "among others. The model or readout must take them in any number. Give a link's own "
                "attributes names such as edge_label_type, and they will come with it."
            )
        if not agree(found, expected[places], expected):
            return False
    return True


def _with_unseen_rim(source: Fields) -> Reach:
    """Probes that have no rim say nothing about nodes that do."""
    wider = replace(source.reach, rim=True)
    return wider if torch.equal(source.sizes, replace(source, reach=wider).sizes) else source.reach


def _probed(fields: Fields, requested: Tensor) -> Fields:
    """Nodes from the least to the best connected, or pairs of them, and some of those asked for."""
    adjacency, ends = fields.adjacency, []
    degrees = adjacency.table(both_ways=False)[0]
    for span in fields.spans:
        own, one_way = degrees[span.start : span.stop], adjacency.one_way_ends
        ranked = span.start + own.argsort(stable=True)[min(int((own == 0).sum()), len(own) - 1) :]
        probes = ranked[((torch.arange(PROBES) + 0.5) / PROBES * len(ranked)).long()]
        one_way = one_way[
            (one_way >= span.start) & (one_way < span.stop)
        ]  # only these show which way it looks
        ends.append(torch.cat([probes, one_way]).unique())
    count = max(map(len, ends))
    made = torch.stack([own[(torch.arange(count) + end) % len(own)] for end, own in enumerate(ends)])
    lent = torch.cat([torch.arange(count) % max(len(fields), 1), requested])  # any link's attributes will do
    per_link = {key: value[lent] for key, value in fields.per_link.items() if len(value)}
    return replace(fields, centres=torch.cat([made, fields.centres[:, requested]], dim=1), per_link=per_link)


def _thinned(probed: Fields) -> Fields:
    """Reach belongs to the model, so the edges among some nodes near the probes are enough to show it."""
    adjacency, seeds = probed.adjacency, probed.centres.flatten()
    if adjacency.edge_index.size(1) <= MOST_EDGES:
        return probed
    ranks = torch.full((adjacency.node_count,), PART_NODES)
    for both_ways in (False, True):
        nodes, depths, *_ = adjacency.walk(seeds, 0 * seeds, PART_HOPS, both_ways, fan=PART_FAN)
        nearest = nodes[depths.argsort(stable=True)]
        ranks[nearest] = ranks[nearest].minimum(torch.arange(len(nearest)))
    kept = (ranks < PART_NODES)[adjacency.edge_index].all(0).nonzero().squeeze(1)
    kept = kept[ranks[adjacency.edge_index[:, kept]].amax(0).argsort(stable=True)[:MOST_EDGES]].sort().values
    graph = copy.copy(probed.graph)
    for key in edge_keys(probed.graph):
        graph[key] = graph[key][kept.to(graph[key].device)]
    graph.edge_index = adjacency.edge_index[:, kept]
    return replace(probed, graph=graph, adjacency=Adjacency(graph.edge_index, adjacency.node_count))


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
