import torch
import zoo

import edgewise as ew


def test_scores_are_uniform_independent_between_seeds_and_blind_to_the_model():
    graphs = [zoo.graph(30, 60, seed, directed=True) for seed in range(60)]

    def scores(seed, layer):
        explainer = ew.Random(ew.Target(zoo.Encoder(layer), readout="mean"), seed=seed)
        return torch.cat([explanation.scores for explanation in explainer.explain(graphs)])

    first = scores(0, "gin")
    assert (first.sort().values - torch.linspace(0, 1, len(first))).abs().max() < 0.03
    assert torch.corrcoef(torch.stack([first, scores(1, "gin")]))[0, 1].abs() < 0.06
    assert torch.equal(first, scores(0, "gcn"))
