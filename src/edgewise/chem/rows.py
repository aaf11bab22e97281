"""The output: one row for each input row, with its prediction, its bond scores and their check."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor
from torch_geometric.data import Data

from edgewise.chem.molecules import parse_all
from edgewise.chem.predictor import Facts, Predictor
from edgewise.chem.tables import Table
from edgewise.core.progress import progress
from edgewise.explainers.base import Explainer
from edgewise.metrics.fidelity import select

TOP_RATIO = 0.1
CHUNK = 1_000

Columns = dict[str, list]


def result_fields(facts: Facts) -> list[pa.Field]:
    multiclass = facts.task == "multiclass"
    value = pa.string() if multiclass else pa.float64()
    numbers = pa.list_(pa.float64())
    types = {
        "error": pa.string(),
        "prediction": value,
        "scores": numbers,
        "top_bonds": pa.list_(pa.int64()),
        "prediction_without_top": value,
    }
    if multiclass:
        types |= {"probabilities": numbers, "probabilities_without_top": numbers}
    return [pa.field(name, kind) for name, kind in types.items()]


class Rows:
    """The results for a table, made a chunk at a time. `extra` columns are appended as they are."""

    def __init__(
        self,
        predictor: Predictor,
        explainer: Explainer,
        table: Table,
        smiles_column: str,
        id_columns: Sequence[str],
        extra: dict[str, pa.Array] | None = None,
    ) -> None:
        self.predictor = predictor
        self.explainer = explainer
        self.smiles = table.columns[smiles_column]
        self.extra = extra or {}
        self.refused = 0
        results = result_fields(predictor.facts)
        taken = {"row", "smiles", "label", "split", *(field.name for field in results)}
        self.ids: Columns = {}
        for column in id_columns:
            name = column
            while name.casefold() in taken:
                name = f"input_{name}"
            taken.add(name.casefold())
            self.ids[name] = table.columns[column]
        self.schema = pa.schema(
            [
                ("row", pa.int64()),
                *((name, pa.string()) for name in ("smiles", *self.ids)),
                *results,
                *((name, values.type) for name, values in self.extra.items()),
            ]
        )

    def __iter__(self) -> Iterator[Columns]:
        with progress("Explaining", len(self.smiles)) as bar:
            for first in range(0, len(self.smiles), CHUNK):
                yield (chunk := self._chunk(slice(first, first + CHUNK)))
                bar.update(len(chunk["row"]))

    def _chunk(self, span: slice) -> Columns:
        graphs, errors = parse_all(self.smiles[span])
        self.refused += len(errors)
        results = dict(zip(graphs, self._results(list(graphs.values())), strict=True))
        results |= {position: {"error": reason} for position, reason in errors.items()}
        return {
            "row": list(range(len(self.smiles))[span]),
            "smiles": self.smiles[span],
            **{name: values[span] for name, values in self.ids.items()},
            **{
                field.name: [results[position].get(field.name) for position in range(len(results))]
                for field in result_fields(self.predictor.facts)
            },
            **{name: values[span].to_pylist() for name, values in self.extra.items()},
        }

    def _results(self, graphs: list[Data]) -> Iterator[dict[str, Any]]:
        target, explanations = self.predictor.target, self.explainer.explain(graphs)
        for batch in target.source(graphs).batches("Checking"):
            own = [explanations[index] for index in batch.indices.tolist()]
            top = select(batch, torch.cat([e.scores for e in own]).to(target.device), TOP_RATIO)
            intact = target.meaning.prediction(target.run(batch)).cpu()
            reduced = target.meaning.prediction(target.delete(batch, top)).cpu()
            for explanation, before, after in zip(own, intact, reduced, strict=True):
                yield {
                    "error": "",
                    "scores": explanation.scores[::2].tolist(),
                    "top_bonds": (explanation.top(TOP_RATIO)[::2] // 2).tolist(),
                    **self._predictions(before, ""),
                    **self._predictions(after, "_without_top"),
                }

    def _predictions(self, values: Tensor, suffix: str) -> dict[str, Any]:
        if self.predictor.facts.task != "multiclass":
            return {f"prediction{suffix}": values.item()}
        name = self.predictor.facts.classes[int(values.argmax())]
        return {f"prediction{suffix}": name, f"probabilities{suffix}": values.tolist()}
