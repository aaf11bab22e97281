"""Where a molecule's atoms and bonds go on a page. The page draws them, since it may hold thousands."""

import json

from rdkit import Chem, rdBase
from rdkit.Chem.Draw import rdMolDraw2D

SCALE = 20  # so that a bond is 30 long
_KINDS = {Chem.BondType.SINGLE: "-", Chem.BondType.DOUBLE: "=", Chem.BondType.TRIPLE: "#"}
_WEDGES = {Chem.BondDir.BEGINWEDGE: "<", Chem.BondDir.BEGINDASH: ":"}


def depict(molecule: Chem.Mol) -> str:
    """JSON of the atoms and the bonds, in RDKit's order.

    An atom is [x, y] and, unless it is a plain carbon, its symbol, hydrogens and charge. A bond is its two
    atoms, its kind (- = #, < for a wedge, : for dashes, ~ for any other) and whether it is in a ring.
    """
    with rdBase.BlockLogs():
        drawn = rdMolDraw2D.PrepareMolForDrawing(molecule, addChiralHs=False, forceCoords=True)
    places = (drawn.GetConformer().GetPositions()[:, :2] * (SCALE, -SCALE)).round().astype(int).tolist()
    atoms = [place + _label(drawn.GetAtomWithIdx(number)) for number, place in enumerate(places)]
    bonds = [
        [
            bond.GetBeginAtomIdx(),
            bond.GetEndAtomIdx(),
            _WEDGES.get(bond.GetBondDir()) or _KINDS.get(bond.GetBondType(), "~"),
            int(bond.IsInRing()),
        ]
        for bond in map(drawn.GetBondWithIdx, range(drawn.GetNumBonds()))
    ]
    return json.dumps([atoms, bonds], separators=(",", ":"))


def depict_fragment(smiles: str) -> str:
    """What was cut from a sound molecule is drawn even if RDKit would not take it alone."""
    with rdBase.BlockLogs():
        Chem.SanitizeMol(fragment := Chem.MolFromSmiles(smiles, sanitize=False), catchErrors=True)
    return depict(fragment)


def _label(atom: Chem.Atom) -> list:
    symbol, charge, mass = atom.GetSymbol(), atom.GetFormalCharge(), atom.GetIsotope()
    straight = atom.GetDegree() == 2 and all(b.GetBondType() == Chem.BondType.DOUBLE for b in atom.GetBonds())
    if symbol == "C" and atom.GetDegree() and not (charge or mass or straight):
        return []
    return [f"{mass or ''}{symbol}", atom.GetTotalNumHs(), charge]
