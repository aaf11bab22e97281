"""A table's molecules as the predictor sees them: the same graph, however the SMILES is spelled."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import torch
from rdkit import Chem
from torch_geometric.data import Data

from edgewise.chem.fingerprints import Fingerprint, fingerprint
from edgewise.chem.molecules import parse, to_graph
from edgewise.chem.tables import Table
from edgewise.core.errors import InputError
from edgewise.core.progress import tracked


@dataclass(frozen=True, slots=True)
class Compound:
    graph: Data
    bonds: np.ndarray  # RDKit's index of each of the graph's bonds, in the SMILES as given
    fingerprint: Fingerprint

    @classmethod
    def of(cls, molecule: Chem.Mol) -> "Compound":
        """Atoms and bonds go in canonical order. Otherwise the spelling would break ties between bonds."""
        graph = to_graph(molecule)
        ranks = np.array(
            Chem.CanonicalRankAtoms(
                molecule, includeChirality=False, includeIsotopes=False, includeAtomMaps=False
            )
        )
        ends = np.sort(ranks[graph.edge_index.numpy()[:, ::2]], axis=0)
        bonds = np.lexsort(ends[::-1])
        ends = ends[:, bonds]
        graph.x = torch.from_numpy(graph.x.numpy()[ranks.argsort()])
        graph.edge_attr = torch.from_numpy(graph.edge_attr.numpy()[2 * bonds.repeat(2)])
        graph.edge_index = torch.from_numpy(np.stack([ends, ends[::-1]], axis=2).reshape(2, -1))
        return cls(graph, bonds, fingerprint(molecule))


def read_compounds(
    table: Table, smiles: str, others: Collection[str] = ()
) -> tuple[dict[int, Compound], dict[int, str]]:
    """By row: the compounds, and why the rest are refused. `others` are the other columns that are used."""
    errors = {row: why for (name, row), why in table.unread.items() if name == smiles or name in others}
    compounds = {}
    for row, text in enumerate(tracked(table.columns[smiles], "Reading molecules")):
        try:
            if row not in errors:
                compounds[row] = Compound.of(parse(text))
        except InputError as error:
            errors[row] = str(error)
    return compounds, errors
