"""Fidelity+ against sparsity, under both protocols."""

import torch

from edgewise.experiments.study.tasks import Sample, Task
from edgewise.explainers.base import Explainer
from edgewise.metrics.fidelity import PROTOCOLS, drop, select
from edgewise.metrics.scored import scores_of

RATIOS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25)
HEADLINE = RATIOS.index(0.1)


def fidelity_curve(explainer: Explainer, sample: Sample, protocol: str) -> list[list[float]]:
    """For each ratio, each instance's fall in probability."""
    target, rules, falls = explainer.target, PROTOCOLS[protocol], []
    explanations = explainer.explain(sample.graphs, sample.nodes)
    for batch in target.source(sample.graphs, sample.nodes).batches("Scoring"):
        scores, intact = scores_of(batch, explanations), target.run(batch)
        classes = sample.labels[batch.indices].to(intact.device) if rules.true_class else None
        afters = (target.delete(batch, select(batch, scores, ratio, rules)) for ratio in RATIOS)
        falls.append(torch.stack([drop(target.meaning, intact, after, classes) for after in afters]))
    return torch.cat(falls, dim=1).double().round(decimals=5).tolist()


def under_both_protocols(explainer: Explainer, task: Task, most: int | None) -> dict[str, list[list[float]]]:
    samples = {"held-out": task.test, "egib-paper": task.train[task.train.labels == task.papers_class]}
    return {
        protocol: fidelity_curve(explainer, own.draw(most), protocol) for protocol, own in samples.items()
    }
