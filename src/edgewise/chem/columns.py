"""Finding which columns of a table hold the molecules, and which identify them."""

import re
import warnings
from collections.abc import Collection, Sequence

from rdkit import Chem, rdBase

from edgewise.chem.molecules import MOST_ATOMS, MOST_CHARACTERS
from edgewise.chem.tables import Table
from edgewise.core.errors import EdgewiseWarning, InputError

_SAMPLE_SIZE = 100
_LIMITS = {"<", ">", "<=", ">=", "<<", ">>", "≤", "≥"}
# Best first. Names are matched as lower-case words with single spaces.
_SMILES_NAMES = ("smiles", r".*smiles.*", "smi|smile|mol|molecule|structure")
_ID_NAME = re.compile(
    r"(.* )?(id|cid|sid|identifier|name)|id .*|num|no|number|title|compound|molregno|inchi ?key"
    r"|(cas|compound|cmpd|cpd|mol|molecule|chembl|zinc|pubchem|drugbank|reg) ?(id|name|no|num|number|rn)|cas"
)


def find_smiles(table: Table, name: str | None = None) -> str:
    """The column of SMILES: the one asked for, else the best by name, else the only one by content."""
    if name is not None:
        column = table.find(name)
        if not any(_atom_counts(table.columns[column])):
            raise InputError(
                f"RDKit reads no SMILES in column {column!r} of {table.path}. Name another with --smiles."
            )
        return column
    for pattern in _SMILES_NAMES:
        named = [column for column in table.columns if re.fullmatch(pattern, _words(column))]
        if found := [column for column in named if any(_atom_counts(table.columns[column]))]:
            break
    else:
        found = [column for column, cells in table.columns.items() if _holds_molecules(cells)]
    if len(found) == 1:
        return found[0]
    problem = "several columns of SMILES" if found else "no column of SMILES that RDKit can read"
    choices = ", ".join(map(repr, found or table.columns))
    raise InputError(f"{table.path} has {problem}. Use --smiles to choose among: {choices}.")


def find_ids(table: Table, names: Sequence[str] = (), exclude: Collection[str] = ()) -> list[str]:
    """The columns asked for, else those outside `exclude` that are named like identifiers."""
    if names:
        return list(dict.fromkeys(map(table.find, names)))
    return [
        column for column in table.columns if column not in exclude and _ID_NAME.fullmatch(_words(column))
    ]


def find_labels(table: Table, names: Sequence[str], exclude: Collection[str]) -> list[str]:
    """The columns asked for. A name with * stands for all that match, except ids, SMILES and `exclude`."""
    found: list[str] = []
    exclude = [*exclude, *find_ids(table), *(own for own in table.columns if "smiles" in own.casefold())]
    for name in names:
        pattern = re.compile(".*".join(map(re.escape, name.strip().split("*"))), re.IGNORECASE)
        matches = [column for column in table.columns if column not in exclude and pattern.fullmatch(column)]
        wild = "*" in name and name.strip().casefold() not in map(str.casefold, table.columns)
        found += matches if wild and matches else [table.find(name)]
    return list(dict.fromkeys(found))


def warn_of_relations(table: Table) -> None:
    """ChEMBL and others mark censored values in a column of =, < and >."""
    for name, cells in table.columns.items():
        if any(cell.strip("'") in _LIMITS for cell in set(cells)):
            message = (
                f"Column {name!r} marks limits, and is not read. Put its signs in the labels, as in >10."
            )
            warnings.warn(message, EdgewiseWarning, stacklevel=2)


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=ID$|Id$|Name$)", " ", name)
    return re.sub(r"[\W_]+", " ", spaced).strip().casefold()


def _holds_molecules(cells: list[str]) -> bool:
    counts = _atom_counts(cells)
    # Codes such as N (for no) and CI (confirmed inactive) are valid SMILES too.
    return max(counts, default=0) > 2 and 2 * sum(map(bool, counts)) >= len(counts)


def _atom_counts(cells: list[str]) -> list[int]:
    """The sizes of a sample from all along the column, with 0 for what is not a molecule."""
    filled = [cell for cell in cells if 0 < len(cell) <= MOST_CHARACTERS]
    sample = filled[:: len(filled) // _SAMPLE_SIZE + 1]
    with rdBase.BlockLogs():  # checking the chemistry takes time that grows with the square of the size
        molecules = [Chem.MolFromSmiles(cell, sanitize=len(cell) <= MOST_ATOMS) for cell in sample]
    return [0 if molecule is None else molecule.GetNumAtoms() for molecule in molecules]
