"""Protein interactions in 24 tissues (Zitnik and Leskovec 2017; Hamilton et al. 2017)."""

from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.datasets import PPI
from torch_geometric.utils import remove_self_loops, to_undirected

from edgewise.datasets.files import cache_folder, data_folder, repacked_file

NAME, SHA256 = "ppi/ppi.npz", "61d33c61863099d4f1767e2828ae0e7bd872fdffd9d93ffc33e30c2f3e5da0cb"


def load_ppi() -> Data:
    """All tissues as one graph, from ppi/ppi.npz in the data folder, or else through PyG's `PPI`.

    For each node, `tissue` is its graph and `split` is 0, 1 or 2 for training, validation or test.
    Labels that are not known are −1.
    """
    if path := repacked_file(NAME, SHA256):
        return read_repacked(path)
    folder = str((data_folder() or cache_folder()) / "ppi")
    parts = [(n, graph) for n, part in enumerate(("train", "val", "test")) for graph in PPI(folder, part)]
    whole = Batch.from_data_list([graph for _, graph in parts])
    split = torch.tensor([number for number, _ in parts])[whole.batch]
    return Data(whole.x, whole.edge_index, y=whole.y.long(), tissue=whole.batch, split=split)


def read_repacked(path: Path) -> Data:
    """As PyG has it: with no loops, and with features standardised on the training nodes."""
    with np.load(path) as arrays:
        x, y, edges, tissue, split = (
            torch.from_numpy(arrays[name]).long() for name in ("x", "y", "edges", "pyg_graph_id", "split")
        )
    training = x[split == 0].float()
    spread = training.std(0, correction=0)
    x = (x - training.mean(0)) / torch.where(spread > 0, spread, 1)
    return Data(x, to_undirected(remove_self_loops(edges)[0]), y=y, tissue=tissue, split=split)
