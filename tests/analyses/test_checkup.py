import re

import pytest
import zoo
from torch_geometric.nn import APPNP, GraphUNet, TransformerConv

import edgewise as ew


@pytest.fixture
def printed(capsys):
    def run(target, *data):
        ew.check(target, *data)
        return re.sub(r"\s+", " ", capsys.readouterr().out)

    return run


def test_layers_hops_and_embeddings(printed):
    text = printed(ew.Target(zoo.Encoder("gcn"), level="node"), zoo.graph(100, 150))
    assert "Call Encoder(x, edge_index, edge_attr), on batches." in text
    assert "Hops 2, and the degrees at the rim. Layer 0 convs.0 (GCNConv) Layer 1 convs.1 (GCNConv)" in text
    assert "equals deletion. Embeddings 36 columns" in text
    assert "GraphMask" in text
    assert "Do not" not in text


def test_hops_inside_one_module_and_parameters_that_were_not_filled(printed):
    text = printed(ew.Target(APPNP(3, 0.1), readout="sum"), zoo.graphs(3))
    assert "Left at their defaults: edge_weight." in text
    assert "Hops 3 " in text


def test_an_approximation_is_called_one(printed):
    assert "only approximates" in printed(ew.Target(zoo.Encoder(TransformerConv), readout="sum"), zoo.graph())


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_explainers_that_do_not_apply_come_with_the_reason(printed):
    text = printed(ew.Target(GraphUNet(zoo.FEATURES, 8, 2, 1), readout="sum"), zoo.graphs(4))
    assert "Apply EdgeEffects, ErasureSearch, Occlusion, Random, Search Do not EGIB, GNNExplainer" in text
    assert "Layer down_convs.1 (GCNConv) passes messages on edges that the input does not have" in text


def test_a_model_that_cannot_run_is_reported_and_not_raised(printed):
    assert re.search(r"Apply none Do not .*readout='mean'", printed(ew.Target(zoo.Encoder()), zoo.graph()))


def test_a_model_that_ignores_the_edges_is_pointed_out(printed):
    assert "did not change" in printed(ew.Target(lambda graph: graph.x, readout="sum"), zoo.graph())
