"""Saving a training run between epochs, and taking it up again."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from torch import Tensor, nn
from torch.optim import Optimizer

from edgewise.core import storage
from edgewise.core.errors import StorageError

History = list[dict[str, float]]


@dataclass
class State:
    module: nn.Module
    optimizer: Optimizer
    history: History = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)


class Checkpoint:
    def __init__(self, path: Path, identity: Mapping[str, object]) -> None:
        self.path = path
        self.identity = {
            name: hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
            for name, value in identity.items()
        }

    def save(self, state: State) -> None:
        groups = {"weights": state.module.state_dict(), "best": state.best}
        groups |= {str(number): moments for number, moments in state.optimizer.state_dict()["state"].items()}
        tensors = {
            f"{group}/{name}": value for group, values in groups.items() for name, value in values.items()
        }
        storage.write(self.path, "checkpoint", {"identity": self.identity, "history": state.history}, tensors)

    def restore(self, state: State, epochs: int) -> None:
        if not self.path.exists():
            return
        facts, tensors = storage.read(self.path, "checkpoint")
        # Only what the file records is compared, so that adding a setting leaves old checkpoints usable.
        if not facts["identity"].items() <= self.identity.items():
            raise StorageError(
                f"{self.path} comes from a run with another model, other graphs or other settings. "
                "Delete it, or choose another path."
            )
        if len(facts["history"]) > epochs:
            raise StorageError(f"{self.path} is already past epoch {epochs}. Ask for more, or delete it.")
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            group, name = key.split("/", 1)
            groups.setdefault(group, {})[name] = value
        state.module.load_state_dict(groups.pop("weights"))
        state.best, state.history = groups.pop("best", {}), facts["history"]
        moments = {int(number): values for number, values in groups.items()}
        state.optimizer.load_state_dict({**state.optimizer.state_dict(), "state": moments})
