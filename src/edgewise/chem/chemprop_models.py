"""Chemprop 2 models, which are not built on PyG. Explainers that delete edges work on them."""

from collections.abc import Iterable
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import torch
from rdkit import Chem, rdBase
from torch import Tensor, nn
from torch_geometric.data import Data

from edgewise.core.edges import match
from edgewise.core.errors import InputError, ModelError
from edgewise.core.target import Target


def chemprop_graphs(molecules: Iterable[str | Chem.Mol], featurizer: Any = None) -> list[Data]:
    """Graphs with Chemprop's features. Bond i is edges 2i and 2i + 1, so `scores[::2]` is in RDKit's order.

    Args:
        molecules: SMILES or RDKit molecules.
        featurizer: The one that the model was trained with, if that is not Chemprop's default.
    """
    featurizer = featurizer or _chemprop().featurizers.SimpleMoleculeMolGraphFeaturizer()
    graphs = []
    for number, given in enumerate([molecules] if isinstance(molecules, str | Chem.Mol) else molecules):
        with rdBase.BlockLogs():
            molecule = Chem.MolFromSmiles(given) if isinstance(given, str) else given
        if not isinstance(molecule, Chem.Mol) or not molecule.GetNumAtoms():
            raise InputError(f"Molecule {number}, {given!r}, is not one that RDKit reads. Leave it out.")
        made = featurizer(molecule)
        edge_index = torch.as_tensor(made.edge_index).long()
        graphs.append(Data(torch.as_tensor(made.V).float(), edge_index, torch.as_tensor(made.E).float()))
    return graphs


def chemprop_target(model: nn.Module, output: int = 0) -> Target:
    """The `Target` for one task of a `chemprop.models.MPNN`, on graphs from `chemprop_graphs`.

    If the model takes extra descriptors, give each graph `x_d` of shape [1, n], or `v_d` with a row per atom.
    """
    chemprop: Any = _chemprop()
    mpnn: Any = model
    if not isinstance(model, chemprop.models.MPNN) or isinstance(model, chemprop.models.MulticomponentMPNN):
        raise InputError(
            f"Expected a chemprop.models.MPNN of single molecules, not a {type(model).__name__}."
        )
    tasks = {
        chemprop.nn.RegressionFFN: "regression",
        chemprop.nn.MveFFN: "regression",
        chemprop.nn.EvidentialFFN: "regression",
        chemprop.nn.QuantileFFN: "regression",
        chemprop.nn.BinaryClassificationFFN: "binary",
        chemprop.nn.MulticlassClassificationFFN: "multiclass",
    }
    if (task := tasks.get(type(mpnn.predictor))) is None:
        known = ", ".join(kind.__name__ for kind in tasks)
        raise InputError(f"A {type(mpnn.predictor).__name__} cannot be explained. These can: {known}.")
    if output not in range(mpnn.n_tasks):
        raise InputError(
            f"output={output!r} is not one of the model's {mpnn.n_tasks} task(s), counted from 0."
        )
    encoder, head = _Atoms(mpnn.message_passing), _Head(mpnn, output, task)
    if mpnn.predictor.input_dim > mpnn.message_passing.output_dim:
        return Target(_WithDescriptors(encoder, mpnn.agg, head), task=task, embeddings="encoder")
    readout = "mean" if type(mpnn.agg) is chemprop.nn.MeanAggregation else mpnn.agg
    return Target(encoder, readout=readout, head=head, task=task)


class _Atoms(nn.Module):
    def __init__(self, message_passing: nn.Module) -> None:
        super().__init__()
        self.message_passing = message_passing

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor, v_d: Tensor | None = None) -> Tensor:
        reverse = match(edge_index.flip(0), edge_index)
        if (reverse < 0).any():
            raise ModelError("Chemprop needs both directions of every bond. Use the default protocol.")
        bonds = SimpleNamespace(V=x, E=edge_attr, edge_index=edge_index, rev_edge_index=reverse)
        return self.message_passing(bonds, v_d)


class _Head(nn.Module):
    """Logits for classes, and otherwise the mean in the labels' own units."""

    def __init__(self, mpnn: Any, output: int, task: str) -> None:
        super().__init__()
        self.norm, self.scale, self.predictor = mpnn.bn, mpnn.X_d_transform, mpnn.predictor
        self.output, self.task = output, task

    def forward(self, pooled: Tensor, descriptors: Tensor | None = None) -> Tensor:
        pooled = self.norm(pooled)
        pooled = pooled if descriptors is None else torch.cat([pooled, self.scale(descriptors)], dim=1)
        values = self.predictor.train_step(pooled)[:, self.output].reshape(len(pooled), -1)
        return values if self.task == "multiclass" else values[:, :1]


class _WithDescriptors(nn.Module):
    def __init__(self, encoder: _Atoms, pool: nn.Module, head: _Head) -> None:
        super().__init__()
        self.encoder, self.pool, self.head = encoder, pool, head

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor,
        batch: Tensor,
        x_d: Tensor,
        v_d: Tensor | None = None,
    ) -> Tensor:
        return self.head(self.pool(self.encoder(x, edge_index, edge_attr, v_d), batch), x_d)


def _chemprop() -> Any:
    try:
        return import_module("chemprop")
    except ModuleNotFoundError as error:
        raise InputError(
            "This needs Chemprop. Install it with `pip install 'edgewise[chemprop]'`."
        ) from error
