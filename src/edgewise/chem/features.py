"""The categories that describe atoms and bonds to a model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from rdkit.Chem import Atom, Bond, BondDir, BondType, ChiralType, HybridizationType


class Column:
    """Numbers the known values in order. All others share `other`: by default, one last category."""

    def __init__(self, read: Callable[[Any], Any], known: Iterable[Any], other: int | None = None) -> None:
        self.read = read
        self.codes = {value: code for code, value in enumerate(known)}
        self.other = len(self.codes) if other is None else other


@dataclass(frozen=True)
class Features:
    atoms: tuple[Column, ...]
    bonds: tuple[Column, ...]


# Saved models depend on these lists and their order.
_ELEMENTS = (6, 7, 8, 9, 15, 16, 17, 35, 53, 1, 5, 14, 34, 33, 3, 11, 19, 12, 20, 26, 29, 30, 78, 79, 80, 50)
_BOND_TYPES = (BondType.SINGLE, BondType.DOUBLE, BondType.TRIPLE, BondType.AROMATIC)
OWN_FEATURES = Features(
    atoms=(
        Column(Atom.GetAtomicNum, _ELEMENTS),
        Column(Atom.GetDegree, (0, 1, 2, 3, 4)),
        Column(Atom.GetFormalCharge, (0, 1, -1)),
        Column(Atom.GetTotalNumHs, (0, 1, 2, 3)),
        Column(Atom.GetHybridization, (HybridizationType.SP, HybridizationType.SP2, HybridizationType.SP3)),
        Column(Atom.GetIsAromatic, (False,)),
        Column(Atom.IsInRing, (False,)),
    ),
    bonds=(
        Column(Bond.GetBondType, _BOND_TYPES),
        Column(Bond.GetIsConjugated, (False,)),
        Column(Bond.IsInRing, (False,)),
    ),
)
ATOM_SIZES = tuple(column.other + 1 for column in OWN_FEATURES.atoms)
BOND_SIZES = tuple(column.other + 1 for column in OWN_FEATURES.bonds)

# Hu et al.'s tables have no row for rare chiralities and bonds, so those count as unspecified and single.
_CHIRALITIES = (ChiralType.CHI_UNSPECIFIED, ChiralType.CHI_TETRAHEDRAL_CW, ChiralType.CHI_TETRAHEDRAL_CCW)
HU_FEATURES = Features(
    atoms=(Column(Atom.GetAtomicNum, range(1, 119)), Column(Atom.GetChiralTag, _CHIRALITIES, other=0)),
    bonds=(
        Column(Bond.GetBondType, _BOND_TYPES, other=0),
        Column(Bond.GetBondDir, (BondDir.NONE, BondDir.ENDUPRIGHT, BondDir.ENDDOWNRIGHT), other=0),
    ),
)
