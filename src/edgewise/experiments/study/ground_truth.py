"""Table 3: agreement with the known motifs of Mutagenicity or BA-2motifs, on a new GIN for each seed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Data

from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.datasets.ba2motifs import load_ba2motifs
from edgewise.datasets.mutagenicity import load_mutagenicity
from edgewise.experiments.journal import Journal
from edgewise.experiments.study.ground_truth_pages import BA, MUTAGENICITY, figure, table
from edgewise.experiments.study.lineup import BASELINES, Lineup, Settings
from edgewise.experiments.study.scales import Study
from edgewise.experiments.study.tasks import Family, Sample, Task
from edgewise.learning.loop import Schedule
from edgewise.metrics.truth import pooled_auc
from edgewise.models.gin import GIN
from edgewise.models.supervised import train_predictor

__all__ = ["figure", "run", "table"]

WIDTH, DEPTH, TUNING_SEED = 64, 2, 100
# Picked after a look at the AUC of other models, so it explains a result and is not one.
DIAGNOSTICS: dict[str, tuple[str, Settings | None]] = {"EGIB, λ = 0": ("EGIB", {"invariance": 0.0})}
LOADERS: dict[str, Callable[[], list[Data]]] = {BA: load_ba2motifs, MUTAGENICITY: load_mutagenicity}


def run(study: Study, data: str) -> dict[str, Any]:
    """The baselines are tuned on a model that is not scored. EGIB and ours keep their defaults."""
    graphs, runs, effects = LOADERS[data](), [], []
    edges = sum(graph.num_edges for graph in graphs)  # tells the authors' graphs from generated ones
    study = replace(
        study, journal=Journal(study.journal.folder, {**study.journal.conditions, "edges": edges})
    )
    mutagens = Sample.of([graph for graph in graphs if graph.y])
    tuner = Lineup(study, supervised_family(study, data, graphs, TUNING_SEED))
    chosen: dict[str, Settings] = {name: tuner.settings(name) for name in BASELINES} | {"EGIB": {}}
    for seed in range(study.seeds or study.scale.repeats):
        lineup = Lineup(study, supervised_family(study, data, graphs, seed), chosen)
        (task,) = lineup.family.tasks
        scored = (task.test if data == BA else mutagens).draw(study.scale.with_ground_truth)
        examples = [scored.labels.tolist().index(label) for label in scored.labels.unique().tolist()]
        rows = {name: (name, None) for name in lineup.names} | DIAGNOSTICS
        for row, (name, settings) in rows.items():
            judge = partial(_judge, lineup, name, settings, scored, examples)
            found = lineup.record(["AUC", settings], name, judge)
            runs.append({"seed": seed, "method": row, "accuracy": task.quality, **found})
        if data == BA:
            effects.append(deletion_effects(task.target, scored))
        if not seed:
            drawn = [_drawn(scored.graphs[index]) for index in examples]
    return {"data": data, "settings": chosen, "examples": drawn, "effects": effects, "runs": runs}


def supervised_family(study: Study, name: str, graphs: list[Data], seed: int) -> Family:
    """GSAT's protocol. Mutagenicity has no test split, so its validation graphs stand in for one."""
    count, whole = len(graphs), Sample.of(graphs)
    with seeded(seed):
        encoder, head = GIN(graphs[0].num_features, WIDTH, DEPTH), nn.Linear(WIDTH, 1)
        training, rest = torch.randperm(count).tensor_split([count * 4 // 5])
    validation, test = rest.tensor_split(2) if name == BA else (rest, rest)
    target = Target(encoder, readout="sum", head=head, task="binary")
    schedule = Schedule(study.scale.target_epochs, batch_size=128, learning_rate=1e-3, seed=seed)
    fit = partial(train_predictor, target, graphs, whole.labels, training, validation, schedule)
    study.journal.weights(
        [name, f"seed {seed}", "GIN"], nn.ModuleList([encoder, head]), partial(fit, validation_loss=_errors)
    )
    accuracy = float(((target.predict(whole[test].graphs) > 0.5) == whole.labels[test]).float().mean())
    unmarked = Sample([Data(graph.x, graph.edge_index) for graph in graphs], whole.labels)
    task = Task(name, target, unmarked[training], unmarked[validation], whole[test], accuracy)
    return Family(name, seed, Target(encoder, readout="sum"), lambda: task.train, [task])


def deletion_effects(target: Target, sample: Sample) -> dict[str, list[float]]:
    """For each class, the mean fall in a house's log-odds without an edge of the motif, and another."""
    batch = target.source(sample.graphs).take(torch.arange(len(sample)))
    fall = (target.run(batch)[batch.unit_owners] - target.delete_each(batch))[batch.units, 0]
    motif, labels = batch.graph.edge_truth, sample.labels[batch.owners]
    return {
        name: [float(fall[(labels == label) & part].mean()) for part in (motif, ~motif)]
        for label, name in enumerate(("Cycle", "House"))
    }


def _judge(
    lineup: Lineup, name: str, settings: Settings | None, sample: Sample, examples: list[int]
) -> dict[str, Any]:
    unmarked = [Data(graph.x, graph.edge_index) for graph in sample.graphs]
    scores = [own.scores for own in lineup.ready(name, lineup.family.tasks[0], settings).explain(unmarked)]

    def auc(chosen: Tensor) -> float:
        rows = chosen.nonzero().flatten().tolist()
        return 100 * pooled_auc(
            [scores[row] for row in rows], [sample.graphs[row].edge_truth for row in rows]
        )

    return {
        "auc": auc(sample.labels >= 0),
        "auc_by_class": [auc(sample.labels == label) for label in sample.labels.unique()],
        "examples": [scores[index].tolist() for index in examples],
    }


def _drawn(graph: Data) -> dict[str, list]:
    return {"edges": graph.edge_index.T.tolist(), "truth": graph.edge_truth.tolist()}


def _errors(logits: Tensor, labels: Tensor) -> Tensor:
    """Their number, with the loss to break ties."""
    loss = binary_cross_entropy_with_logits(logits[:, 0], labels)
    return ((logits[:, 0] > 0) != labels).sum() + loss.double().tanh()
