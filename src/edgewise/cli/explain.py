from pathlib import Path
from typing import Annotated

from typer import Option, echo

from edgewise.cli.options import Ids, RunFolder, Smiles, TablePath


def explain(
    folder: RunFolder,
    table: TablePath,
    out: Annotated[Path, Option(metavar="FILE", help="The file to write: .csv, .jsonl or .parquet.")],
    smiles: Smiles = None,
    ids: Ids = None,
) -> None:
    """Predict and explain new molecules with an earlier run's model."""
    from edgewise.chem.tables import read_table
    from edgewise.chem.workflow import explain_table

    written, refused = explain_table(folder, read_table(table), out, smiles, ids or ())
    echo(f"Wrote {written:,} rows to {out}; {refused:,} of them were refused.")
