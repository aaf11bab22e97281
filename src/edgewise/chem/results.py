"""The folder that a run writes, and reading it back."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from edgewise.chem.predictor import Predictor
from edgewise.core.errors import StorageError
from edgewise.core.files import atomic_file
from edgewise.core.storage import FORMAT_VERSION
from edgewise.explainers.base import Explainer
from edgewise.explainers.registry import load

MODEL, EXPLAINER = "model.safetensors", "explainer.safetensors"
ROWS, METRICS, REPORT = "explanations.parquet", "metrics.json", "report.html"
FILES = (MODEL, EXPLAINER, ROWS, METRICS, REPORT)


@dataclass(frozen=True)
class Results:
    folder: Path

    def models(self) -> tuple[Predictor, Explainer]:
        predictor = Predictor.load(self._existing(MODEL))
        return predictor, load(self._existing(EXPLAINER), predictor.target)

    def rows(self) -> pa.Table:
        try:
            with self._existing(ROWS).open("rb") as file:
                rows = pq.ParquetFile(file).read()
            rows.select(["row", "smiles", "error", "prediction", "scores", "top_bonds", "label", "split"])
        except (pa.ArrowException, OSError, KeyError) as error:
            raise StorageError(
                f"{self.folder / ROWS} is damaged. Make it again with `edgewise run`."
            ) from error
        return rows

    def metrics(self) -> dict[str, Any]:
        cure = f"Make it again with `edgewise evaluate {self.folder}`."
        try:
            metrics = json.loads(self._existing(METRICS, cure).read_bytes())
            version = metrics["format"]
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
            raise StorageError(f"{self.folder / METRICS} is damaged. {cure}") from error
        if version != FORMAT_VERSION:
            raise StorageError(
                f"{self.folder / METRICS} has format {version}, which this edgewise lacks. {cure}"
            )
        return metrics

    def _existing(self, name: str, cure: str = "Give the folder that `edgewise run` wrote.") -> Path:
        if not (self.folder / name).is_file():
            raise StorageError(f"{self.folder} has no {name}. {cure}")
        return self.folder / name


def write_metrics(path: Path, metrics: dict[str, Any]) -> None:
    with atomic_file(path) as scratch:
        scratch.write_text(
            json.dumps({"format": FORMAT_VERSION, **metrics}, indent=2) + "\n", encoding="utf-8"
        )
