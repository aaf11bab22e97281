"""From SMILES to graphs. Bond i of the molecule is columns 2i and 2i + 1 of `edge_index`."""

import torch
from rdkit import Chem, rdBase
from torch_geometric.data import Data

from edgewise.core.errors import InputError
from edgewise.core.progress import tracked

MOST_CHARACTERS = 10_000
MOST_ATOMS = 1_000

# Saved models depend on these lists and their order. Anything not listed shares one last category.
_ELEMENTS = (6, 7, 8, 9, 15, 16, 17, 35, 53, 1, 5, 14, 34, 33, 3, 11, 19, 12, 20, 26, 29, 30, 78, 79, 80, 50)
_ATOM_FEATURES = (
    (Chem.Atom.GetAtomicNum, _ELEMENTS),
    (Chem.Atom.GetDegree, (0, 1, 2, 3, 4)),
    (Chem.Atom.GetFormalCharge, (0, 1, -1)),
    (Chem.Atom.GetTotalNumHs, (0, 1, 2, 3)),
    (
        Chem.Atom.GetHybridization,
        (Chem.HybridizationType.SP, Chem.HybridizationType.SP2, Chem.HybridizationType.SP3),
    ),
    (Chem.Atom.GetIsAromatic, (False,)),
    (Chem.Atom.IsInRing, (False,)),
)
_BOND_FEATURES = (
    (
        Chem.Bond.GetBondType,
        (Chem.BondType.SINGLE, Chem.BondType.DOUBLE, Chem.BondType.TRIPLE, Chem.BondType.AROMATIC),
    ),
    (Chem.Bond.GetIsConjugated, (False,)),
    (Chem.Bond.IsInRing, (False,)),
)
ATOM_SIZES = tuple(len(known) + 1 for _, known in _ATOM_FEATURES)
BOND_SIZES = tuple(len(known) + 1 for _, known in _BOND_FEATURES)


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


def parse_all(smiles: list[str]) -> tuple[dict[int, Data], dict[int, str]]:
    """By position: the graphs of the SMILES that parse, and the reasons of the others."""
    graphs, errors = {}, {}
    for position, text in enumerate(tracked(smiles, "Reading molecules")):
        try:
            graphs[position] = to_graph(parse(text))
        except InputError as error:
            errors[position] = str(error)
    return graphs, errors


def to_graph(molecule: Chem.Mol) -> Data:
    bonds = list(molecule.GetBonds())
    ends = torch.tensor([(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds], dtype=torch.long)
    ends = ends.reshape(-1, 2)
    return Data(
        x=_categories(list(molecule.GetAtoms()), _ATOM_FEATURES),
        edge_index=torch.stack([ends.flatten(), ends.flip(1).flatten()]),
        edge_attr=_categories(bonds, _BOND_FEATURES).repeat_interleave(2, dim=0),
    )


def _categories(parts: list, features: tuple) -> torch.Tensor:
    rows = [
        [known.index(value) if (value := read(part)) in known else len(known) for read, known in features]
        for part in parts
    ]
    return torch.tensor(rows, dtype=torch.long).reshape(len(parts), len(features))
