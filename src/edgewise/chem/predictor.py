"""The molecular predictor: an encoder, a head, and what is known of the run that made them."""

from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import nn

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


class Predictor(nn.Module):
    def __init__(self, facts: Facts, encoder: CategoricalGINE) -> None:
        super().__init__()
        self.facts = facts
        self.encoder = encoder
        columns = len(facts.classes) if facts.task == "multiclass" else 1
        self.head = Head(encoder_shape(encoder)["width"], columns)
        self.to(device())
        self.target = Target(encoder, readout="mean", head=self.head, task=facts.task)

    def save(self, path: Path) -> None:
        facts = {"facts": asdict(self.facts), "shape": encoder_shape(self.encoder)}
        storage.write(path, "predictor", facts, self.state_dict())

    @classmethod
    def load(cls, path: Path) -> "Predictor":
        saved, weights = storage.read(path, "predictor")
        facts = Facts(**{**saved["facts"], "classes": tuple(saved["facts"]["classes"])})
        predictor = cls(facts, new_encoder(**saved["shape"]))
        predictor.load_state_dict(weights)
        return predictor.eval()


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def new_encoder(width: int = WIDTH, depth: int = DEPTH) -> CategoricalGINE:
    return CategoricalGINE(ATOM_SIZES, BOND_SIZES, width, depth).to(device())


def encoder_shape(encoder: CategoricalGINE) -> dict[str, int]:
    return {"width": encoder.nodes.table.size(1), "depth": len(encoder.convs)}
