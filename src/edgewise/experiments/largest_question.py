"""The memory that training and masking take on questions of the most mentions, at the poster's width."""

import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from matplotlib.figure import Figure
from torch_geometric.data import Data

from edgewise.core.errors import EdgewiseWarning
from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.experiments.journal import Journal
from edgewise.experiments.language.answers import SCALES
from edgewise.experiments.language.job import Job, fit_model
from edgewise.experiments.processes import in_a_new_process, watching_memory
from edgewise.explainers.graphmask import GraphMask
from edgewise.learning.loop import Schedule
from edgewise.models.entity_gcn import EntityGCN
from edgewise.nlp.mention_graphs import MOST_MENTIONS, RELATIONS, find_mentions
from edgewise.nlp.questions import Question
from edgewise.nlp.vocabulary import Vocabulary
from edgewise.report.curves import OURS
from edgewise.report.tables import text_table

SEEDS, WIDTH, QUESTIONS, NAMES, IN_A_DOCUMENT = 1, SCALES["paper"].width, 2, 50, 10


def run(seeds: int) -> dict[str, Any]:
    runs = [in_a_new_process(measure, MOST_MENTIONS, WIDTH, seed) for seed in range(seeds)]
    return {"mentions": MOST_MENTIONS, "width": WIDTH, "runs": runs}


def measure(mentions: int, width: int, seed: int) -> dict[str, Any]:
    """One epoch of each fit, with all of GraphMask's layers learning. Memory is the whole process's."""
    names = [f"name{number}" for number in range(NAMES)]
    words = Vocabulary(names)
    with seeded(seed):
        graphs = [_question(names, words, mentions) for _ in range(QUESTIONS)]
        target = Target(EntityGCN(len(words), MOST_MENTIONS, len(RELATIONS), width), task="multiclass")
    mask, schedule, stages = GraphMask(target, seed), Schedule(1, QUESTIONS, 1e-4, seed), {}
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=EdgewiseWarning):
        job = Job("paper", Journal(Path(folder), {}))
        for stage, work in {
            "Training": lambda: fit_model(job, "Entity-GCN", target, graphs, schedule, lambda: 0.0),
            "Fitting GraphMask": lambda: mask.fit(graphs, 1),
            "Explaining": lambda: mask.explain(graphs),
        }.items():
            with watching_memory() as sizes:
                started, _ = time.process_time(), work()
            stages[stage] = {"gigabytes": max(sizes) / 1e9, "seconds": time.process_time() - started}
    return {"seed": seed, "edges": graphs[0].num_edges, "stages": stages}


def _question(names: list[str], words: Vocabulary, mentions: int) -> Data:
    drawn = torch.randint(len(names), (mentions,)).split(IN_A_DOCUMENT)
    documents = tuple(" ".join(names[number] for number in own) for own in drawn)
    question = Question(f"knows {names[0]}", names[0], documents, tuple(names[1:]), names[1])
    return find_mentions(question).graph(words).update({"y": torch.tensor([0])})


def table(results: dict[str, Any]) -> str:
    rows = [
        [stage, str(run["seed"]), f"{own['gigabytes']:.1f} GB", f"{own['seconds']:.0f} s"]
        for run in results["runs"]
        for stage, own in run["stages"].items()
    ]
    return (
        f"{QUESTIONS} questions of {results['mentions']} mentions and {results['runs'][0]['edges']:,} edges, "
        f"at width {results['width']}.\n\n" + text_table(["Stage", "Seed", "Peak memory", "CPU time"], rows)
    )


def figure(results: dict[str, Any]) -> Figure:
    picture, runs = Figure(figsize=(6, 2.2), layout="constrained"), results["runs"]
    peaks = {stage: max(run["stages"][stage]["gigabytes"] for run in runs) for stage in runs[0]["stages"]}
    ax = picture.subplots()
    ax.barh(list(peaks), list(peaks.values()), color=OURS)
    ax.set(xlabel="Peak memory, in GB")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    return picture
