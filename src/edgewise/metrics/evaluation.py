"""Scoring explanations over a range of sparsities, beside random edges."""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise.core.checks import check_choice, check_integer, check_ratio
from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation
from edgewise.core.graphs import Graphs, as_list
from edgewise.core.instances import Instances
from edgewise.core.target import Target, check_target
from edgewise.metrics.agreement import Remake, Reruns
from edgewise.metrics.fidelity import PROTOCOLS, fidelities, select, sparsity
from edgewise.metrics.noise import edge_noise
from edgewise.metrics.results import FIDELITIES, ROBUST, Evaluation
from edgewise.metrics.robust import robust_fidelities
from edgewise.metrics.scored import listed, scores_of, source_of, subjects_of

RATIOS = (0.05, 0.1, 0.2, 0.3, 0.5)
RANDOM_DRAWS = 3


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
    robust: bool = False,
    remake: Remake | None = None,
    seeds: int = 3,
) -> Evaluation:
    """Delete each explanation's best edges, or all but those, and see what the unchanged model does.

    Args:
        protocol: "held-out" follows the predicted class and counts undirected edges. "egib-paper" follows
            the true class, counts directed edges, and scores the instances of one class.
        ratios: The shares of edges to take as the explanation.
        labels: For "egib-paper", each instance's true class. By default, the graphs' `y`.
        only_class: For "egib-paper", the class to score. By default, 1.
        seed: Seeds the random control.
        robust: Also measure robust fidelity, at about 70 more passes of the model for each ratio.
        remake: A function from a target and a seed to a ready explainer, such as `Occlusion`. It is used
            to measure stability over `seeds` seeds, and dependence on the model's weights.
    """
    check_target(target)
    check_choice("protocol", protocol, PROTOCOLS)
    check_integer("seed", seed)
    check_integer("seeds", seeds, 2)
    if not isinstance(ratios, Sequence) or not ratios:
        raise InputError("ratios must be a list with at least one share, such as [0.1].")
    for ratio in ratios:
        check_ratio(ratio)
    rules, graphs, explanations = PROTOCOLS[protocol], as_list(graphs), listed(explanations)
    source = source_of(target, graphs, explanations)
    counts = torch.tensor([len(explanation.edge_ids) for explanation in explanations])
    scored, classes = counts >= (2 if rules.directed else 1), None
    if rules.true_class:
        classes = _true_classes(target, graphs, explanations, labels)
        scored &= classes == (1 if only_class is None else only_class)
    elif labels is not None or only_class is not None:
        raise InputError("labels and only_class are for protocol='egib-paper'. Leave them out here.")
    if not scored.any():
        raise InputError("There is nothing to score: no instance has enough edges and the class asked for.")

    reruns = None
    if remake is not None:
        reruns = Reruns.make(remake, target, graphs, subjects_of(explanations), range(seed, seed + seeds))

    outputs, results = [], []
    for batch in source.batches("Evaluating", scored.nonzero().squeeze(1)):
        controls = [edge_noise(batch, seed, draw) for draw in range(1, RANDOM_DRAWS + 1)]
        scores, intact = scores_of(batch, explanations), target.run(batch)
        wanted = None if classes is None else classes[batch.indices].long().to(intact.device)
        if wanted is not None and wanted.max() >= target.meaning.log_probabilities(intact).size(1):
            raise InputError(f"The model has no class {int(wanted.max())}. Number the labels from 0.")
        rows = []
        for ratio in ratios:
            sets = [select(batch, values, ratio, rules) for values in (scores, *controls)]
            rows.append(
                {"sparsity": sparsity(batch, sets[0]), **_fidelities(target, batch, intact, sets, wanted)}
            )
            if robust:
                rows[-1] |= _robust(target, batch, intact, sets, wanted, seed)
            if reruns is not None:
                rows[-1] |= reruns.overlaps(batch, ratio, rules)
        outputs.append(intact.cpu())
        results.append({name: torch.stack([row[name] for row in rows]).cpu() for name in rows[0]})
    unit, size = _unit(target, torch.cat(outputs))
    curves = {name: torch.cat([result[name] for result in results], dim=1) for name in results[0]}
    curves |= {name: curves[name] / size for name in (*FIDELITIES, *ROBUST) if name in curves}
    return Evaluation(protocol, unit, tuple(map(float, ratios)), scored.nonzero().squeeze(1), **curves)


def _fidelities(
    target: Target, batch: Instances, intact: Tensor, sets: list[Tensor], classes: Tensor | None
) -> dict[str, Tensor]:
    """The first set is the explanation's, and the others are random."""
    ours, *draws = (fidelities(target, batch, intact, chosen, classes) for chosen in sets)
    plus, minus = torch.stack(draws).mean(0)
    return {"fidelity_plus": ours[0], "random_plus": plus, "fidelity_minus": ours[1], "random_minus": minus}


def _robust(
    target: Target, batch: Instances, intact: Tensor, sets: list[Tensor], classes: Tensor | None, seed: int
) -> dict[str, Tensor]:
    ours, random = robust_fidelities(target, batch, intact, torch.stack(sets[:2]), seed, classes)
    return dict(zip(ROBUST, (ours[0], random[0], ours[1], random[1]), strict=True))


def _true_classes(
    target: Target, graphs: list, explanations: list[Explanation], labels: Tensor | Sequence[int] | None
) -> Tensor:
    if not target.meaning.has_classes:
        raise InputError(
            "protocol='egib-paper' follows the true class, so it needs a binary or multiclass task."
        )
    if labels is None:
        if (kind := explanations[0].subject_type) and target.level == "node":
            graphs = [graph[kind] for graph in graphs]
        if target.level == "link" or any(getattr(graph, "y", None) is None for graph in graphs):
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
    if target.task != "regression":
        return target.meaning.unit, 1
    spread = float(outputs[:, target.output].std(correction=0))
    return ("standard deviations of the prediction", spread) if spread > 0 else ("units of the prediction", 1)
