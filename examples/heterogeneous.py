"""Why is an account flagged? The answer is planted: it owns a stolen card."""

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import HeteroData
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.transforms import ToUndirected

import edgewise as ew

torch.manual_seed(0)
graph, cards = HeteroData(), torch.arange(400)
graph["account"].x, graph["shop"].x = torch.rand(200, 4), torch.rand(100, 3)
graph["card"].x = torch.eye(2)[(cards % 4 == 0).long()]  # every fourth card is stolen
graph["card", "of", "account"].edge_index = torch.stack([cards, cards // 2])
graph["shop", "serves", "account"].edge_index = torch.stack([torch.randint(100, (400,)), cards // 2])
graph, flagged = ToUndirected()(graph), (torch.arange(200) % 2 == 0).float()

model = to_hetero(GraphSAGE(-1, 16, num_layers=2, out_channels=1), graph.metadata())
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(100):
    optimizer.zero_grad()
    logits = model(graph.x_dict, graph.edge_index_dict)["account"][:, 0]
    binary_cross_entropy_with_logits(logits, flagged).backward()
    optimizer.step()

target = ew.Target(model, level="node", task="binary")
explanations = ew.explain(target, graph, nodes=("account", range(0, 40, 2)))
for edge_type, part in explanations[0].by_type().items():
    print(edge_type, part.edge_index.T.tolist(), part.scores.round(decimals=2))
evaluation = ew.evaluate(target, graph, explanations)
print(evaluation)
