"""The evidence for the molecules that a report shows."""

from typing import Any

import torch

from edgewise.chem.molecules import parse, to_graph
from edgewise.chem.rows import TOP_RATIO
from edgewise.core.explanation import Explanation
from edgewise.core.target import Target
from edgewise.metrics.evidence import RANDOM_SETS, evidence


def measure_exhibits(target: Target, rows: list[dict[str, Any]], seed: int) -> dict[str, Any]:
    """The evidence for the rows' own scores, ready for JSON."""
    graphs = [to_graph(parse(row["smiles"])) for row in rows]
    explanations = [
        Explanation(graph.edge_index, torch.tensor(row["scores"]).repeat_interleave(2))
        for graph, row in zip(graphs, rows, strict=True)
    ]
    found = evidence(target, graphs, explanations, ratio=TOP_RATIO, seed=seed)
    return {
        "unit": target.meaning.unit,
        "random_sets": RANDOM_SETS,
        "rows": {
            str(row["row"]): {**own.summary(), "effects": own.effects[::2].tolist()}
            for row, own in zip(rows, found, strict=True)
        },
    }
