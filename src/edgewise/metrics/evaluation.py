"""Scoring explanations over a range of sparsities, beside random edges."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from edgewise.core.checks import check_choice, check_integer, check_ratio
from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation
from edgewise.core.graphs import Graphs, as_list
from edgewise.core.instances import Instances, Source
from edgewise.core.target import Target, check_target
from edgewise.metrics.fidelity import PROTOCOLS, fidelities, select, sparsity
from edgewise.metrics.intervals import FEWEST_FOR_A_VERDICT, bootstrap
from edgewise.metrics.noise import edge_noise

RATIOS = (0.05, 0.1, 0.2, 0.3, 0.5)
RANDOM_DRAWS = 3
CURVES = ("sparsity", "fidelity_plus", "random_plus", "fidelity_minus", "random_minus")


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Per-instance results, each of shape [ratios, instances]. Printing it gives their means."""

    protocol: str
    unit: str
    ratios: tuple[float, ...]
    instances: Tensor  # which of the explanations were scored
    sparsity: Tensor
    fidelity_plus: Tensor
    random_plus: Tensor
    fidelity_minus: Tensor
    random_minus: Tensor

    def advantage(self) -> tuple[float, float, float]:
        """Fidelity+ above random, averaged over the ratios, with its 95% interval over instances."""
        gains = (self.fidelity_plus - self.random_plus).mean(0).double().numpy()
        return (float(gains.mean()), *bootstrap(lambda rows: gains[rows].mean(), len(gains)))

    @property
    def beats_random(self) -> bool:
        return len(self.instances) >= FEWEST_FOR_A_VERDICT and self.advantage()[1] > 0

    def to_dict(self) -> dict[str, Any]:
        """The means, ready for JSON."""
        advantage, low, high = self.advantage()
        return {
            "protocol": self.protocol,
            "unit": self.unit,
            "count": len(self.instances),
            "ratios": list(self.ratios),
            **{name: getattr(self, name).mean(1).tolist() for name in CURVES},
            "advantage": advantage,
            "advantage_interval": [low, high],
            "beats_random": self.beats_random,
        }

    def __repr__(self) -> str:
        means = self.to_dict()
        rows = zip(self.ratios, *(means[name] for name in CURVES), strict=True)
        low, high = means["advantage_interval"]
        verdict = "better than random" if means["beats_random"] else "not shown to be better than random"
        return "\n".join(
            [
                f"{means['count']} instances, protocol {self.protocol}, in {self.unit}",
                "".join(
                    f"{title:>11}"
                    for title in ("ratio", "sparsity", "fidelity+", "random+", "fidelity-", "random-")
                ),
                *("".join(f"{value:11.3f}" for value in row) for row in rows),
                f"Fidelity+ minus random: {means['advantage']:.3f} (95%: {low:.3f} to {high:.3f}), {verdict}",
            ]
        )


def evaluate(
    target: Target,
    graphs: Graphs,
    explanations: Explanation | Sequence[Explanation],
    *,
    protocol: str = "held-out",
    ratios: Sequence[float] = RATIOS,
    labels: Tensor | Sequence[int] | None = None,
    only_class: int | None = None,
    seed: int = 0,
) -> Evaluation:
    """Delete each explanation's best edges, or all but those, and see what the unchanged model does.

    Args:
        protocol: "held-out" follows the predicted class and counts undirected edges. "egib-paper" follows
            the true class, counts directed edges, and scores the instances of one class.
        ratios: The shares of edges to take as the explanation.
        labels: For "egib-paper", each instance's true class. By default, the graphs' `y`.
        only_class: For "egib-paper", the class to score. By default, 1.
        seed: Seeds the random control.
    """
    check_target(target)
    check_choice("protocol", protocol, PROTOCOLS)
    check_integer("seed", seed)
    if not isinstance(ratios, Sequence) or not ratios:
        raise InputError("ratios must be a list with at least one share, such as [0.1].")
    for ratio in ratios:
        check_ratio(ratio)
    rules, listed = PROTOCOLS[protocol], as_list(graphs)
    explanations = list(explanations) if isinstance(explanations, Iterable) else [explanations]
    source = _source(target, listed, explanations)
    counts = torch.tensor([len(explanation.edge_ids) for explanation in explanations])
    scored, classes = counts >= (2 if rules.directed else 1), None
    if rules.true_class:
        classes = _true_classes(target, listed, explanations, labels)
        scored &= classes == (1 if only_class is None else only_class)
    elif labels is not None or only_class is not None:
        raise InputError("labels and only_class are for protocol='egib-paper'. Leave them out here.")
    if not scored.any():
        raise InputError("There is nothing to score: no instance has enough edges and the class asked for.")

    outputs, results = [], []
    for batch in source.batches("Evaluating", scored.nonzero().squeeze(1)):
        scores = _scores(batch, explanations)
        controls = [edge_noise(batch, seed, draw) for draw in range(1, RANDOM_DRAWS + 1)]
        intact = target.run(batch)
        wanted = None if classes is None else classes[batch.indices].long().to(intact.device)
        if wanted is not None and wanted.max() >= target.meaning.log_probabilities(intact).size(1):
            raise InputError(f"The model has no class {int(wanted.max())}. Number the labels from 0.")
        curves = []
        for ratio in ratios:
            chosen, *others = (select(batch, values, ratio, rules) for values in (scores, *controls))
            ours = fidelities(target, batch, intact, chosen, wanted)
            draws = [fidelities(target, batch, intact, other, wanted) for other in others]
            random = torch.stack(draws).mean(0)
            curves.append(torch.stack([sparsity(batch, chosen), ours[0], random[0], ours[1], random[1]]))
        outputs.append(intact.cpu())
        results.append(torch.stack(curves, dim=1).cpu())
    table = torch.cat(results, dim=2)
    unit, size = _unit(target, torch.cat(outputs))
    return Evaluation(
        protocol, unit, tuple(map(float, ratios)), scored.nonzero().squeeze(1), table[0], *(table[1:] / size)
    )


def _source(target: Target, graphs: list, explanations: list[Explanation]) -> Source:
    if not explanations or not all(isinstance(explanation, Explanation) for explanation in explanations):
        raise InputError("explanations must be what an explainer's explain() returned for these graphs.")
    nodes = [explanation.node for explanation in explanations if explanation.node is not None]
    if len(nodes) != (len(explanations) if target.level == "node" else 0):
        raise InputError(f"The target has level={target.level!r}, and the explanations another.")
    source = target.source(graphs, nodes or None)
    if len(source) != len(explanations):
        raise InputError(
            f"There are {len(source)} graphs and {len(explanations)} explanations. Give one for each."
        )
    return source


def _scores(batch: Instances, explanations: list[Explanation]) -> Tensor:
    chosen = [explanations[index] for index in batch.indices.tolist()]
    ends = torch.cat([explanation.edge_index for explanation in chosen], dim=1)
    if not torch.equal(ends, batch.node_ids[batch.edge_index].cpu()):
        raise InputError(
            "The explanations do not cover these graphs' edges. Pass the graphs that were explained, in the "
            "same order (a loader must not shuffle)."
        )
    return torch.cat([explanation.scores for explanation in chosen]).to(batch.owners.device)


def _true_classes(
    target: Target, graphs: list, explanations: list[Explanation], labels: Tensor | Sequence[int] | None
) -> Tensor:
    if not target.meaning.has_classes:
        raise InputError(
            "protocol='egib-paper' follows the true class, so it needs a binary or multiclass task."
        )
    if labels is None:
        if any(graph.y is None for graph in graphs):
            raise InputError("protocol='egib-paper' needs true classes. Give the graphs a y, or pass labels.")
        on_nodes = target.level == "node"
        labels = torch.cat([torch.as_tensor(g.y).reshape(g.num_nodes if on_nodes else 1, -1) for g in graphs])
        if labels.size(1) > 1:
            labels = labels[:, target.output] if target.task == "binary" else labels.argmax(1)
        if on_nodes:
            labels = labels[torch.tensor([explanation.node for explanation in explanations])]
    classes = torch.as_tensor(labels).cpu().flatten()
    if len(classes) != len(explanations):
        raise InputError(
            f"There are {len(classes)} labels and {len(explanations)} explanations. Give one for each."
        )
    return classes


def _unit(target: Target, outputs: Tensor) -> tuple[str, float]:
    if target.meaning.has_classes:
        return "probability", 1
    if target.task is None:
        return "distance between embeddings", 1
    spread = float(outputs[:, target.output].std(correction=0))
    return ("standard deviations of the prediction", spread) if spread > 0 else ("units of the prediction", 1)
