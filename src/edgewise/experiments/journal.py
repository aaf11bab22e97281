"""Finished steps of a run, kept on disk so that it can be taken up again."""

import hashlib
import json
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from torch import nn

from edgewise.core import storage
from edgewise.core.target import Target
from edgewise.explainers.base import Explainer
from edgewise.explainers.registry import load

log = logging.getLogger(__name__)


class Journal:
    """A step is named by a list of JSON values. Those of runs with other `conditions` are not seen."""

    def __init__(self, folder: Path, conditions: Mapping[str, object]) -> None:
        self.folder, self.conditions = folder, conditions

    def path(self, step: list) -> Path:
        digest = hashlib.sha256(json.dumps([self.conditions, step], sort_keys=True).encode())
        return self.folder / f"{digest.hexdigest()[:20]}.step"

    def record(self, step: list, work: Callable[[], Any]) -> Any:
        """What `work` returns, as JSON gives it back."""
        if not (path := self.path(step)).exists():
            log.info(_describe(step))
            storage.write(path, "step", {"result": work()}, {})
        return storage.read(path, "step")[0]["result"]

    def weights(self, step: list, module: nn.Module, train: Callable[[], Any]) -> Any:
        """Leave `module` as `train` does, and return what that returns."""
        if not (path := self.path(step)).exists():
            log.info(_describe(step))
            result = train()
            storage.write(path, "step", {"result": result}, module.state_dict())
        facts, tensors = storage.read(path, "step")
        module.eval().load_state_dict(tensors)
        return facts["result"]

    def explainer(self, step: list, target: Target, fit: Callable[[], Explainer]) -> Any:
        if not (path := self.path(step)).exists():
            log.info(_describe(step))
            fit().save(path)
        return load(path, target)


def _describe(step: list) -> str:
    return ", ".join(str(part) for part in step if part not in ({}, None)) + "."
