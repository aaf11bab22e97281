from typer import echo

from edgewise.cli.options import Epochs, OutFolder, Seed, Smiles, TablePath


def pretrain(
    table: TablePath, out: OutFolder, smiles: Smiles = None, epochs: Epochs = None, seed: Seed = 0
) -> None:
    """Train an encoder and its explainer without labels."""
    from edgewise.chem import pretraining
    from edgewise.chem.tables import read_table

    count = pretraining.pretrain(read_table(table), out, smiles, epochs, seed)
    echo(f"Pre-trained on {count:,} molecules. Use it with: edgewise run ... --pretrained {out}")
