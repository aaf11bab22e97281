"""The evidence for the molecules that a report shows."""

from typing import Any

import numpy as np
import torch

from edgewise.chem.molecules import parse, to_graph
from edgewise.chem.rows import TOP_RATIO, ranking
from edgewise.core.explanation import Explanation
from edgewise.core.target import Target
from edgewise.metrics.evidence import RANDOM_SETS, evidence

MOST_EXHIBITS = 60


def choose_exhibits(test: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Held-out rows at even steps from the highest prediction to the lowest, so that none is hand-picked."""
    ranked = sorted(test, key=lambda row: row["prediction"], reverse=True)
    return [ranked[round(place)] for place in np.linspace(0, len(test) - 1, min(len(test), MOST_EXHIBITS))]


def measure_exhibits(target: Target, rows: list[dict[str, Any]], seed: int) -> dict[str, Any]:
    """The evidence for the rows' own scores, ready for JSON."""
    graphs = [to_graph(parse(row["smiles"])) for row in rows]
    explanations = [
        Explanation(graph.edge_index, -torch.from_numpy(ranking(row).argsort().repeat(2)).float())
        for graph, row in zip(graphs, rows, strict=True)
    ]
    found = evidence(target, graphs, explanations, ratio=TOP_RATIO, seed=seed) if rows else []
    return {
        "unit": target.meaning.unit,
        "random_sets": RANDOM_SETS,
        "rows": {
            str(row["row"]): {**own.summary(), "effects": own.effects[::2].tolist()}
            for row, own in zip(rows, found, strict=True)
        },
    }
