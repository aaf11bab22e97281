"""An explanation as networkx and PyG hold one."""

import networkx
import torch
from torch import Tensor
from torch_geometric import explain as pyg
from torch_geometric.data import Data, HeteroData

from edgewise.core.edges import mean_by
from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation
from edgewise.core.graphs import flatten


def to_networkx(explanation: Explanation) -> networkx.Graph:
    units = explanation._units
    firsts = torch.zeros(len(units.unique()), dtype=torch.long)
    firsts.scatter_reduce_(0, units, torch.arange(len(units)), "amin", include_self=False)
    ends = explanation.edge_index[:, firsts]
    directed = explanation._directed or bool(len(firsts) == len(units) and (ends[0] != ends[1]).any())
    repeated = ends.size(1) > 1 and ends.unique(dim=1).size(1) < ends.size(1)
    kinds = [[networkx.Graph, networkx.MultiGraph], [networkx.DiGraph, networkx.MultiDiGraph]]
    graph = kinds[directed][repeated]()
    graph.add_nodes_from(explanation._centres or range(explanation._node_count or 0))
    scores = mean_by(explanation.scores, units).tolist()
    graph.add_weighted_edges_from(zip(*ends.tolist(), scores, strict=True), weight="score")
    return graph


def to_pyg(
    explanation: Explanation, graph: Data | HeteroData | None
) -> pyg.Explanation | pyg.HeteroExplanation:
    index = {} if explanation.node is None else {"index": explanation.node}
    if explanation._schema is not None:
        return _typed(explanation, graph, index)
    if graph is None:
        own = {"edge_index": explanation.edge_index, "edge_mask": explanation.scores}
        return pyg.Explanation(**own, num_nodes=explanation._node_count, **index)
    edges = flatten([graph])[0][0].edge_index
    own = {"edge_index": edges, "edge_mask": _mask(explanation, edges)}
    return pyg.Explanation(**graph.to_dict() | own | index)


def _typed(explanation: Explanation, graph: Data | HeteroData | None, index: dict) -> pyg.HeteroExplanation:
    parts = explanation.by_type()
    if graph is not None and not set(parts) <= set(getattr(graph, "edge_types", ())):
        raise InputError("This explanation belongs to another graph. Pass the one that was explained.")
    converted = pyg.HeteroExplanation.from_dict({} if graph is None else graph.to_dict())
    converted._global_store.update(index)
    for name, part in parts.items():
        if graph is None:
            converted[name].update({"edge_index": part.edge_index, "edge_mask": part.scores})
        else:
            converted[name].edge_mask = _mask(part, graph[name].edge_index)
    return converted


def _mask(explanation: Explanation, edges: Tensor) -> Tensor:
    ids, scores = explanation.edge_ids, explanation.scores
    if (ids >= edges.size(1)).any() or not torch.equal(edges.cpu()[:, ids], explanation.edge_index):
        raise InputError("This explanation belongs to another graph. Pass the one that was explained.")
    return scores.new_zeros(edges.size(1)).index_copy(0, ids, scores).to(edges.device)
