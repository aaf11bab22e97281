"""The folder that a run writes, and reading it back."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from edgewise.chem.predictor import Model, Predictor
from edgewise.core.errors import StorageError
from edgewise.core.files import atomic_file
from edgewise.core.storage import RUN_FORMAT
from edgewise.explainers.base import Explainer
from edgewise.explainers.registry import load

MODEL, EXPLAINER = "model.safetensors", "explainer.safetensors"
ROWS, METRICS, REPORT = "explanations.parquet", "metrics.json", "report.html"
FILES = (MODEL, EXPLAINER, ROWS, METRICS, REPORT)


@dataclass(frozen=True)
class Results:
    folder: Path

    def model(self) -> Model:
        return Model.load(self._existing(MODEL))

    def explainers(self, model: Model) -> list[Explainer]:
        files = map(self._existing, explainer_files(len(model.predictors)))
        return [load(file, own.target) for file, own in zip(files, model.predictors, strict=True)]

    def models(self, task: int = 0) -> tuple[Predictor, Explainer]:
        model = self.model()
        return model.predictors[task], self.explainers(model)[task]

    def rows(self, sha256: str) -> pa.Table:
        """The run's rows, given the checksum that its model and its metrics both record."""
        path = self._existing(ROWS)
        if file_sha256(path) != sha256:
            raise StorageError(
                f"{path} is damaged, edited or from another run. Restore it, or repeat `edgewise run`."
            )
        with path.open("rb") as file:
            return pq.ParquetFile(file).read()

    def metrics(self) -> dict[str, Any]:
        cure = f"Make it again with `edgewise evaluate {self.folder}`."
        path = self._existing(METRICS, cure)
        damaged = StorageError(f"{path} is damaged or edited. {cure}")
        try:
            metrics = json.loads(path.read_bytes())
            version = metrics["format"]
        except (ValueError, KeyError, TypeError) as error:
            raise damaged from error
        if version not in range(1, RUN_FORMAT + 1):
            raise StorageError(f"{path} has format {version}, which this edgewise lacks. {cure}")
        if metrics.pop("sha256", None) != _json_sha256(metrics):
            raise damaged
        if any(
            "table" in own or "egib-paper" in (own["explainer"] or {}).values() for own in tasks_of(metrics)
        ):
            raise StorageError(f"{path} scores other molecules than the run's held-out ones. {cure}")
        return metrics

    def _existing(self, name: str, cure: str = "Restore it, or repeat `edgewise run`.") -> Path:
        if not (self.folder / name).is_file():
            if not any((self.folder / other).is_file() for other in FILES):
                cure = "Give the folder that `edgewise run` wrote."
            raise StorageError(f"{self.folder} has no {name}. {cure}")
        return self.folder / name


def explainer_files(tasks: int) -> list[str]:
    return [EXPLAINER, *(EXPLAINER.replace(".", f"-{number}.") for number in range(2, tasks + 1))]


def tasks_of(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    """The metrics of a run with one label column are that task's."""
    return metrics.get("tasks", [metrics])


def write_metrics(path: Path, metrics: dict[str, Any]) -> None:
    content = {"format": RUN_FORMAT, **metrics}
    text = json.dumps({**content, "sha256": _json_sha256(content)}, indent=2)
    with atomic_file(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _json_sha256(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
