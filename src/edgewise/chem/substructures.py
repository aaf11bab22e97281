"""Substructure rules as ground truth."""

from collections.abc import Sequence
from functools import cache

import torch
from rdkit import Chem
from torch import Tensor


def match_rule(molecule: Chem.Mol, patterns: Sequence[str]) -> tuple[Tensor, int]:
    """The edges inside any match of the SMARTS patterns, and how often the rarest pattern occurs.

    A pattern of one atom has no bond inside it, and so stands for that atom's bonds.
    """
    found = [molecule.GetSubstructMatches(_compiled(pattern)) for pattern in patterns]
    groups = [set(atoms) for matches in found for atoms in matches]
    ends = [{bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()} for bond in molecule.GetBonds()]
    marked = [any(pair <= group or group <= pair for group in groups) for pair in ends]
    return torch.tensor(marked, dtype=torch.bool).repeat_interleave(2), min(map(len, found))


@cache
def _compiled(pattern: str) -> Chem.Mol:
    return Chem.MolFromSmarts(pattern)
