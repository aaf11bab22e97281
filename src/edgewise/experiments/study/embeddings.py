"""Figure 1: as a molecule's bonds are weakened, its embedding moves while its prediction may not."""

from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from edgewise.experiments.study.curves import plain
from edgewise.experiments.study.families import gin_family
from edgewise.experiments.study.scales import Study
from edgewise.experiments.study.tasks import Task
from edgewise.report.curves import CONTROL, OURS
from edgewise.report.tables import text_table

WEIGHTS = (1.0, 0.99, 0.98, 0.95, 0.9, 0.6)
AGREEMENT = 0.05  # in probability
SHOWN_DIMENSIONS = 60


def run(study: Study) -> dict[str, Any]:
    tasks = (gin_family(study, seed).tasks[0] for seed in range(study.seeds or 1))
    return {"weights": WEIGHTS, "runs": [weaken(task, study.scale.scored) for task in tasks]}


@torch.no_grad()
def weaken(task: Task, most: int | None) -> dict[str, Any]:
    """Distances are in units of the median from a held-out molecule to the nearest other."""
    graphs = task.test.draw(most).graphs
    batch = task.target.source(graphs).take(torch.arange(len(graphs)))
    passes = [task.target.embed(batch, torch.ones_like(batch.owners) * weight) for weight in WEIGHTS]
    embeddings = torch.stack([own.embedding for own in passes])
    probabilities = torch.stack([own.output[:, 0].sigmoid() for own in passes])
    between = torch.cdist(embeddings[0], embeddings[0])
    unit = between.fill_diagonal_(torch.inf).amin(1).median()
    first, second = torch.triu_indices(len(graphs), len(graphs), 1)
    agree = (probabilities[0, first] - probabilities[0, second]).abs() < AGREEMENT
    distances = between[first, second] / unit
    return {
        "moves": ((embeddings - embeddings[0]).norm(dim=2) / unit).tolist(),
        "probabilities": probabilities.tolist(),
        "pairs": {"agreeing": float(distances[agree].median()), "all": float(distances.median())},
        "example": (embeddings[:, 0] - embeddings[0].mean(0))
        .div(embeddings[0].std(0) + 1e-9)[:, :SHOWN_DIMENSIONS]
        .tolist(),
    }


def table(results: dict[str, Any]) -> str:
    moves, changes = _moves_and_changes(results)
    columns = np.median(moves, 1), np.median(changes, 1), ((moves > 1) & (changes < AGREEMENT)).mean(1)
    rows = [
        [f"{weight:g}", f"{move:.2f}", f"{change:.3f}", f"{hidden:.0%}"]
        for weight, move, change, hidden in zip(WEIGHTS, *columns, strict=True)
    ]
    agreeing, every = (
        np.mean([run["pairs"][kind] for run in results["runs"]]) for kind in ("agreeing", "all")
    )
    header = [
        "Weight",
        "Median move",
        "Median change of probability",
        f"Moved over 1, changed under {AGREEMENT}",
    ]
    return (
        "Held-out BACE molecules, with every bond's messages scaled. A move of 1 is the median distance "
        f"from a molecule's embedding to the nearest other's.\n\n{text_table(header, rows[1:])}\n\n"
        f"Two intact molecules whose predictions agree are a median of {agreeing:.2f} apart, "
        f"and any two {every:.2f}."
    )


def figure(results: dict[str, Any]) -> Figure:
    picture, first = Figure(figsize=(11, 3.6), layout="constrained"), results["runs"][0]
    strips, cloud = picture.subplots(1, 2, width_ratios=[3, 2])
    image = strips.imshow(first["example"], cmap="RdBu_r", vmin=-4, vmax=4, aspect="auto")
    picture.colorbar(image, ax=strips, label="SD from the mean molecule")
    labels = [
        f"weight {w:g}, p = {own[0]:.2f}" for w, own in zip(WEIGHTS, first["probabilities"], strict=True)
    ]
    strips.set(yticks=range(len(WEIGHTS)), yticklabels=labels, xlabel="Dimension")
    plain(strips, "The first molecule's embedding and prediction")
    moves, changes = (values[1:].ravel() for values in _moves_and_changes(results))
    cloud.scatter(moves, changes, s=6, c=np.where((moves > 1) & (changes < AGREEMENT), OURS, CONTROL))
    cloud.set(xlabel="Move of the embedding", ylabel="Change of probability")
    plain(cloud, "All molecules. Red: moved, yet agrees")
    return picture


def _moves_and_changes(results: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    moves, probabilities = (
        np.hstack([run[key] for run in results["runs"]]) for key in ("moves", "probabilities")
    )
    return moves, np.abs(probabilities - probabilities[0])
