"""Drawing a molecule with its bonds coloured."""

from collections.abc import Sequence

import numpy as np
from rdkit.Chem.Draw import rdMolDraw2D
from rdkit.Geometry import Point2D

from edgewise.chem.molecules import parse

TOP_COLOUR = (0.93, 0.33, 0.25)
OTHER_COLOUR = np.array([1.0, 0.80, 0.42])
RAISING, LOWERING = np.array([0.35, 0.75, 0.5]), np.array([0.7, 0.55, 0.88])


def draw_molecule(smiles: str, scores: Sequence[float], top_bonds: Sequence[int]) -> str:
    """SVG with the top bonds in red. The others fade from amber to white, by their rank in this molecule."""
    ranks = np.searchsorted(np.sort(scores), scores) / max(len(scores) - 1, 1)
    colours = {bond: tuple(1 - rank**3 * (1 - OTHER_COLOUR)) for bond, rank in enumerate(ranks)}
    colours |= dict.fromkeys(top_bonds, TOP_COLOUR)
    return _draw(smiles, colours)


def draw_effects(smiles: str, effects: Sequence[float]) -> str:
    """SVG with each bond's effect on it: green where the bond raises the output, and purple where not."""
    largest = max(map(abs, effects)) or 1
    colours = {
        bond: tuple(1 - abs(effect) / largest * (1 - (RAISING if effect > 0 else LOWERING)))
        for bond, effect in enumerate(effects)
    }
    # All get the decimals that show two digits of the largest, where that is short enough to read.
    decimals = 1 - int(np.floor(np.log10(largest)))
    form = f"+.{max(decimals, 0)}f" if -3 < decimals < 5 else "+.1e"
    return _draw(smiles, colours, [format(effect, form) for effect in effects])


def _draw(smiles: str, colours: dict[int, tuple], notes: Sequence[str] = ()) -> str:
    drawer = rdMolDraw2D.MolDraw2DSVG(340, 230)
    options = drawer.drawOptions()
    options.useBWAtomPalette()
    options.highlightBondWidthMultiplier = 16
    options.bondLineWidth = 1.3
    molecule = rdMolDraw2D.PrepareMolForDrawing(parse(smiles), addChiralHs=False)
    drawer.DrawMolecule(
        molecule, highlightAtoms=[], highlightBonds=list(colours), highlightBondColors=colours
    )
    drawer.FinishDrawing()
    # RDKit's own notes lie under the highlights, and it is hard to tell which bond they belong to.
    labels = [
        _label(note, *(drawer.GetDrawCoords(atom) for atom in (bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())))
        for note, bond in zip(notes, molecule.GetBonds(), strict=False)
    ]
    return drawer.GetDrawingText().replace("</svg>", "".join(labels) + "</svg>")


def _label(note: str, start: Point2D, end: Point2D) -> str:
    middle, size = (start + end) / 2, min(10.5, 1.35 * (end - start).Length() / max(len(note), 4))
    return (
        f"<text class='note' x='{middle.x:.1f}' y='{middle.y + 0.35 * size:.1f}' font-size='{size:.1f}' "
        f"font-family='sans-serif' text-anchor='middle' stroke='#fff' stroke-width='{size / 3:.1f}' "
        f"stroke-linejoin='round' paint-order='stroke'>{note}</text>"
    )
