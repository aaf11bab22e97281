"""Which citations decide a paper's topic? Cora is downloaded into ./data."""

import torch
from torch.nn.functional import cross_entropy
from torch_geometric.datasets import Planetoid
from torch_geometric.nn import GCN

import edgewise as ew

torch.manual_seed(0)
cora = Planetoid("data", "Cora")[0]
model = GCN(cora.num_features, 16, 2, int(cora.y.max()) + 1, dropout=0.5)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
for _ in range(200):
    optimizer.zero_grad()
    cross_entropy(model(cora.x, cora.edge_index)[cora.train_mask], cora.y[cora.train_mask]).backward()
    optimizer.step()

target = ew.Target(model, level="node", task="multiclass")
ew.check(target, cora)

explanations = ew.explain(target, cora, nodes=cora.test_mask.nonzero()[:20])
print(f"Paper {explanations[0].node} rests on", cora.edge_index[:, explanations[0].top(0.1)].T.tolist())
evaluation = ew.evaluate(target, cora, explanations)
print(evaluation)
