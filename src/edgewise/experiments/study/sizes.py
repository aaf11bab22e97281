"""Table 4: the sizes of the data sets."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from torch_geometric.data import Data

from edgewise.chem.features import HU_FEATURES
from edgewise.chem.molecules import parse_all
from edgewise.chem.tables import read_table
from edgewise.datasets.ba2motifs import load_ba2motifs
from edgewise.datasets.molecules import ASSAYS, sample_zinc
from edgewise.datasets.mutagenicity import load_mutagenicity
from edgewise.datasets.ppi import load_ppi
from edgewise.experiments.study.curves import plain
from edgewise.experiments.study.encoders import SEED
from edgewise.experiments.study.scales import Study
from edgewise.report.tables import text_table

PUBLISHED = {
    "BACE": "1,513; 34.12; 36.89",
    "BBBP": "2,039; 24.05; 25.94",
    "SIDER": "1,427; 33.64; 35.36",
    "HIV": "41,127; 25.53; 27.84",
    "PPI": "24; 56,944; 818,716",
}
CHUNK = 10_000  # molecules in memory at once


def run(study: Study) -> dict[str, Any]:
    smiles = {name: read_table(own.file.path()).columns[own.smiles] for name, own in ASSAYS.items()}
    smiles["ZINC sample"], ppi = sample_zinc(study.scale.zinc, SEED), load_ppi()
    sizes = {name: _of_molecules(own) for name, own in smiles.items()}
    sizes["PPI"] = _sizes([ppi.subgraph(ppi.tissue == tissue) for tissue in ppi.tissue.unique()])
    sizes |= {"Mutagenicity": _sizes(load_mutagenicity()), "BA-2motifs": _sizes(load_ba2motifs())}
    return {"data": {name: _summary(np.array(own)) for name, own in sizes.items()}}


def table(results: dict[str, Any]) -> str:
    rows = [
        [
            name,
            f"{own['graphs']:,}",
            *(f"{own[kind] / own['graphs']:,.2f}" for kind in ("nodes", "edges")),
            *(f"{own[kind]:,}" for kind in ("nodes", "edges")),
            PUBLISHED.get(name, ""),
        ]
        for name, own in results["data"].items()
    ]
    header = ["Data", "Graphs", "Mean nodes", "Mean edges", "Nodes", "Edges", "Paper: graphs; nodes; edges"]
    return f"Edges are undirected, and loops are left out.\n\n{text_table(header, rows)}"


def figure(results: dict[str, Any]) -> Figure:
    picture = Figure(figsize=(7, 3.5), layout="constrained")
    ax = picture.subplots()
    for name, own in results["data"].items():
        least, median, most = own["least_median_most_nodes"]
        ax.errorbar(median, name, xerr=[[median - least], [most - median]], fmt="o", color="#0072b2")
    ax.set_xscale("log")
    ax.invert_yaxis()
    plain(ax, "Nodes in a graph: least, median and most")
    return picture


def _of_molecules(smiles: list[str]) -> list[tuple[int, int]]:
    chunks = (
        parse_all(smiles[start : start + CHUNK], HU_FEATURES)[0] for start in range(0, len(smiles), CHUNK)
    )
    return [size for chunk in chunks for size in _sizes(list(chunk.values()))]


def _sizes(graphs: list[Data]) -> list[tuple[int, int]]:
    return [(graph.num_nodes, graph.num_edges // 2) for graph in graphs]


def _summary(sizes: np.ndarray) -> dict[str, Any]:
    nodes, edges = sizes.sum(0).tolist()
    spread = np.percentile(sizes[:, 0], [0, 50, 100]).tolist()
    return {"graphs": len(sizes), "nodes": nodes, "edges": edges, "least_median_most_nodes": spread}
