"""Mutagenicity (Kazius et al. 2005; Riesen and Bunke 2008), with the NO2 and NH2 bonds of Luo et al. 2020."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot
from torch_geometric.data import Data

from edgewise.core.edges import starts
from edgewise.datasets.files import fetch

URL = "https://github.com/flyingdoog/PGExplainer/raw/master/dataset/Mutagenicity.zip"
SHA256 = "20c0134bad28fa23a1dd928c6cf5afa6b6f1db10758d8622cfac7245207a95ca"
ELEMENTS = ("C", "O", "Cl", "H", "N", "F", "Br", "S", "P", "I", "Na", "K", "Li", "Ca")


def load_mutagenicity() -> list[Data]:
    """The 2,951 graphs of GSAT's protocol, which leaves out mutagens with no marked bond."""
    graphs = read_archive(fetch("mutagenicity/Mutagenicity.zip", URL, SHA256))
    return [graph for graph in graphs if not graph.y or graph.edge_truth.any()]


def read_archive(path: Path) -> list[Data]:
    """`y` is 1 for a mutagen, which the files call 0. `edge_truth` marks the bonds of NO2 and NH2."""
    with ZipFile(path) as archive:
        edges, owners, labels, elements, truth = (
            torch.from_numpy(np.loadtxt(archive.open(f"Mutagenicity_{part}.txt"), np.int64, delimiter=","))
            for part in ("A", "graph_indicator", "graph_labels", "node_labels", "edge_gt")
        )
    edges, owners = edges.T - 1, owners - 1
    order = owners[edges[0]].argsort(stable=True)
    edges, truth = edges[:, order], truth[order].bool()
    node_counts = owners.bincount()
    edge_counts = owners[edges[0]].bincount(minlength=len(labels)).tolist()
    return [
        Data(x=x.clone(), edge_index=edge_index.contiguous(), edge_truth=marked.clone(), y=1 - label)
        for x, edge_index, marked, label in zip(
            one_hot(elements, len(ELEMENTS)).float().split(node_counts.tolist()),
            (edges - starts(node_counts)[owners[edges]]).split(edge_counts, dim=1),
            truth.split(edge_counts),
            labels[:, None],
            strict=True,
        )
    ]


def nitrogen_rule(graph: Data) -> Tensor:
    """1 on N–O and N–H bonds. It uses no model, and nearly matches the ground truth."""
    elements = graph.x.argmax(1)[graph.edge_index]
    partners = torch.tensor([ELEMENTS.index("O"), ELEMENTS.index("H")])
    return ((elements == ELEMENTS.index("N")).any(0) & torch.isin(elements, partners).any(0)).float()
