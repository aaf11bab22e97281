"""BA-2motifs (Luo et al. 2020): a random tree with a house or a five-cycle attached, which is the label."""

import logging

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from edgewise.datasets.files import repacked_file

NAME, SHA256 = "ba2motifs/ba2motifs.npz", "e85ce2ba656c2b029c67098bc562ca1099c507f6a467b546087d0bb2256ab3d5"
GRAPHS, TREE_NODES, MOTIF_NODES, FEATURES = 1_000, 20, 5, 10
CYCLE = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)]
MOTIFS = (CYCLE, [*CYCLE, (1, 4)])

log = logging.getLogger(__name__)


def load_ba2motifs() -> list[Data]:
    """The authors' graphs if the data folder has them. Their public form is a pickle, so else new ones."""
    if (path := repacked_file(NAME, SHA256)) is None:
        log.warning(f"EDGEWISE_DATA has no {NAME}, so BA-2motifs is generated anew by its authors' rule.")
        return generate_ba2motifs(GRAPHS, seed=0)
    with np.load(path) as arrays:
        edges = torch.from_numpy(arrays["edge_index"]).long().split(np.diff(arrays["edge_ptr"]).tolist(), 1)
        return [_graph(own[:, own[0] != own[1]], int(y)) for own, y in zip(edges, arrays["y"], strict=True)]


def generate_ba2motifs(count: int, seed: int) -> list[Data]:
    """The tree grows by preferential attachment, and one edge joins it to the motif."""
    random, graphs = np.random.default_rng(seed), []
    for number in range(count):
        label, edges = number % 2, [(0, 1)]
        for node in range(2, TREE_NODES):
            edges.append((int(random.choice(np.ravel(edges))), node))
        edges.append((int(random.integers(TREE_NODES)), TREE_NODES))
        edges += [(TREE_NODES + first, TREE_NODES + second) for first, second in MOTIFS[label]]
        graphs.append(_graph(to_undirected(torch.tensor(edges).T), label))
    return graphs


def _graph(edge_index: torch.Tensor, label: int) -> Data:
    return Data(
        x=torch.full((TREE_NODES + MOTIF_NODES, FEATURES), 0.1),
        edge_index=edge_index,
        edge_truth=(edge_index >= TREE_NODES).all(0),
        y=torch.tensor([label]),
    )
