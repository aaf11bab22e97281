"""Drawing a molecule with its bonds coloured."""

from collections.abc import Sequence

import numpy as np
from rdkit.Chem.Draw import rdMolDraw2D

from edgewise.chem.molecules import parse

TOP_COLOUR = (0.93, 0.33, 0.25)
OTHER_COLOUR = np.array([1.0, 0.80, 0.42])


def draw_molecule(smiles: str, scores: Sequence[float], top_bonds: Sequence[int]) -> str:
    """SVG with the top bonds in red. The others fade from amber to white, by their rank in this molecule."""
    ranks = np.searchsorted(np.sort(scores), scores) / max(len(scores) - 1, 1)
    colours = {bond: tuple(1 - rank**3 * (1 - OTHER_COLOUR)) for bond, rank in enumerate(ranks)}
    colours |= dict.fromkeys(top_bonds, TOP_COLOUR)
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
    return drawer.GetDrawingText()
