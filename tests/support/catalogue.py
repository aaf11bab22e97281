"""Every layer and model of PyG that takes a graph's edges, each in the smallest model that can hold it."""

from dataclasses import dataclass, field
from typing import Any

import torch
import zoo
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.nn import models
from torch_geometric.utils import to_dense_adj
from zoo import FEATURES as F

W, NODES = 4, 9
DEGREES = torch.tensor([1, 3, 4, 2, 1])
LEFT_OUT = {
    "Need a compiled extra, or a GPU": "CuGraphGATConv CuGraphRGCNConv CuGraphSAGEConv FusedGATConv PANConv "
    "SplineConv",
    "Make their own edges, from positions or features": "DimeNet DimeNetPlusPlus DynamicEdgeConv GNNFF "
    "GravNetConv SchNet ViSNet XConv",
    "Are given no graph when they predict": "ARLinkPredictor GPSENodeEncoder HeteroJumpingKnowledge "
    "InnerProductDecoder JumpingKnowledge MLP MaskLabel MetaPath2Vec Node2Vec RENet TGNMemory",
    "Needs exactly four neighbours for each row, so that no edge can go": "MeshCNNConv",
    "Is the base class": "MessagePassing",
}


@dataclass(frozen=True)
class Entry:
    make: Any
    run: Any = None  # how the model is called on a graph, if not on x and edge_index
    target: dict = field(default_factory=lambda: {"readout": "sum"})
    typed: bool = False


def graphs():
    made = [zoo.graph(NODES, 11, seed) for seed in range(4)]
    for graph in made:
        graph.edge_type = graph.edge_index.sum(0) % 2
        graph.pos = graph.x[:, :3].cos()
    return made


def mlp(inputs, outputs=W):
    return nn.Sequential(nn.Linear(inputs, outputs), nn.Tanh())


def with_(*names):
    return lambda layer, g: layer(g.x, g.edge_index, *(g[name] for name in names))


def signed(layer, g):
    return layer(g.x, g.edge_index[:, g.edge_type == 0], g.edge_index[:, g.edge_type == 1])


def typed(layer, g):
    return layer(g.x_dict, g.edge_index_dict)


def spread(layer, g):
    known = g.x[:, 0] > 0
    return layer(g.x.softmax(1), g.x[known].argmax(1), known, g.edge_index)


def lpformer(layer, g):
    nearness = torch.linalg.inv(
        9 * torch.eye(len(g.x)) - to_dense_adj(g.edge_index, max_num_nodes=len(g.x))[0]
    )
    return layer(g.edge_label_index, g.x, g.edge_index, nearness.to_sparse())


class NodeModel(nn.Module):
    def forward(self, x, edge_index, edge_attr, u, batch):
        return x.index_add(0, edge_index[1], x[edge_index[0]] * edge_attr[:, :1])


def gcn():
    return pyg.GCN(F, W, 2)


ATTR, TYPE, BATCH = with_("edge_attr"), with_("edge_type"), with_("batch")
WHOLE, NODE, LINK = {}, {"level": "node"}, {"level": "link"}
PNA = {"aggregators": ["mean", "max", "std"], "scalers": ["identity", "amplification"], "deg": DEGREES}
LAYERS = {
    "AGNNConv": Entry(pyg.AGNNConv),
    "AntiSymmetricConv": Entry(lambda: pyg.AntiSymmetricConv(F, num_iters=2)),
    "APPNP": Entry(lambda: pyg.APPNP(3, 0.1)),
    "ARMAConv": Entry(lambda: pyg.ARMAConv(F, W, 2, 2)),
    "CGConv": Entry(lambda: pyg.CGConv(F, 3), ATTR),
    "ChebConv": Entry(lambda: pyg.ChebConv(F, W, 3)),
    "ClusterGCNConv": Entry(lambda: pyg.ClusterGCNConv(F, W)),
    "DirGNNConv": Entry(lambda: pyg.DirGNNConv(pyg.GCNConv(F, W))),
    "DNAConv": Entry(lambda: pyg.DNAConv(F), lambda m, g: m(torch.stack([g.x, g.x.sin()], 1), g.edge_index)),
    "EdgeConv": Entry(lambda: pyg.EdgeConv(mlp(2 * F))),
    "EGConv": Entry(lambda: pyg.EGConv(F, W, num_heads=2)),
    "FAConv": Entry(lambda: pyg.FAConv(F), lambda m, g: m(g.x, g.x, g.edge_index)),
    "FastRGCNConv": Entry(lambda: pyg.FastRGCNConv(F, W, 2), TYPE),
    "FeaStConv": Entry(lambda: pyg.FeaStConv(F, W, 2)),
    "FiLMConv": Entry(lambda: pyg.FiLMConv(F, W, 2), TYPE),
    "GATConv": Entry(lambda: pyg.GATConv(F, W, 2, edge_dim=3), ATTR),
    "GatedGraphConv": Entry(lambda: pyg.GatedGraphConv(F, 2)),
    "GATv2Conv": Entry(lambda: pyg.GATv2Conv(F, W, 2, edge_dim=3), ATTR),
    "GCN2Conv": Entry(lambda: pyg.GCN2Conv(F, 0.1), lambda m, g: m(g.x, g.x, g.edge_index)),
    "GCNConv": Entry(lambda: pyg.GCNConv(F, W)),
    "GENConv": Entry(lambda: pyg.GENConv(F, W)),
    "GeneralConv": Entry(lambda: pyg.GeneralConv(F, W, 3), ATTR),
    "GINConv": Entry(lambda: pyg.GINConv(mlp(F))),
    "GINEConv": Entry(lambda: pyg.GINEConv(mlp(F), edge_dim=3), ATTR),
    "GMMConv": Entry(lambda: pyg.GMMConv(F, W, 3, 2), lambda m, g: m(g.x, g.edge_index, g.edge_attr / 4)),
    "GPSConv": Entry(lambda: pyg.GPSConv(F, pyg.GINConv(mlp(F, F))), BATCH),
    "GraphConv": Entry(lambda: pyg.GraphConv(F, W)),
    "HANConv": Entry(lambda: pyg.HANConv(zoo.WIDTHS, W, zoo.METADATA), typed, typed=True),
    "HEATConv": Entry(
        lambda: pyg.HEATConv(F, W, 2, 2, 3, 3, 3),
        lambda m, g: m(g.x, g.edge_index, (g.x[:, 0] > 0).long(), g.edge_type, g.edge_attr),
    ),
    "HeteroConv": Entry(lambda: zoo.hetero_conv(zoo.WIDTHS, W), typed, typed=True),
    "HGTConv": Entry(lambda: pyg.HGTConv(zoo.WIDTHS, W, zoo.METADATA, 2), typed, typed=True),
    "HypergraphConv": Entry(
        lambda: pyg.HypergraphConv(F, W), lambda m, g: m(g.x, g.edge_index, num_edges=len(g.x))
    ),
    "LEConv": Entry(lambda: pyg.LEConv(F, W)),
    "LGConv": Entry(pyg.LGConv),
    "MFConv": Entry(lambda: pyg.MFConv(F, W)),
    "MixHopConv": Entry(lambda: pyg.MixHopConv(F, W)),
    "NNConv": Entry(lambda: pyg.NNConv(F, W, mlp(3, F * W)), ATTR),
    "PDNConv": Entry(lambda: pyg.PDNConv(F, W, 3, W), ATTR),
    "PNAConv": Entry(lambda: pyg.PNAConv(F, W, **PNA)),
    "PointGNNConv": Entry(
        lambda: pyg.PointGNNConv(mlp(F, 3), mlp(F + 3), mlp(W, F)), lambda m, g: m(g.x, g.pos, g.edge_index)
    ),
    "PointNetConv": Entry(lambda: pyg.PointNetConv(mlp(F + 3)), lambda m, g: m(g.x, g.pos, g.edge_index)),
    "PointTransformerConv": Entry(
        lambda: pyg.PointTransformerConv(F, W), lambda m, g: m(g.x, g.pos, g.edge_index)
    ),
    "PPFConv": Entry(lambda: pyg.PPFConv(mlp(F + 4)), lambda m, g: m(g.x, g.pos, g.pos.sin(), g.edge_index)),
    "ResGatedGraphConv": Entry(lambda: pyg.ResGatedGraphConv(F, W)),
    "RGATConv": Entry(lambda: pyg.RGATConv(F, W, 2), TYPE),
    "RGCNConv": Entry(lambda: pyg.RGCNConv(F, W, 2), TYPE),
    "SAGEConv": Entry(lambda: pyg.SAGEConv(F, W)),
    "SGConv": Entry(lambda: pyg.SGConv(F, W, 2, cached=True)),
    "SignedConv": Entry(lambda: pyg.SignedConv(F, W, True), signed),
    "SimpleConv": Entry(pyg.SimpleConv),
    "SSGConv": Entry(lambda: pyg.SSGConv(F, W, 0.1, 2)),
    "SuperGATConv": Entry(lambda: pyg.SuperGATConv(F, W)),
    "TAGConv": Entry(lambda: pyg.TAGConv(F, W)),
    "TransformerConv": Entry(lambda: pyg.TransformerConv(F, W, 2, edge_dim=3), ATTR),
    "WLConv": Entry(pyg.WLConv, lambda m, g: m((g.x[:, 0] > 0).long(), g.edge_index)[:, None].float().sin()),
    "WLConvContinuous": Entry(pyg.WLConvContinuous),
}
MODELS = {
    "ARGA": Entry(lambda: pyg.ARGA(gcn(), mlp(W))),
    "ARGVA": Entry(lambda: pyg.ARGVA(zoo.TwoHeads(), mlp(W)), lambda m, g: m.encode(g.x, g.edge_index)),
    "AttentiveFP": Entry(lambda: pyg.AttentiveFP(F, 8, W, 3, 2, 2), with_("edge_attr", "batch"), WHOLE),
    "CorrectAndSmooth": Entry(lambda: pyg.CorrectAndSmooth(2, 0.5, 2, 0.5, autoscale=False), spread),
    "DeepGCNLayer": Entry(lambda: pyg.DeepGCNLayer(pyg.GINConv(mlp(F, F)), nn.LayerNorm(F), ckpt_grad=True)),
    "DeepGraphInfomax": Entry(
        lambda: pyg.DeepGraphInfomax(W, gcn(), lambda z, *_: z.mean(0), lambda x, edges: (x.flip(0), edges)),
        target={"readout": "sum", "returns": 0},
    ),
    "EdgeCNN": Entry(lambda: pyg.EdgeCNN(F, 8, 2)),
    "GAE": Entry(lambda: pyg.GAE(gcn()), target=LINK | {"readout": "dot"}),
    "GAT": Entry(lambda: pyg.GAT(F, W, 2)),
    "GCN": Entry(gcn),
    "GIN": Entry(lambda: pyg.GIN(F, 8, 2)),
    "GPSE": Entry(
        lambda: models.GPSE(
            F, dim_inner=8, layers_mp=2, num_node_targets=2, num_graph_targets=2, virtual_node=False
        ),
        lambda m, g: m(g.clone().update({"y": g.x[:, :2], "y_graph": g.x[:1, :2]}))[0][: len(g.x)],
    ),
    "GraphSAGE": Entry(lambda: pyg.GraphSAGE(F, 8, 2)),
    "GraphUNet": Entry(lambda: pyg.GraphUNet(F, 8, W, 1), BATCH),
    "GroupAddRev": Entry(
        lambda: models.GroupAddRev(pyg.SAGEConv(2, 2), num_groups=2),
        lambda m, g: m(g.x[:, :4].clone(), g.edge_index),
    ),
    "LabelPropagation": Entry(
        lambda: pyg.LabelPropagation(2, 0.5), lambda m, g: m(g.x.softmax(1), g.edge_index)
    ),
    "LightGCN": Entry(
        lambda: pyg.LightGCN(NODES, W, 2), lambda m, g: m(g.edge_index, g.edge_label_index), LINK
    ),
    "LINKX": Entry(lambda: pyg.LINKX(NODES, F, 8, W, 1), target=NODE),
    "LPFormer": Entry(lambda: models.LPFormer(F, 8), lpformer, LINK),
    "MetaLayer": Entry(lambda: pyg.MetaLayer(node_model=NodeModel()), ATTR, {"readout": "sum", "returns": 0}),
    "NeuralFingerprint": Entry(lambda: models.NeuralFingerprint(F, 8, W, 2), BATCH, WHOLE),
    "PMLP": Entry(lambda: models.PMLP(F, 8, W, 2, norm=False)),
    "PNA": Entry(lambda: pyg.PNA(F, 8, 2, **PNA)),
    "Polynormer": Entry(lambda: models.Polynormer(F, 8, W, local_layers=2), BATCH),
    "RECT_L": Entry(lambda: pyg.RECT_L(F, W)),
    "SGFormer": Entry(lambda: models.SGFormer(F, 8, W), BATCH),
    "SignedGCN": Entry(lambda: pyg.SignedGCN(F, 8, 2), signed),
    "VGAE": Entry(lambda: pyg.VGAE(zoo.TwoHeads()), lambda m, g: m.encode(g.x, g.edge_index)),
}
CATALOGUE = LAYERS | MODELS
