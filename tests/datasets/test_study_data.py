import random

import networkx
import numpy as np
import pooch
import pytest
import torch
from datasets.stand_ins import public_data

import edgewise as ew
from edgewise.datasets import ba2motifs
from edgewise.datasets.molecules import sample_zinc, stream_zinc
from edgewise.datasets.ppi import load_ppi


def test_generated_graphs_are_a_tree_and_the_labels_motif():
    for graph in ba2motifs.generate_ba2motifs(10, seed=0):
        motif, rest = (
            networkx.Graph(graph.edge_index[:, own].T.tolist())
            for own in (graph.edge_truth, ~graph.edge_truth)
        )
        assert networkx.is_isomorphic(motif, networkx.house_graph() if graph.y else networkx.cycle_graph(5))
        assert networkx.is_tree(rest) and len(rest) == 21


def test_the_authors_graphs_are_read_without_loops_and_checked(monkeypatch, tmp_path):
    monkeypatch.setenv("EDGEWISE_DATA", str(tmp_path))
    (path := tmp_path / ba2motifs.NAME).parent.mkdir()
    np.savez(path, edge_index=[[20, 20, 21, 0, 20], [20, 21, 20, 20, 0]], edge_ptr=[0, 3, 5], y=[1, 0])
    with pytest.raises(ew.EdgewiseError, match="wrong checksum"):
        ba2motifs.load_ba2motifs()
    monkeypatch.setattr(ba2motifs, "SHA256", pooch.file_hash(str(path)))
    found = [(g.edge_index.tolist(), g.edge_truth.tolist(), int(g.y)) for g in ba2motifs.load_ba2motifs()]
    assert found == [([[20, 21], [21, 20]], [True, True], 1), ([[0, 20], [20, 0]], [False, False], 0)]


def test_ppi_is_undirected_without_loops_and_standardised_on_its_training_nodes(monkeypatch, tmp_path):
    public_data(monkeypatch, tmp_path)
    graph = load_ppi()
    assert graph.is_undirected() and not graph.has_self_loops() and (graph.y == -1).any()
    assert torch.equal(*graph.tissue[graph.edge_index])
    spread, mean = torch.std_mean(graph.x[graph.split == 0], 0, correction=0)
    assert (spread.tolist(), mean.tolist()) == (pytest.approx([1] * 5), pytest.approx([0] * 5, abs=1e-6))


def test_a_streamed_sample_of_zinc_is_that_of_the_whole_list(monkeypatch, tmp_path):
    public_data(monkeypatch, tmp_path)
    whole = list(stream_zinc())
    assert sample_zinc(30, seed=3) == random.Random(3).sample(whole, 30)
    assert sorted(sample_zinc(10**6, seed=0)) == sorted(whole)
