"""What the report shows of each molecule. Its best bonds are really deleted, singly and together."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch_geometric.data import Data

from edgewise.chem.depiction import depict
from edgewise.chem.molecules import parse, to_graph
from edgewise.chem.predictor import Predictor
from edgewise.chem.results import Results
from edgewise.chem.rows import IS_FAR, SIMILARITY, Row, chunk_size, ranking, rows_of
from edgewise.chem.workers import in_order
from edgewise.core.progress import progress

MOST_BONDS = 6  # that the slider shows


def measure_cards(results: Results, rows: pa.Table, ids: list[str], workers: int | None) -> list[Row]:
    size = chunk_size(len(results.model().predictors))
    cards: list[Row] = []
    # Unlike a slice, what is taken goes to a worker without the rest of the table.
    parts = (rows.take(np.arange(start, min(start + size, len(rows)))) for start in range(0, len(rows), size))
    made = in_order(partial(_Cards, results.folder, ids), parts, -(-len(rows) // size), workers)
    with progress("Drawing", len(rows)) as bar, closing(made):
        for part in made:
            cards += part
            bar.update(len(part))
    return cards


class _Cards:
    def __init__(self, folder: Path, ids: list[str]) -> None:
        self.predictors, self.ids = Results(folder).model().predictors, ids

    def __call__(self, part: pa.Table) -> list[Row]:
        rows = part.to_pylist()
        molecules = [parse(row["smiles"]) for row in rows]
        graphs = list(map(to_graph, molecules))
        tasks = [_measure(own, graphs, rows_of(part, own.facts).to_pylist()) for own in self.predictors]
        return [
            {
                "row": row["row"],
                "name": " · ".join(row[name] for name in self.ids if row[name]),
                "smiles": row["smiles"],
                "split": row["split"],
                "similarity": row.get(SIMILARITY),
                "far": row.get(IS_FAR),
                "drawing": depict(molecule),
                "tasks": own,
            }
            for row, molecule, *own in zip(rows, molecules, *tasks, strict=True)
        ]


def _measure(predictor: Predictor, graphs: list[Data], rows: list[Row]) -> Iterator[dict[str, Any]]:
    """Of several classes, the predictions are the probabilities of the one predicted."""
    target, orders = predictor.target, list(map(ranking, rows))
    task = target.meaning
    for batch in target.source(graphs).batches("Deleting"):
        ranks = np.concatenate([orders[index].argsort() for index in batch.indices.tolist()]).repeat(2)
        turn, intact = torch.from_numpy(ranks).to(target.device), target.run(batch)
        together = [target.delete(batch, turn <= last) for last in range(MOST_BONDS)]
        singly = [together[0], *(target.delete(batch, turn == own) for own in range(1, MOST_BONDS))]
        effects = torch.stack([task.signed_effect(intact, after) for after in singly], dim=1)
        predictions = torch.stack([task.prediction(own) for own in (intact, *together)], dim=1)
        if task.kind == "multiclass":
            predictions = predictions[torch.arange(len(batch)), :, intact.argmax(1)]
        for index, falls, (before, *after) in zip(
            batch.indices.tolist(), effects.tolist(), predictions.tolist(), strict=True
        ):
            row, bonds = rows[index], orders[index][:MOST_BONDS].tolist()
            yield {
                "label": row["label"],
                **({"class": row["prediction"]} if task.kind == "multiclass" else {}),
                "prediction": _short(before, 6),
                "bonds": bonds,
                "effects": [_short(own, 3) for own in falls[: len(bonds)]],
                "without": [_short(own, 3 if task.has_classes else 6) for own in after[: len(bonds)]],
            }


def _short(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
