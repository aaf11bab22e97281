"""Setting up the faithfulness benchmark's contests. Each seed trains its own heads and explainers."""

import time
from dataclasses import dataclass, replace

import torch
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.nn import GCN

from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.datasets.cora import load_cora
from edgewise.datasets.molecules import ASSAYS
from edgewise.datasets.mutagenicity import load_mutagenicity
from edgewise.experiments import mutagenicity
from edgewise.experiments.contests import Contest
from edgewise.experiments.molecular_tasks import load_assay, load_rule, scored, train_head
from edgewise.experiments.pyg_baselines import PyGGNNExplainer, PyGIntegratedGradients, PyGPGExplainer
from edgewise.explainers.base import Explainer
from edgewise.explainers.edge_effects import EdgeEffects
from edgewise.explainers.egib import EGIB
from edgewise.explainers.occlusion import Occlusion
from edgewise.explainers.random import Random
from edgewise.explainers.search import Search

TWO_RINGS = "Two rings"
CORA_NODES, CORA_WIDTH, CORA_EPOCHS = 100, 16, 200
EVERY_EDGE = 10**9  # as a number of candidates


@dataclass(frozen=True)
class Pretrained:
    effects: EdgeEffects
    egib: EGIB


def on_hu_gcn(name: str, pretrained: Pretrained, seed: int) -> list[Contest]:
    """An assay's held-out molecules, or a rule's held-out positives."""
    parts = load_assay(name) if name in ASSAYS else load_rule(name)
    target, quality = train_head(pretrained.effects.target.model, parts, seed)
    explainers = _for_graphs(target, pretrained, parts.train, seed)
    graphs = parts.test if name in ASSAYS else [graph for graph in parts.test if graph.y]
    contest = Contest(name, seed, target, scored(graphs, seed), explainers, facts={"roc_auc": quality})
    if name != "Benzene":
        return [contest]
    apart = [graph for graph in graphs if graph.matches == 2 and graph.edge_truth.sum() == 2 * 2 * 6]
    return [contest, replace(contest, name=TWO_RINGS, graphs=scored(apart, seed), redundant=True)]


def on_mutagenicity(seed: int) -> list[Contest]:
    """The held-out mutagens, on the GIN of EGIB's paper."""
    graphs = load_mutagenicity()
    shape = mutagenicity.SHAPES[mutagenicity.PAPERS_SHAPE]
    target, seen, validation, accuracy = mutagenicity.train_target(graphs, shape, seed)
    encoder = Target(target.model, readout=target.readout)
    pretrained = Pretrained(EdgeEffects(encoder, seed).fit(seen), EGIB(encoder, seed).fit(seen))
    mutagens = scored([graphs[index] for index in validation.tolist() if graphs[index].y], seed)
    explainers = _for_graphs(target, pretrained, seen, seed)
    return [Contest("Mutagenicity", seed, target, mutagens, explainers, facts={"accuracy": accuracy})]


def on_cora(seed: int) -> list[Contest]:
    """Test nodes. The explainers are fitted on nodes that are in no part of the public split's scoring."""
    graph = load_cora()
    target = Target(train_gcn(graph, seed), level="node", task="multiclass")
    with seeded(seed):
        test = graph.test_mask.nonzero().squeeze(1)
        nodes = test[torch.randperm(len(test))[:CORA_NODES]]
    unscored, started = ~(graph.test_mask | graph.val_mask), time.process_time()
    effects = EdgeEffects(target, seed).fit(graph, nodes=unscored)
    facts = {"fit_seconds": time.process_time() - started}
    facts["accuracy"] = float((target.predict(graph, test).argmax(1) == graph.y[test]).float().mean())
    explainers = {
        "Random": Random(target, seed),
        "EGIB": EGIB(target, seed).fit(graph, nodes=unscored).finetune(target, graph, nodes=unscored),
        "EdgeEffects": effects,
        "Search": Search(effects),
        "Occlusion": Occlusion(target),
        "Greedy": Search(Random(target), EVERY_EDGE),
    }
    return [Contest("Cora", seed, target, [graph], explainers, nodes, facts=facts)]


def _for_graphs(
    target: Target, pretrained: Pretrained, training: list[Data], seed: int
) -> dict[str, Explainer]:
    effects, egib = pretrained.effects.with_target(target), pretrained.egib.finetune(target, training)
    tuned = effects.finetune(target, training)
    return {
        "Random": Random(target, seed),
        "PyG PGExplainer": PyGPGExplainer(target, seed).fit(training),
        "PyG GNNExplainer": PyGGNNExplainer(target, seed),
        "PyG integrated gradients": PyGIntegratedGradients(target),
        "EGIB-TA": pretrained.egib.with_target(target),
        "EGIB": egib,
        "Search(EGIB)": Search(egib),
        "EdgeEffects": effects,
        "EdgeEffects, fine-tuned": tuned,
        "Search": Search(effects),
        "Search, fine-tuned": Search(tuned),
        "Occlusion": Occlusion(target),
        # Exhaustive, since no scored molecule needs more steps than a search asks again for.
        "Greedy": Search(Occlusion(target), candidates=1),
    }


def train_gcn(graph: Data, seed: int) -> GCN:
    """Kipf and Welling's recipe, on features that are not normalised."""
    with seeded(seed), torch.enable_grad():
        model = GCN(graph.num_features, CORA_WIDTH, 2, int(graph.y.max()) + 1, dropout=0.5)
        optimiser = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
        for _ in range(CORA_EPOCHS):
            optimiser.zero_grad()
            logits = model(graph.x, graph.edge_index)
            cross_entropy(logits[graph.train_mask], graph.y[graph.train_mask]).backward()
            optimiser.step()
    return model.eval()
