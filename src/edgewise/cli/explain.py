from pathlib import Path
from typing import Annotated

from typer import Option, echo

from edgewise.cli.options import Ids, RunFolder, Smiles, TablePath, Workers, is_first_process


def explain(
    folder: RunFolder,
    table: TablePath,
    out: Annotated[Path, Option(metavar="FILE", help="The file to write: .csv, .jsonl or .parquet.")],
    smiles: Smiles = None,
    ids: Ids = None,
    workers: Workers = None,
) -> None:
    """Predict and explain new molecules with an earlier run's model. It resumes when given again."""
    from edgewise.chem.streaming import explain_table

    written, refused = explain_table(folder, table, out, smiles, ids or (), workers)
    if is_first_process():
        echo(f"Wrote {written:,} rows to {out}; {refused:,} of them were refused.")
