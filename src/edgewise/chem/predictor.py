"""The molecular predictor: an encoder, a head for each task, and what is known of the run that made them."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from edgewise.chem.features import ATOM_SIZES, BOND_SIZES
from edgewise.core import storage
from edgewise.core.target import Target
from edgewise.models.gin import CategoricalGINE
from edgewise.models.heads import Head

WIDTH, DEPTH = 128, 3


@dataclass(frozen=True)
class Facts:
    table: str
    smiles_column: str
    label_column: str
    task: str
    classes: tuple[str, ...]  # negative then positive for a binary task; empty for regression
    split: str
    pretrained: bool
    seed: int
    training_mean: float
    rows_sha256: str = ""  # of the run's explanations, once they are written
    counts: dict[str, int] = field(default_factory=dict)  # of odd rows
    left_out: list[str] = field(default_factory=list)  # the run's label columns that had nothing to learn
    several: bool = False  # the run was given other label columns too

    def column(self, name: str) -> str:
        """What this task's column of the output is called."""
        return f"{name}:{self.label_column}" if self.several else name


class Predictor:
    def __init__(self, facts: Facts, encoder: CategoricalGINE) -> None:
        self.facts = facts
        self.encoder = encoder
        columns = len(facts.classes) if facts.task == "multiclass" else 1
        self.head = Head(encoder_shape(encoder)["width"], columns).to(device())
        self.target = Target(encoder, readout="mean", head=self.head, task=facts.task)


@dataclass(frozen=True)
class Model:
    """A run's predictors, which share their encoder."""

    predictors: list[Predictor]
    known: Tensor | None  # the training molecules' packed fingerprints, which format 1 lacks

    def save(self, path: Path) -> None:
        first, *others = self.predictors
        facts = {
            "facts": asdict(first.facts),
            "others": [asdict(own.facts) for own in others],
            "shape": encoder_shape(first.encoder),
        }
        known = {} if self.known is None else {"known": self.known}
        storage.write(path, "predictor", facts, self._networks().state_dict() | known)

    @classmethod
    def load(cls, path: Path) -> "Model":
        saved, weights = storage.read(path, "predictor")
        encoder, every = new_encoder(**saved["shape"]), [saved["facts"], *saved.get("others", [])]
        predictors = [Predictor(Facts(**own | {"classes": tuple(own["classes"])}), encoder) for own in every]
        model = cls(predictors, weights.pop("known", None))
        model._networks().eval().load_state_dict(weights)
        return model

    def _networks(self) -> nn.ModuleDict:
        first, *others = self.predictors
        heads = nn.ModuleList(own.head for own in others)
        return nn.ModuleDict({"encoder": first.encoder, "head": first.head, "heads": heads})


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def new_encoder(width: int = WIDTH, depth: int = DEPTH) -> CategoricalGINE:
    return CategoricalGINE(ATOM_SIZES, BOND_SIZES, width, depth).to(device())


def encoder_shape(encoder: CategoricalGINE) -> dict[str, int]:
    return {"width": encoder.nodes.table.size(1), "depth": len(encoder.convs)}
