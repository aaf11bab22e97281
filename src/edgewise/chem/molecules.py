"""From SMILES to graphs. Bond i of the molecule is columns 2i and 2i + 1 of `edge_index`."""

from collections.abc import Sequence

import numpy as np
import torch
from rdkit import Chem, rdBase
from torch_geometric.data import Data

from edgewise.chem.features import OWN_FEATURES, Column, Features
from edgewise.core.errors import InputError
from edgewise.core.progress import tracked

MOST_CHARACTERS = 10_000
MOST_ATOMS = 1_000


def parse(smiles: str) -> Chem.Mol:
    """The molecule, or an `InputError` that gives the reason."""
    if not smiles:
        raise InputError("The SMILES is empty.")
    if len(smiles) > MOST_CHARACTERS:
        raise InputError(f"The SMILES is longer than {MOST_CHARACTERS:,} characters.")
    # RDKit would drop what follows a space or a stray character, and return the first part alone.
    structure, _, extension = smiles.partition(" |")
    if not (structure.isascii() and structure.isprintable()) or " " in structure or extension[-1:] not in "|":
        raise InputError("The SMILES has a space or a character that SMILES does not use.")
    with rdBase.BlockLogs():
        unchecked = Chem.MolFromSmiles(smiles, sanitize=False)
        if unchecked is None:
            raise InputError("Not valid SMILES. Check the brackets, ring numbers and element symbols.")
        if unchecked.GetNumHeavyAtoms() > MOST_ATOMS:
            raise InputError(f"The molecule has more than {MOST_ATOMS:,} heavy atoms.")
        molecule = Chem.MolFromSmiles(smiles)
        if molecule is None:
            problems = [problem.Message() for problem in Chem.DetectChemistryProblems(unchecked)]
            raise InputError(f"RDKit rejects the structure. {' '.join(problems[:1])}".strip())
    return molecule


def parse_all(smiles: list[str], features: Features = OWN_FEATURES) -> tuple[dict[int, Data], dict[int, str]]:
    """By position: the graphs of the SMILES that parse, and the reasons of the others."""
    graphs, errors = {}, {}
    for position, text in enumerate(tracked(smiles, "Reading molecules")):
        try:
            graphs[position] = to_graph(parse(text), features)
        except InputError as error:
            errors[position] = str(error)
    return graphs, errors


def to_graph(molecule: Chem.Mol, features: Features = OWN_FEATURES) -> Data:
    # Asking by number is several times faster than RDKit's iterators.
    atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
    bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
    ends = np.empty((2, 2 * len(bonds)), dtype=np.int64)
    ends[0, ::2] = ends[1, 1::2] = list(map(Chem.Bond.GetBeginAtomIdx, bonds))
    ends[1, ::2] = ends[0, 1::2] = list(map(Chem.Bond.GetEndAtomIdx, bonds))
    return Data(
        x=torch.from_numpy(_categories(atoms, features.atoms)),
        edge_index=torch.from_numpy(ends),
        edge_attr=torch.from_numpy(_categories(bonds, features.bonds).repeat(2, axis=0)),
    )


def _categories(parts: list, columns: Sequence[Column]) -> np.ndarray:
    table = np.empty((len(parts), len(columns)), dtype=np.int64)
    for place, column in enumerate(columns):
        table[:, place] = [column.codes.get(value, column.other) for value in map(column.read, parts)]
    return table
