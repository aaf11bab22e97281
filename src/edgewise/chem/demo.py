"""The demo's data: a ChEMBL series with measured activities, which RDKit installs."""

from pathlib import Path

from rdkit import RDConfig

from edgewise.chem.tables import Table, read_table
from edgewise.core.errors import InputError

ASSAY = "CHEMBL2321810"
LABEL = "activity"


def demo_table() -> Table:
    folder = Path(RDConfig.RDContribDir) / "FreeWilson" / "data"
    if not folder.is_dir():
        raise InputError(
            f"This RDKit came without its example data ({folder}). Install it with `pip install rdkit`."
        )
    molecules, measured = read_table(folder / f"{ASSAY}.smi"), read_table(folder / f"{ASSAY}_act.csv")
    activities = dict(zip(measured.columns["Name"], measured.columns["Act"], strict=True))
    labels = [activities.get(name, "") for name in molecules.columns["name"]]
    return Table(molecules.path, {**molecules.columns, LABEL: labels})
