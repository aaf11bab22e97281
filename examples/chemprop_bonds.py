"""Which bonds does a Chemprop model rely on? It needs `pip install 'edgewise[chemprop]'`.

A small model learns logP here. For your own, use `models.MPNN.load_from_file(path)`.
"""

import torch
from chemprop import data, featurizers, models, nn
from rdkit import Chem
from rdkit.Chem.Crippen import MolLogP

import edgewise as ew

torch.manual_seed(0)
groups = ["C", "O", "N", "Cl", "CCCC", "C(=O)O", "C#N", "OC"]
smiles = [f"c1c({first})cc({second})cc1" for first in groups for second in groups]
molecules = [Chem.MolFromSmiles(own) for own in smiles]
batch = data.BatchMolGraph(list(map(featurizers.SimpleMoleculeMolGraphFeaturizer(), molecules)))
log_p = torch.tensor([[MolLogP(molecule)] for molecule in molecules])

model = models.MPNN(nn.BondMessagePassing(d_h=32), nn.SumAggregation(), nn.RegressionFFN(input_dim=32))
optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
for _ in range(100):
    optimizer.zero_grad()
    (model(batch) - log_p).square().mean().backward()
    optimizer.step()

target, graphs = ew.chemprop_target(model), ew.chemprop_graphs(smiles)
explanations = ew.explain(target, graphs)
for bond, score in zip(molecules[5].GetBonds(), explanations[5].scores[::2], strict=True):
    print(bond.GetIdx(), bond.GetBeginAtom().GetSymbol(), bond.GetEndAtom().GetSymbol(), f"{score:.2f}")
evaluation = ew.evaluate(target, graphs, explanations)
print(evaluation)
