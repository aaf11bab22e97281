"""Small models and graphs for the tests, written as users write them."""

import copy

import torch
from torch import nn
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.nn import (
    GATConv,
    GCNConv,
    GINConv,
    GINEConv,
    GraphSAGE,
    HeteroConv,
    HGTConv,
    SAGEConv,
    SimpleConv,
    global_add_pool,
    to_hetero,
)
from torch_geometric.utils import to_undirected

import edgewise as ew
from edgewise.core.numbers import seeded

FEATURES, WIDTH = 5, 12
# Settings for the methods that search or optimise on each instance.
BRIEF = {
    "ErasureSearch": {"most_edges": 60, "tolerance": 1.0},
    "GNNExplainer": {"steps": 3},
    "IntegratedGradients": {"steps": 3},
    "NonAmortisedGraphMask": {"steps": 2},
    "ReFine": {"steps": 2},
}


def mlp(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.Tanh(), nn.Linear(outputs, outputs)
    )


LAYERS = {
    "gin": lambda i, o: GINConv(mlp(i, o)),
    "gine": lambda i, o: GINEConv(mlp(i, o), edge_dim=3),
    "gcn": GCNConv,
    "sage": SAGEConv,
    "gat": lambda i, o: GATConv(i, o // 2, heads=2),
}


class Encoder(nn.Module):
    def __init__(self, layer="gin", depth=2, seed=0):
        super().__init__()
        make = LAYERS.get(layer, layer)
        with seeded(seed):
            self.convs = nn.ModuleList(make(WIDTH if i else FEATURES, WIDTH) for i in range(depth))

    def forward(self, x, edge_index, edge_attr=None):
        for conv in self.convs:
            x = (conv(x, edge_index, edge_attr) if isinstance(conv, GINEConv) else conv(x, edge_index)).tanh()
        return x


class Classifier(nn.Module):
    """End to end, and takes the Data itself."""

    def __init__(self, layer="gin", columns=3, seed=0):
        super().__init__()
        self.encoder = Encoder(layer, seed=seed)
        self.out = head(columns, seed)

    def forward(self, data):
        return self.out(global_add_pool(self.encoder(data.x, data.edge_index, data.edge_attr), data.batch))


class Sums(nn.Module):
    """Deleting an edge takes its sender's features out of the graph's sum, and nothing else."""

    def __init__(self):
        super().__init__()
        self.conv = SimpleConv()

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)


def head(columns, seed=0):
    with seeded(seed + 1):
        return nn.Linear(WIDTH, columns)


def graph(nodes=9, edges=12, seed=0, directed=False, loops=False):
    """With `directed` or `loops`, edges are also unsorted and may repeat."""
    with seeded(seed):
        edge_index = torch.randint(nodes, (2, edges))
        if not loops:
            edge_index = edge_index[:, edge_index[0] != edge_index[1]]
        if not directed:
            edge_index = (
                torch.cat([edge_index, edge_index.flip(0)], 1) if loops else to_undirected(edge_index)
            )
        return Data(
            x=torch.randn(nodes, FEATURES),
            edge_index=edge_index,
            edge_attr=torch.randn(edge_index.size(1), 3),
        )


def graphs(count=10, seed=0):
    return [graph(5 + i % 6, 6 + i % 9, seed * 1000 + i) for i in range(count)]


def edgeless(nodes=3):
    return graph(nodes, 0)


def without(data, columns):
    kept = torch.ones(data.num_edges, dtype=torch.bool)
    kept[columns] = False
    return Data(x=data.x, edge_index=data.edge_index[:, kept], edge_attr=data.edge_attr[kept])


@torch.no_grad()
def direct(model, data):
    """The model's output on one graph, with no help from edgewise."""
    model = copy.deepcopy(model).eval()
    if isinstance(model, Classifier):
        return model(Batch.from_data_list([data]))[0]
    return model(data.x, data.edge_index, data.edge_attr)


def snapshot(*models):
    """Everything about a model that explaining could disturb."""
    state = []
    for module in (module for model in models for module in model.modules()):
        plain = {name: len(v) if isinstance(v, dict) else id(v) for name, v in vars(module).items()}
        weights = [(p.tolist(), p.requires_grad, id(p.grad)) for p in module.parameters(recurse=False)]
        state.append((plain, weights, [(id(b), b.tolist()) for b in module.buffers(recurse=False)]))
    return state


def planted(count, seed=0):
    """Trees of plain nodes with a red and a blue leaf or pair. The label is 1 if red touches blue."""
    made = []
    with seeded(seed):
        for number in range(count):
            size, label = 9 + number % 5, number % 2
            parents = (torch.rand(size - 1) * torch.arange(1, size)).long().clamp(max=size - 3)
            if label:
                parents[-1] = size - 2
            kinds = torch.cat([torch.randint(2, FEATURES, (size - 2,)), torch.tensor([0, 1])])
            edge_index = to_undirected(torch.stack([parents, torch.arange(1, size)]))
            made.append(
                Data(
                    x=torch.eye(FEATURES)[kinds],
                    edge_index=edge_index,
                    edge_attr=torch.zeros(edge_index.size(1), 3),
                    y=torch.tensor([label]),
                )
            )
    return made


def trained_on_planted():
    model, batch = Classifier("gin", columns=1), Batch.from_data_list(planted(128))
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(80):
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(model(batch)[:, 0], batch.y.float()).backward()
        optimizer.step()
    return ew.Target(model, task="binary")


class TwoHeads(nn.Module):
    """A variational encoder."""

    def __init__(self):
        super().__init__()
        self.mean, self.spread = GCNConv(FEATURES, 4), GCNConv(FEATURES, 4)

    def forward(self, x, edge_index):
        return self.mean(x, edge_index), self.spread(x, edge_index)


WIDTHS = {"user": 3, "item": FEATURES}
RATES, RATED, KNOWS = ("user", "rates", "item"), ("item", "rated", "user"), ("user", "knows", "user")
METADATA = (list(WIDTHS), [RATES, RATED, KNOWS])


def typed_graph(seed=0, users=5, items=4, edges=6):
    with seeded(seed):
        data = HeteroData()
        data["user"].x, data["item"].x = torch.randn(users, 3), torch.randn(items, FEATURES)
        rates = torch.stack([torch.randint(users, (edges,)), torch.randint(items, (edges,))]).unique(dim=1)
        data[RATES].edge_index, data[RATED].edge_index = rates, rates.flip(0)
        data[KNOWS].edge_index = graph(users, edges, seed).edge_index
        return data


def hetero_conv(widths, outputs):
    return HeteroConv(
        {
            RATES: SAGEConv((widths["user"], widths["item"]), outputs),
            RATED: GATConv((widths["item"], widths["user"]), outputs, add_self_loops=False),
            KNOWS: GCNConv(widths["user"], outputs),
        }
    )


class TypedLayers(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.first, self.second = layer(WIDTHS, WIDTH), layer(dict.fromkeys(WIDTHS, WIDTH), WIDTH)

    def forward(self, x_dict, edge_index_dict):
        hidden = {name: x.tanh() for name, x in self.first(x_dict, edge_index_dict).items()}
        return self.second(hidden, edge_index_dict)


TYPED_MODELS = {
    "to_hetero": lambda: to_hetero(GraphSAGE(-1, WIDTH, 2, act="tanh"), METADATA),
    "HeteroConv": lambda: TypedLayers(hetero_conv),
    "HGT": lambda: TypedLayers(lambda widths, outputs: HGTConv(widths, outputs, METADATA, 2)),
}


def typed_model(name="HeteroConv"):
    with seeded(0):
        model, data = TYPED_MODELS[name](), typed_graph()
        model(data.x_dict, data.edge_index_dict)  # some weights are lazy
    return model
