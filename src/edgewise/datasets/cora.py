"""Cora (McCallum et al. 2000; Sen et al. 2008), with the public split of Yang et al. 2016."""

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid

from edgewise.datasets.files import cache_folder, data_folder


def load_cora() -> Data:
    """From cora/cora.npz in the data folder, or else through PyG's `Planetoid`."""
    folder = data_folder()
    if folder is None or not (folder / "cora/cora.npz").is_file():
        return Planetoid(str(folder or cache_folder()), "Cora")[0]
    with np.load(folder / "cora/cora.npz") as arrays:
        graph = Data(**{name: torch.from_numpy(array) for name, array in arrays.items()})
    graph.x = graph.x.float()
    return graph
