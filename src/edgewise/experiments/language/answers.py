"""Which edges between mentions an Entity-GCN uses to answer questions."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from edgewise.chem.predictor import device
from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation
from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.datasets.language import two_wiki_files
from edgewise.experiments.language.answers_pages import figure, page, table
from edgewise.experiments.language.job import (
    Job,
    count_kept,
    fit_masks,
    fit_model,
    judge_masks,
    without_edges,
)
from edgewise.explainers.graphmask import GraphMask
from edgewise.learning.loop import Schedule
from edgewise.metrics.intervals import FEWEST_FOR_A_VERDICT, mean_with_interval
from edgewise.models.entity_gcn import EntityGCN
from edgewise.nlp.files import find_splits
from edgewise.nlp.made_questions import generate_questions
from edgewise.nlp.mention_graphs import MOST_MENTIONS, RELATIONS, Mentions, find_mentions, from_the_subject
from edgewise.nlp.questions import Question, read_questions
from edgewise.nlp.vocabulary import Vocabulary

__all__ = ["figure", "page", "run", "table"]

SEED, BATCH, PATIENCE, FEWEST_TO_TRAIN_ON = 0, 16, 5, 10
GENERATED, TWO_WIKI = "Generated questions", "2WikiMultihopQA sample"


@dataclass(frozen=True)
class Scale:
    width: int
    generated: int  # questions to train on. A tenth as many more are scored.
    read: int | None  # questions, at most, from each file
    epochs: int
    steps: int  # of training, at most
    learning_rate: float
    mask_epochs: int | None
    seeds: int


SCALES = {
    "quick": Scale(32, 3_000, 60, 3, 600, 5e-3, 12, 1),
    "cpu": Scale(64, 10_000, None, 10, 2_500, 2e-3, 40, 2),
    "paper": Scale(512, 50_000, None, 50, 150_000, 2e-4, 150, 5),
}


def run(job: Job) -> dict[str, Any]:
    """WikiHop's test answers are not public, so dev is scored, and a tenth of train picks the epoch."""
    scale, corpora = SCALES[job.scale], {}
    files = find_splits(job.data, ("train", "dev")) if job.data else two_wiki_files()
    if not job.data:
        made = generate_questions(scale.generated * 11 // 10, SEED)
        corpora[GENERATED] = job.reading([], asdict(scale)), made[: scale.generated], made[scale.generated :]
    if files:
        paths = [files["train"], files["dev"]]
        training, test = (read_questions(path)[: scale.read] for path in paths)
        name = job.data.resolve().name if job.data else TWO_WIKI
        corpora[name] = job.reading(paths, asdict(scale)), training, test
    # The last corpus is real text if any is, so its model is the likeliest to know a user's words.
    *earlier, (*_, last) = corpora.values()
    shown = [*([] for _ in earlier), _shown(job, last)]
    found = [_study(name, *own, drawn) for (name, own), drawn in zip(corpora.items(), shown, strict=True)]
    joined = {key: [entry for own in found for entry in own[key]] for key in found[0]}
    return joined | {"sizes": asdict(scale)}


def _shown(job: Job, test: list[Question]) -> list[Mentions]:
    shown = list(map(find_mentions, job.shown(test, read_questions)))
    if not all(own.usable for own in shown):
        raise InputError(f"--show needs a question with a candidate's mention, and {MOST_MENTIONS} at most.")
    return shown


def _study(
    name: str, job: Job, learned: list[Question], asked: list[Question], shown: list[Mentions]
) -> dict:
    scale, test = SCALES[job.scale], [own for own in map(find_mentions, asked) if own.usable]
    training = [own for own in map(find_mentions, learned) if own.usable and own.answer is not None]
    if len(training) < FEWEST_TO_TRAIN_ON or not test:
        raise InputError(
            f"{name} has {len(training)} training questions whose answer is mentioned, and {len(test)} to "
            f"score. Give at least {FEWEST_TO_TRAIN_ON} and 1, with {MOST_MENTIONS} mentions at most."
        )
    unlabelled = [*test, *shown] if job.encoder else []
    words = Vocabulary(word for own in (*training, *unlabelled) for word in own.words)
    vectors, graphs = job.vectors(words), [[_graph(own, words) for own in part] for part in (training, test)]
    answers = torch.cat([graph.y for graph in graphs[1]])

    def trained(step: str, own: list[Data]) -> Target:
        with seeded(SEED):
            model = EntityGCN(
                len(words) if vectors is None else vectors, MOST_MENTIONS, len(RELATIONS), scale.width
            )
        target, dev = Target(model.to(device()), task="multiclass"), own[::10]
        rest, wanted = [graph for n, graph in enumerate(own) if n % 10], torch.cat([graph.y for graph in dev])
        epochs = min(scale.epochs, -(-scale.steps * BATCH // len(rest)))
        schedule = Schedule(epochs, BATCH, scale.learning_rate, SEED, PATIENCE)
        fit_model(job, step, target, rest, schedule, lambda: _accuracy(wanted, len(dev), target.predict(dev)))
        return target

    target, bare = trained(name, graphs[0]), trained(f"{name}, no edges", without_edges(graphs[0]))
    right = (target.predict(graphs[1]).argmax(1) == answers).double()
    rivals = {
        "no edges": (bare.predict(without_edges(graphs[1])).argmax(1) == answers).double(),
        "most mentioned": torch.tensor([own.most_mentioned_is_right() for own in test]),
    }
    masks = fit_masks(job, name, target, graphs[0], scale.seeds, scale.mask_epochs, batch_size=BATCH)
    row, runs = judge_masks(name, masks, graphs[1], partial(_accuracy, answers, len(asked)))
    row |= _analyses(test, graphs[1], runs) | {
        "beats_controls": len(test) >= FEWEST_FOR_A_VERDICT
        and all(mean_with_interval(right - own)[1] > 0 for own in rivals.values()),
        "questions": {
            "trained on": len(training),
            "asked": len(asked),
            "answerable": int((answers >= 0).sum()),
        },
    }
    return {
        "rows": [row],
        "controls": [
            {"model": f"{name}, {k}", "score": float(v.sum()) / len(asked)} for k, v in rivals.items()
        ],
        "shown": [_picture(row, masks[0], own, words) for own in shown or test[:1]],
    }


def _graph(mentions: Mentions, words: Vocabulary) -> Data:
    answer = mentions.answer
    return mentions.graph(words).update({"y": torch.tensor([-1 if answer is None else answer])})


def _accuracy(answers: Tensor, asked: int, predictions: Tensor) -> float:
    """A question that has no graph counts as wrong."""
    return int((predictions.argmax(1) == answers).sum()) / asked


def _analyses(test: list[Mentions], graphs: list[Data], runs: list[list[Explanation]]) -> dict[str, Any]:
    gates = [bits for run in runs for own in run if (bits := own.gates) is not None]
    kept = torch.cat(gates, dim=1)
    on_paths = torch.cat(list(map(from_the_subject, graphs * len(runs), gates)), dim=1)
    found: dict[str, Any] = {
        "by_type": count_kept(runs, [np.array(RELATIONS)[graph.edge_type.numpy()] for graph in graphs]),
        "from_subject": (on_paths.sum(1) / kept.sum(1).clamp(min=1)).tolist(),
    }
    if test[0].question.needed:
        needed, anywhere = torch.cat(list(map(Mentions.needed_edges, test, graphs)) * len(runs)), kept.any(0)
        hits = int((needed & anywhere).sum())
        found["needed"] = {
            "precision": hits / max(int(anywhere.sum()), 1),
            "recall": hits / int(needed.sum()),
            "share": float(needed.float().mean()),
        }
    return found


def _picture(row: dict[str, Any], mask: GraphMask, mentions: Mentions, words: Vocabulary) -> dict[str, Any]:
    graph, question = mentions.graph(words), mentions.question
    gates, chosen = mask.explain(graph)[0].gates, int(mask.target.predict(graph).argmax())
    assert gates is not None
    layers, edges = gates.nonzero().T
    marks = np.select(
        [graph.in_query.numpy(), (graph.candidate == chosen).numpy()], ["Subject: ", "Chosen: "], ""
    )
    return {
        "model": row["model"],
        "beats_controls": row["beats_controls"],
        "query": question.query,
        "answer": question.answer,
        "chosen": " ".join(mentions.candidates[chosen]),
        "documents": question.documents,
        "mentions": [
            *zip((own.document for own in mentions.entities), mentions.texts, marks.tolist(), strict=True)
        ],
        "arcs": torch.stack([layers, *graph.edge_index[:, edges], graph.edge_type[edges]], dim=1).tolist(),
        "layers": len(gates),
        "edges": graph.num_edges,
    }
