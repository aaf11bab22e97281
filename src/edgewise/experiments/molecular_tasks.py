"""Tasks on Hu et al.'s frozen GCN: their molecules, splits and heads."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch_geometric.data import Data

from edgewise.chem.features import HU_FEATURES
from edgewise.chem.molecules import parse, parse_all, to_graph
from edgewise.chem.splits import PARTS, identity, split_molecules
from edgewise.chem.substructures import match_rule
from edgewise.chem.tables import read_table
from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.datasets.molecules import ASSAYS, RULES, sample_zinc
from edgewise.datasets.weights import load_hu_weights
from edgewise.learning.loop import Schedule
from edgewise.models.hu import HuGCN
from edgewise.models.supervised import train_predictor

SCORED = 120
FEWEST_BONDS, MOST_BONDS = 2, 80
HIV_INACTIVES = 1_500
HEAD_WIDTH, HEAD_EPOCHS = 128, 100


@dataclass(frozen=True)
class Parts:
    """Every seed gets the same split, so that no molecule that guided a choice is ever tested on."""

    train: list[Data]
    validation: list[Data]
    test: list[Data]
    smiles: dict[str, list[str]]


def load_encoder() -> HuGCN:
    weights = load_hu_weights()
    encoder = HuGCN(
        weights["x_embedding1.weight"].size(1), sum(name.endswith("linear.bias") for name in weights)
    )
    encoder.load_state_dict(weights)
    return encoder.eval()


def load_assay(name: str, whole: bool = False) -> Parts:
    """Split by scaffold. Unless `whole`, HIV keeps every active and a sample of the inactives."""
    assay = ASSAYS[name]
    columns = read_table(assay.file.path()).columns
    rows = list(zip(columns[assay.smiles], map(int, columns[assay.label]), strict=True))
    if name == "HIV" and not whole:
        rows = [row for row in rows if row[1]] + _sample(
            [row for row in rows if not row[1]], HIV_INACTIVES, 0
        )
    parsed = parse_all([text for text, _ in rows], HU_FEATURES)[0]
    smiles, labels = zip(*(rows[row] for row in parsed), strict=True)
    for graph, label in zip(parsed.values(), labels, strict=True):
        graph.y = torch.tensor([label])
    return _parts(list(parsed.values()), list(smiles), split_molecules(smiles, np.array(labels), 0).parts)


def load_rule(name: str) -> Parts:
    """Split at random. `edge_truth` marks the rule's bonds, and `matches` counts its separate causes."""
    rule, graphs = RULES[name], []
    smiles = read_table(rule.file.path()).columns["smiles"]
    for molecule in map(parse, smiles):
        graphs.append(graph := to_graph(molecule, HU_FEATURES))
        graph.edge_truth, matches = match_rule(molecule, rule.patterns)
        graph.matches, graph.y = torch.tensor([matches]), torch.tensor([int(matches > 0)])
    order = np.random.default_rng(0).permutation(len(graphs))
    pieces = np.split(order, [len(order) * 6 // 10, len(order) * 7 // 10])
    return _parts(graphs, smiles, {part: piece.tolist() for part, piece in zip(PARTS, pieces, strict=True)})


def unlabelled_smiles(assays: Iterable[Parts], count: int, seed: int) -> list[str]:
    """The tasks' training molecules, less any that another task holds out, made up to `count` from ZINC."""
    tables = [parts.smiles for parts in assays]
    held_out = {identity(text) for table in tables for text in table["validation"] + table["test"]}
    own = [text for table in tables for text in table["train"] if identity(text) not in held_out]
    return own[:count] + sample_zinc(max(0, count - len(own)), seed)


def train_head(encoder: nn.Module, parts: Parts, seed: int) -> tuple[Target, float]:
    """The task, and its ROC-AUC on the test molecules."""
    width = Target(encoder, readout="mean").predict(parts.train[:2]).size(1)
    with seeded(seed):
        head = nn.Sequential(nn.Linear(width, HEAD_WIDTH), nn.ReLU(), nn.Linear(HEAD_WIDTH, 2))
    target, graphs = (
        Target(encoder, readout="mean", head=head, task="multiclass"),
        parts.train + parts.validation,
    )
    training, validation = torch.arange(len(graphs)).tensor_split([len(parts.train)])
    schedule = Schedule(HEAD_EPOCHS, batch_size=64, learning_rate=1e-3, seed=seed, patience=20)
    labels = torch.cat([graph.y for graph in graphs])
    train_predictor(target, graphs, labels, training, validation, schedule, freeze_encoder=True)
    truth = torch.cat([graph.y for graph in parts.test])
    return target, float(roc_auc_score(truth, target.predict(parts.test)[:, 1]))


def scored(graphs: list[Data], seed: int) -> list[Data]:
    return _sample([g for g in graphs if FEWEST_BONDS <= g.num_edges // 2 <= MOST_BONDS], SCORED, seed)


def _sample(items: list, most: int, seed: int) -> list:
    return random.Random(seed).sample(items, min(most, len(items)))


def _parts(graphs: list[Data], smiles: list[str], rows: dict[str, list[int]]) -> Parts:
    train, validation, test = ([graphs[row] for row in rows[part]] for part in PARTS)
    return Parts(train, validation, test, {part: [smiles[row] for row in rows[part]] for part in PARTS})
