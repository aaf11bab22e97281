"""Why does the model expect a link? Here people link up within their own club."""

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Data
from torch_geometric.nn import GCN
from torch_geometric.transforms import RandomLinkSplit
from torch_geometric.utils import stochastic_blockmodel_graph

import edgewise as ew

torch.manual_seed(0)
edge_index = stochastic_blockmodel_graph([20] * 10, 0.002 + 0.3 * torch.eye(10))
train, _, test = RandomLinkSplit(is_undirected=True)(Data(torch.randn(200, 32), edge_index))

model = GCN(32, 32, num_layers=2)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(50):
    optimizer.zero_grad()
    senders, receivers = model(train.x, train.edge_index)[train.edge_label_index]
    binary_cross_entropy_with_logits((senders * receivers).sum(1), train.edge_label).backward()
    optimizer.step()

target = ew.Target(model, level="link", readout="dot", task="binary")
explanations = ew.explain(target, test, links=test.edge_label_index[:, :10])
print(f"Link {explanations[0].link} rests on", test.edge_index[:, explanations[0].top(0.05)].T.tolist())
evaluation = ew.evaluate(target, test, explanations)
print(evaluation)
