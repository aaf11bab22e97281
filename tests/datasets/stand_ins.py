"""Small files in the public data sets' formats."""

import gzip

import numpy as np
import pooch
import torch
import zoo
from datasets.archives import chain, stand_in

from edgewise.core.numbers import seeded
from edgewise.datasets import molecules, ppi, weights
from edgewise.models.hu import HuGCN

RINGS = [f"C1{'C' * size}{atom}1" for size in (1, 2, 3, 4, 5) for atom in "CONS"]
SIDES = ["FC(=O)", "CCCC(=O)", "OC", "N"]
BENZENES = ["c1ccccc1", "c1ccc(cc1)Oc1ccccc1"]


def write(path, lines):
    path.parent.mkdir(exist_ok=True)
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt") as file:
        file.write("\n".join(lines) + "\n")


def public_data(monkeypatch, folder):
    mutagens = [chain(length, end, end == "NOO") for length in range(2, 12) for end in ("NOO", "COO")]
    stand_in(monkeypatch, folder, mutagens * 2)
    for module in (molecules, weights):
        monkeypatch.setattr(module, "fetch", lambda name, *_: folder / name)
    for assay in molecules.ASSAYS.values():
        rows = [f"{side}{ring},{i % 2}" for ring in RINGS for i, side in enumerate(SIDES)]
        write(folder / assay.file.name, [f"{assay.smiles},{assay.label}", *rows])
    for rule in molecules.RULES.values():
        rows = [f"{side}{ring},0" for ring in RINGS[:4] + BENZENES * 4 for side in SIDES]
        write(folder / rule.file.name, ["smiles,label", *rows])
    zinc = [f"Br{'C' * n}{ring},train" for ring in RINGS for n in range(5)]
    write(folder / molecules.ZINC.name, ["SMILES,SPLIT", *zinc, "CCI,test"])

    (folder / "weights").mkdir()
    (folder / "cora").mkdir()
    network, part = zoo.graph(40, 60), np.arange(40) % 4
    with seeded(0):
        torch.save(HuGCN(8, 2).state_dict(), folder / "weights" / "gcn_supervised_contextpred.pth")
    masks = {f"{name}_mask": part == i for i, name in enumerate(("train", "val", "test"))}
    arrays = {"x": network.x.numpy(), "edge_index": network.edge_index.numpy(), "y": np.arange(40) % 3}
    np.savez(folder / "cora" / "cora.npz", **arrays, **masks)
    write_ppi(monkeypatch, folder)


def write_ppi(monkeypatch, folder):
    """Three tissues, one for each split. Each is a ring of 30 nodes, with one loop."""
    nodes, random = np.arange(90), np.random.default_rng(0)
    x, tissues = random.integers(2, size=(90, 5)), nodes // 30
    edges = np.stack([[*nodes, 0], [*(30 * tissues + (nodes + 1) % 30), 0]])
    labels = np.where(nodes[:, None] % 9, x, -1)
    (path := folder / ppi.NAME).parent.mkdir()
    np.savez(path, x=x, y=labels, edges=edges, pyg_graph_id=tissues, split=tissues)
    monkeypatch.setattr(ppi, "SHA256", pooch.file_hash(str(path)))
