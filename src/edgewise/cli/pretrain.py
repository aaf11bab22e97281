from typing import Annotated

from typer import Option, echo

from edgewise.cli.options import Epochs, OutFolder, Seed, Smiles, TablePath, is_first_process


def pretrain(
    table: TablePath,
    out: OutFolder,
    smiles: Smiles = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    method: Annotated[
        str | None, Option(metavar="NAME", help="search (the default), edge-effects or egib.")
    ] = None,
) -> None:
    """Train an encoder and its explainer without labels."""
    from edgewise.chem import pretraining
    from edgewise.chem.tables import read_table

    count = pretraining.pretrain(read_table(table), out, smiles, epochs, seed, method)
    if is_first_process():
        echo(f"Pre-trained on {count:,} molecules. Use it with: edgewise run ... --pretrained {out}")
