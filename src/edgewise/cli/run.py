import time
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from edgewise.cli.options import Epochs, Ids, Method, OutFolder, Seed, Smiles, TablePath, Workers


def run(
    table: TablePath,
    label: Annotated[
        list[str],
        Option(metavar="COLUMN", help="A column to predict. It may repeat, and hold * for any text."),
    ],
    out: OutFolder,
    smiles: Smiles = None,
    task: Annotated[
        str | None, Option(metavar="KIND", help="binary, multiclass or regression. Found if not given.")
    ] = None,
    positive: Annotated[str | None, Option(metavar="CLASS", help="A binary task's positive class.")] = None,
    ids: Ids = None,
    pretrained: Annotated[
        Path | None, Option(metavar="DIR", help="Use the frozen encoder that `edgewise pretrain` wrote.")
    ] = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    method: Method = None,
    split: Annotated[
        str | None, Option(metavar="COLUMN", help="Your own split: train, validation or test in each row.")
    ] = None,
    workers: Workers = None,
) -> None:
    """Train a predictor on a table, explain every row, and write a report."""
    from edgewise.chem.tables import read_table

    started, molecules = time.monotonic(), read_table(table)
    from edgewise.chem import workflow
    from edgewise.chem.intake import Request

    request = Request(label, smiles, task, positive, ids or (), split)
    options = workflow.Options(pretrained, epochs, seed, method, workers)
    announce(workflow.run(molecules, request, out, options), out, started)


def announce(metrics: dict, folder: Path, started: float) -> None:
    from edgewise.chem.results import REPORT
    from edgewise.chem.verdicts import summarise

    echo(summarise(metrics))
    echo(f"Finished in {time.monotonic() - started:.0f} s. Open {folder / REPORT}")
