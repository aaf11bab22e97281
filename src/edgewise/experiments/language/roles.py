"""Which arcs of the tree two semantic role labellers use."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.chem.predictor import device
from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation
from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.datasets.language import proposition_files
from edgewise.experiments.language.job import (
    Job,
    count_kept,
    fit_masks,
    fit_model,
    judge_masks,
    without_edges,
)
from edgewise.experiments.language.roles_pages import figure, page, table
from edgewise.explainers.graphmask import GraphMask
from edgewise.learning.loop import Schedule
from edgewise.models.role_labeller import RoleLabeller, Sizes
from edgewise.nlp.files import find_splits
from edgewise.nlp.role_graphs import (
    DIRECTIONS,
    Example,
    Lexicon,
    dependents,
    examples_of,
    kept_on_paths,
    labelled_f1,
)
from edgewise.nlp.sentences import read_sentences

__all__ = ["figure", "page", "run", "table"]

SEED, BATCH = 0, 32
WITH_LSTM, GCN_ALONE, NO_EDGES = "BiLSTM + GCN", "Two GCN layers", "BiLSTM, no edges"
# A predicate agrees only if all its words do, and its divergence is their sum, so the defaults keep all.
MASKING = {"agreement": 0.85, "sparsity": 20.0, "batch_size": BATCH}
SHOWN_WORDS = range(9, 15)  # by default the picture has the first test sentence of such a length


@dataclass(frozen=True)
class Scale:
    words: int  # the width of their embeddings
    width: int
    lstm_layers: int
    epochs: int
    learning_rate: float
    mask_epochs: int | None
    seeds: int
    predicates: tuple[int | None, int | None, int | None]  # at most, of train, dev and test


SCALES = {
    "quick": Scale(32, 96, 1, 1, 5e-3, 14, 2, (16_000, 500, 1_500)),
    "cpu": Scale(64, 128, 2, 4, 3e-3, 16, 3, (None, 2_000, None)),
    "paper": Scale(100, 1024, 4, 25, 1e-3, 100, 5, (None, None, None)),
}


def run(job: Job) -> dict[str, Any]:
    scale = SCALES[job.scale]
    files = find_splits(job.data, ("train", "dev", "test")) if job.data else proposition_files()
    sentences = [read_sentences(path) for path in files.values()]
    shown = job.shown(sentences[2], read_sentences)
    if not all(sentence.roles for sentence in shown):
        raise InputError("--show names a sentence that has no predicate. Choose another.")
    job = job.reading(files.values(), asdict(scale) | MASKING)
    lexicon = Lexicon(sentences[0], [*sentences[1], *sentences[2], *shown])
    training, dev, test = map(_draw, map(examples_of, sentences), scale.predicates)
    graphs = [list(map(lexicon.graph, part)) for part in (training, dev, test)]
    usual = [own for own in examples_of(sentences[2]) if len(own.sentence.words) in SHOWN_WORDS] or test
    drawn, vectors = examples_of(shown) or usual[:1], job.vectors(lexicon.all_words)

    def f1(examples: list[Example], predictions: Tensor) -> float:
        return labelled_f1(examples, lexicon.decode(examples, predictions.argmax(2)))

    def trained(name: str, own: list[list]) -> Target:
        target = _labeller(lexicon, scale, name != GCN_ALONE, vectors)
        schedule = Schedule(scale.epochs, BATCH, scale.learning_rate, SEED)
        fit_model(job, name, target, own[0], schedule, lambda: f1(dev, target.predict(own[1])))
        return target

    rows, pictures = [], []
    for name in (WITH_LSTM, GCN_ALONE):
        target = trained(name, graphs)
        masks = fit_masks(job, name, target, graphs[0], scale.seeds, scale.mask_epochs, **MASKING)
        row, runs = judge_masks(name, masks, graphs[2], partial(f1, test))
        predicted = lexicon.decode(test, target.predict(graphs[2]).argmax(2))
        rows.append(row | _analyses(test, predicted, runs))
        pictures.append([_picture(name, masks[0], lexicon, example) for example in drawn])
    bare = list(map(without_edges, graphs))
    controls = [{"model": NO_EDGES, "score": f1(test, trained(NO_EDGES, bare).predict(bare[2]))}]
    return {
        "rows": rows,
        "controls": controls,
        "shown": list(zip(*pictures, strict=True)),
        "data": {split: path.name for split, path in files.items()},
        "predicates": list(map(len, graphs)),
        "sizes": asdict(scale),
    }


def _draw(examples: list[Example], most: int | None) -> list[Example]:
    order = torch.randperm(len(examples), generator=torch.Generator().manual_seed(SEED))[:most]
    return [examples[row] for row in order.sort().values.tolist()]


def _labeller(lexicon: Lexicon, scale: Scale, with_lstm: bool, vectors: Tensor | None) -> Target:
    sizes = Sizes(
        lexicon.words.counts, *map(len, (lexicon.tags, lexicon.lemmas, lexicon.labels, lexicon.roles))
    )
    with seeded(SEED):
        model = RoleLabeller(sizes, scale.words, scale.width, scale.lstm_layers * with_lstm, vectors)
    return Target(model.to(device()), task="tagging")


def _analyses(examples: list[Example], predicted: list[list[str]], runs: list[list[Explanation]]) -> dict:
    labels, directions, kinds = [], [], []
    for sentence, predicate in examples:
        arcs = [sentence.labels[word] for word in dependents(sentence)]
        labels.append(np.array([f"{label} {direction}" for direction in DIRECTIONS for label in arcs], str))
        directions.append(np.repeat(DIRECTIONS, len(arcs)))
        kinds.append(np.repeat(sentence.kind(predicate), 2 * len(arcs)))
    gates = [bits for run in runs for own in run if (bits := own.gates) is not None]
    return {
        "by_label": count_kept(runs, labels),
        "by_direction": count_kept(runs, directions),
        "by_predicate": count_kept(runs, kinds),
        "by_path": kept_on_paths(examples * len(runs), predicted * len(runs), gates),
    }


def _picture(name: str, mask: GraphMask, lexicon: Lexicon, example: Example) -> dict[str, Any]:
    graph, (sentence, predicate) = lexicon.graph(example), example
    gates, arcs = mask.explain(graph)[0].gates, dependents(sentence)
    assert gates is not None
    return {
        "model": name,
        "words": sentence.words,
        "predicate": predicate,
        "roles": lexicon.decode([example], mask.target.predict(graph).argmax(2))[0],
        "arcs": [
            [layer, *graph.edge_index[:, edge].tolist(), sentence.labels[arcs[edge % len(arcs)]]]
            for layer, edge in gates.nonzero().tolist()
        ],
    }
