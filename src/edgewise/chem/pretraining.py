"""Pre-training an encoder and its explainer on molecules without labels."""

import hashlib
import logging
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from rdkit import rdBase
from rdkit.Chem import Descriptors

from edgewise.chem.columns import find_smiles
from edgewise.chem.compounds import read_compounds
from edgewise.chem.methods import find_method, fit_on_encoder
from edgewise.chem.molecules import parse
from edgewise.chem.predictor import WIDTH, device, encoder_shape, new_encoder
from edgewise.chem.splits import FEWEST_MOLECULES
from edgewise.chem.tables import Table
from edgewise.core import storage
from edgewise.core.errors import InputError
from edgewise.core.files import atomic_folder
from edgewise.core.numbers import seeded
from edgewise.core.progress import tracked
from edgewise.core.target import Target
from edgewise.explainers.learned import LearnedExplainer
from edgewise.explainers.registry import load
from edgewise.learning import parallel
from edgewise.learning.loop import Schedule
from edgewise.models.gin import CategoricalGINE
from edgewise.models.heads import Head
from edgewise.models.supervised import train_predictor

ENCODER, EXPLAINER = "encoder.safetensors", "encoder-explainer.safetensors"
EPOCHS = 20

_PROPERTIES = ("MolLogP", "MolMR", "TPSA", "MolWt", "FractionCSP3", "NumHDonors", "NumHAcceptors")
_PROPERTIES_OF_SHAPE = ("NumRotatableBonds", "RingCount", "NumAromaticRings", "HeavyAtomCount")
_DESCRIPTORS = [
    compute
    for name, compute in Descriptors.descList
    if name.startswith("fr_") or name in _PROPERTIES + _PROPERTIES_OF_SHAPE
]

log = logging.getLogger(__name__)


def pretrain(
    table: Table,
    folder: Path,
    smiles: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    method: str | None = None,
) -> int:
    """Teach an encoder RDKit's descriptors, then fit an explainer on it. Counts the molecules."""
    method = find_method(method, learned=True)
    with parallel.together(), ExitStack() as stack:
        scratch = stack.enter_context(atomic_folder(folder)) if parallel.rank() == 0 else None
        column = find_smiles(table, smiles)
        parsed, errors = read_compounds(table, column)
        log.info(f"SMILES column: {column}. {len(parsed):,} molecules; {len(errors):,} rows refused.")
        if len(parsed) < FEWEST_MOLECULES:
            raise InputError(f"Pre-training needs at least {FEWEST_MOLECULES} valid molecules. Add more.")
        graphs = [own.graph for own in parsed.values()]
        values = _describe_all([table.columns[column][row] for row in parsed])
        with seeded(seed):
            encoder, head = new_encoder(), Head(WIDTH, values.size(1), dropout=0).to(device())
            order = torch.randperm(len(graphs))
        validation, training = order.tensor_split([max(1, len(graphs) // 20)])
        head.adapt(values[training])
        train_predictor(
            Target(encoder, readout="mean", head=head, task="regression"),
            graphs,
            values,
            training,
            validation,
            Schedule(epochs or EPOCHS, batch_size=64, learning_rate=2e-3, seed=seed),
            description="Pre-training the encoder",
        )
        explainer = fit_on_encoder(method, Target(encoder, readout="mean"), graphs, seed)
        if scratch is not None:
            storage.write(scratch / ENCODER, "encoder", encoder_shape(encoder), encoder.state_dict())
            explainer.save(scratch / EXPLAINER)
    return len(graphs)


def load_pretrained(folder: Path) -> tuple[CategoricalGINE, LearnedExplainer]:
    if not (folder / ENCODER).exists():
        raise InputError(f"{folder} has no {ENCODER}. Give the folder that `edgewise pretrain` wrote.")
    shape, weights = storage.read(folder / ENCODER, "encoder")
    encoder = new_encoder(**shape)
    encoder.load_state_dict(weights)
    explainer = load(folder / EXPLAINER, Target(encoder, readout="mean"))
    assert isinstance(explainer, LearnedExplainer)
    return encoder.eval(), explainer


def _describe_all(smiles: list[str]) -> torch.Tensor:
    """Under torchrun, each process computes a share."""
    if len(set(parallel.gather(hashlib.sha256(" ".join(smiles).encode()).digest()))) > 1:
        raise InputError("The processes were given different molecules. Give each the same table.")
    own = np.array_split(np.arange(len(smiles)), parallel.size())[parallel.rank()]
    with rdBase.BlockLogs():
        molecules = (parse(smiles[row]) for row in tracked(own, "Describing"))
        rows = [
            np.array([compute(molecule) for compute in _DESCRIPTORS], np.float32) for molecule in molecules
        ]
    values = torch.from_numpy(np.concatenate(parallel.gather(np.reshape(rows, (-1, len(_DESCRIPTORS))))))
    return values.float().nan_to_num(0, 0, 0).asinh()  # tames the long tails of counts and weights
