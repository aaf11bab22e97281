"""The output: one row for each input row, with its predictions, its bond scores and their check."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from edgewise.chem.compounds import Compound, read_compounds
from edgewise.chem.fingerprints import FAR, Neighbours
from edgewise.chem.predictor import Facts, Predictor
from edgewise.chem.results import Results
from edgewise.chem.tables import Table
from edgewise.explainers.base import Explainer, check_scores
from edgewise.metrics.fidelity import select

TOP_RATIO = 0.1
CHUNK = 1_000  # rows times tasks
SIMILARITY, IS_FAR = "training_similarity", "far_from_training"

Row = dict[str, Any]


def chunk_size(tasks: int) -> int:
    return max(CHUNK // tasks, min(CHUNK, 100))


def result_types(facts: Facts) -> dict[str, pa.DataType]:
    multiclass = facts.task == "multiclass"
    value, numbers = pa.string() if multiclass else pa.float64(), pa.list_(pa.float64())
    return {
        "prediction": value,
        "scores": numbers,
        "top_bonds": pa.list_(pa.int64()),
        "prediction_without_top": value,
        **({"probabilities": numbers, "probabilities_without_top": numbers} if multiclass else {}),
    }


def rows_of(rows: pa.Table, facts: Facts) -> pa.Table:
    """A run's rows as they would be if this task were the only one."""
    own = [*result_types(facts), "label"]
    return rows.select(["row", "smiles", "error", "split", *map(facts.column, own)]).rename_columns(
        ["row", "smiles", "error", "split", *own]
    )


def ranking(row: Row) -> np.ndarray:
    """A row's bonds from best to worst. Among ties, its top bonds come first."""
    order = np.argsort(np.negative(row["scores"]), kind="stable")
    return np.array([*row["top_bonds"], *order[~np.isin(order, row["top_bonds"])]], dtype=np.int64)


class Rows:
    """Makes the results for parts of a table. `others` are further columns that can refuse a row."""

    def __init__(self, folder: Path, smiles: str, ids: Sequence[str], others: Sequence[str] = ()) -> None:
        self.model, self.smiles, self.read = Results(folder).model(), smiles, [smiles, *ids, *others]
        self.explainers = Results(folder).explainers(self.model)
        self.neighbours = None if self.model.known is None else Neighbours(self.model.known)
        every = [own.facts for own in self.model.predictors]
        results = {
            "error": pa.string(),
            **{facts.column(name): kind for facts in every for name, kind in result_types(facts).items()},
            **({SIMILARITY: pa.float64(), IS_FAR: pa.bool_()} if self.neighbours else {}),
        }
        labels = [facts.column("label") for facts in every]
        taken = {name.casefold() for name in ("row", "smiles", "split", *labels, *results)}
        self.copied = {"smiles": smiles}
        for column in ids:
            name = column
            while name.casefold() in taken:
                name = f"input_{name}"
            taken.add(name.casefold())
            self.copied[name] = column
        self.schema = pa.schema({"row": pa.int64(), **dict.fromkeys(self.copied, pa.string()), **results})

    def __call__(self, table: Table) -> pa.Table:
        compounds, errors = read_compounds(table, self.smiles, self.read)
        rows = [
            {"row": table.first + row, "error": errors.get(row, "")}
            | {name: table.columns[column][row] for name, column in self.copied.items()}
            for row in range(len(table))
        ]
        for predictor, explainer in zip(self.model.predictors, self.explainers, strict=True):
            found = _explain(predictor, explainer, list(compounds.values()))
            for row, own in zip(compounds, found, strict=True):
                rows[row] |= {predictor.facts.column(name): value for name, value in own.items()}
        if self.neighbours:
            for row, compound in compounds.items():
                similarity = self.neighbours.similarity(compound.fingerprint)
                rows[row] |= {SIMILARITY: similarity, IS_FAR: similarity < FAR}
        return pa.Table.from_pylist(rows, self.schema)


def _explain(predictor: Predictor, explainer: Explainer, compounds: list[Compound]) -> Iterator[Row]:
    target = predictor.target
    for batch in target.source([own.graph for own in compounds]).batches("Explaining"):
        with torch.no_grad():
            scores = explainer.score(batch) if len(batch.covered) else torch.empty(0, device=target.device)
        check_scores(batch, scores)
        top = select(batch, scores, TOP_RATIO)
        intact, reduced = (
            target.meaning.prediction(own) for own in (target.run(batch), target.delete(batch, top))
        )
        cuts = (batch.edge_counts // 2).cumsum(0).tolist()[:-1]
        for index, own, marked, before, after in zip(
            batch.indices.tolist(),
            *(np.split(values[::2].cpu().numpy(), cuts) for values in (scores, top)),
            *(_predictions(predictor.facts, *own) for own in ((intact, ""), (reduced, "_without_top"))),
            strict=True,
        ):
            bonds = compounds[index].bonds
            best = bonds[marked][np.argsort(-own[marked], kind="stable")]
            yield {"scores": own[bonds.argsort()].tolist(), "top_bonds": best.tolist(), **before, **after}


def _predictions(facts: Facts, predictions: Tensor, suffix: str) -> list[Row]:
    if facts.task != "multiclass":
        return [{f"prediction{suffix}": value} for value in predictions.tolist()]
    return [
        {f"prediction{suffix}": facts.classes[own.index(max(own))], f"probabilities{suffix}": own}
        for own in predictions.tolist()
    ]
