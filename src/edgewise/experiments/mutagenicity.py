"""Table 3 of the EGIB paper on Mutagenicity, under GSAT's protocol; also held out, and on other GINs."""

import logging
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch_geometric.data import Data

from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.datasets.mutagenicity import ELEMENTS, load_mutagenicity, nitrogen_rule
from edgewise.explainers.egib import EGIB
from edgewise.explainers.occlusion import Occlusion
from edgewise.explainers.random import Random
from edgewise.learning.loop import Schedule
from edgewise.metrics.evaluation import evaluate
from edgewise.metrics.truth import pooled_auc
from edgewise.models.gin import GIN
from edgewise.models.heads import Head
from edgewise.models.supervised import train_predictor
from edgewise.report.tables import text_table

SEEDS, SEEDS_FOR_OTHER_SHAPES = 10, 3
TARGET_EPOCHS = 100
PUBLISHED = {"EGIB-TA": 98.21, "EGIB": 98.31}
RULE = "N–O or N–H"
# The authors' code for this table, made affordable: a quarter of its epochs at four times its rate, and
# no bottleneck, which it weighs at 0.001 by default.
SLOW_SETTINGS = {
    **EGIB.PAPER,
    "similarity": "cosine",
    "temperature": 0.5,
    "invariance": 0.1,
    "bottleneck": 0.0,
    "label": 0.1,
    "label_form": "log",
    "learning_rate": 2e-5,
}
SLOW_FIT_EPOCHS, SLOW_FINETUNE_EPOCHS = 25, 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shape:
    width: int
    depth: int
    readout: str
    normalised: bool = False
    deep_head: bool = False


PAPERS_SHAPE = "2×64, sum (the paper's)"
SHAPES = {
    PAPERS_SHAPE: Shape(64, 2, "sum"),
    "3×96, sum": Shape(96, 3, "sum"),
    "2×32, mean, MLP head": Shape(32, 2, "mean", deep_head=True),
    "4×64, mean, BatchNorm, MLP head": Shape(64, 4, "mean", normalised=True, deep_head=True),
}


def run(seeds: int) -> dict[str, Any]:
    graphs, runs = load_mutagenicity(), []
    for name, shape in SHAPES.items():
        for seed in range(seeds if name == PAPERS_SHAPE else min(seeds, SEEDS_FOR_OTHER_SHAPES)):
            runs.append({"shape": name, "seed": seed, **trial(graphs, shape, seed)})
            auc = runs[-1]["auc"]
            log.info(f"{name}, seed {seed}: AUC {auc['EGIB-TA']:.2f}, and {auc['EGIB']:.2f} fine-tuned.")
    return {
        "settings": asdict(EGIB.Settings()),
        "slow_settings": SLOW_SETTINGS,
        "shapes": {name: asdict(shape) for name, shape in SHAPES.items()},
        "graphs": len(graphs),
        "mutagens": sum(int(graph.y) for graph in graphs),
        "runs": runs,
    }


def train_target(graphs: list[Data], shape: Shape, seed: int) -> tuple[Target, list[Data], Tensor, float]:
    """A GIN, its training graphs without their labels, the numbers of the others, and its accuracy there."""
    with seeded(seed):
        encoder = GIN(len(ELEMENTS), shape.width, shape.depth, shape.normalised)
        head = Head(shape.width, 1) if shape.deep_head else nn.Linear(shape.width, 1)
        training, validation = torch.randperm(len(graphs)).tensor_split([len(graphs) * 4 // 5])
    target = Target(encoder, readout=shape.readout, head=head, task="binary")
    labels = torch.cat([graph.y for graph in graphs])
    schedule = Schedule(TARGET_EPOCHS, batch_size=128, learning_rate=1e-3, seed=seed)
    history = train_predictor(
        target, graphs, labels, training, validation, schedule, validation_loss=_error_rate
    )
    seen = [Data(x=graphs[index].x, edge_index=graphs[index].edge_index) for index in training.tolist()]
    return target, seen, validation, 1 - min(record["validation"] for record in history)


def trial(graphs: list[Data], shape: Shape, seed: int) -> dict[str, Any]:
    """A split, a target and an explainer of the seed's own. Only the scoring reads the ground truth."""
    target, seen, validation, accuracy = train_target(graphs, shape, seed)
    encoder, head = target.model, target.head
    label_free = EGIB(Target(encoder, readout=shape.readout), seed).fit(seen, held_out=0)
    explainers = {
        "EGIB-TA": label_free.with_target(target),
        "EGIB": label_free.finetune(target, seen, held_out=0),
        "Occlusion": Occlusion(target),
        "Random": Random(target, seed),
    }
    if shape == SHAPES[PAPERS_SHAPE]:
        final = Target(
            encoder, readout=shape.readout, head=head, task="binary", embeddings=f"norms.{shape.depth - 1}"
        )
        slow = EGIB(final, seed, **SLOW_SETTINGS).fit(seen, SLOW_FIT_EPOCHS, held_out=0)
        tuned = slow.finetune(final, seen, SLOW_FINETUNE_EPOCHS, held_out=0)
        explainers |= {"Slow EGIB-TA": slow, "Slow EGIB": tuned}
    scores, fidelity = {RULE: [nitrogen_rule(graph) for graph in graphs]}, {}
    for name, explainer in explainers.items():
        explanations = explainer.explain(graphs)
        scores[name] = [explanation.scores for explanation in explanations]
        held_out = ([items[index] for index in validation.tolist()] for items in (graphs, explanations))
        fidelity[name] = float(evaluate(target, *held_out, ratios=[0.1]).fidelity_plus.mean())

    def auc(indices: Tensor) -> dict[str, float]:
        mutagens = [index for index in indices.tolist() if graphs[index].y]
        truth = [graphs[index].edge_truth for index in mutagens]
        return {name: 100 * pooled_auc([own[i] for i in mutagens], truth) for name, own in scores.items()}

    return {
        "accuracy": accuracy,
        "auc": auc(torch.arange(len(graphs))),
        "held_out_auc": auc(validation),
        "held_out_fidelity": fidelity,
    }


def table(results: dict[str, Any]) -> str:
    parts = [
        f"Pooled edge AUC in %, on {results['mutagens']:,} mutagens. The {RULE} rule uses no model. "
        "Slow EGIB has settings close to the authors' own, not the defaults. "
        "Fidelity+ is the mean on held-out graphs, with a tenth of the bonds deleted."
    ]
    for shape, runs in _by_shape(results).items():
        parts += [f"GIN {shape}", _seeds_table(runs, PUBLISHED if shape == PAPERS_SHAPE else {})]
    return "\n\n".join(parts)


def _seeds_table(runs: list[dict[str, Any]], published: dict[str, float]) -> str:
    methods = list(runs[0]["held_out_fidelity"])
    names = [*methods, RULE]
    values = np.array([[100 * run["accuracy"], *map(run["auc"].get, names)] for run in runs])

    def means(figure: str, names: list[str]) -> list[float]:
        return [float(np.mean([run[figure][name] for run in runs])) for name in names]

    rows = [[str(run["seed"]), *map("{:.2f}".format, own)] for run, own in zip(runs, values, strict=True)]
    rows += [
        ["Mean", *map("{:.2f}".format, values.mean(0))],
        ["SD", *map("{:.2f}".format, values.std(0))],
        ["Held out", "", *map("{:.2f}".format, means("held_out_auc", names))],
        ["Fidelity+", "", *map("{:.3f}".format, means("held_out_fidelity", methods)), ""],
    ]
    if published:
        rows.append(["Paper", "", *(str(published.get(name, "")) for name in names)])
    return text_table(["Seed", "Accuracy", *names], rows)


def figure(results: dict[str, Any]) -> Figure:
    picture, shapes = Figure(figsize=(13, 3.6), layout="constrained"), _by_shape(results)
    widths = [len(runs[0]["held_out_fidelity"]) for runs in shapes.values()]
    panels = picture.subplots(1, len(shapes), sharey=True, squeeze=False, width_ratios=widths)[0]
    for ax, (shape, runs) in zip(panels, shapes.items(), strict=True):
        methods = list(runs[0]["held_out_fidelity"])
        for place, name in enumerate(methods):
            values = [run["auc"][name] for run in runs]
            offsets = 0.05 * (np.arange(len(values)) - (len(values) - 1) / 2)
            ax.plot(
                place + offsets,
                values,
                "o",
                markersize=4,
                color="#c8372d" if "EGIB" in name else "#6b7280",
            )
        ax.axhline(
            runs[0]["auc"][RULE], color="#6b7280", linestyle="--", linewidth=1, label=f"{RULE}, no model"
        )
        ax.set_xticks(range(len(methods)), [name.replace(" ", "\n") for name in methods], fontsize=9)
        ax.set_title(shape, fontsize=10, loc="left")
        ax.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Edge AUC (%), a dot per seed")
    panels[0].legend(frameon=False, loc="lower right", fontsize=9)
    return picture


def _by_shape(results: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    return {shape: [run for run in results["runs"] if run["shape"] == shape] for shape in results["shapes"]}


def _error_rate(logits: Tensor, labels: Tensor) -> Tensor:
    return ((logits[:, 0] > 0) != labels).float().mean()
