"""Arguments that several commands share."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

TABLE_HELP = "Molecules: CSV, TSV, .smi or SDF (gzipped or not), .xlsx or .parquet."

TablePath = Annotated[Path, Argument(metavar="TABLE", help=TABLE_HELP)]
RunFolder = Annotated[Path, Argument(metavar="DIR", help="A folder that `edgewise run` wrote.")]
OutFolder = Annotated[Path, Option(metavar="DIR", help="The folder to write.")]
Smiles = Annotated[str | None, Option(metavar="COLUMN", help="The SMILES column. Found if not given.")]
Ids = Annotated[
    list[str] | None,
    Option("--id", metavar="COLUMN", help="A column to copy to the output; may repeat. Found if not given."),
]
Epochs = Annotated[int | None, Option(min=1, metavar="N", help="The most epochs for the encoder and head.")]
Method = Annotated[
    str | None, Option(metavar="NAME", help="search (the default), edge-effects, egib or occlusion.")
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Seeds the split and all training.")]
Workers = Annotated[
    int | None, Option(min=1, metavar="N", help="Processes that explain. By default, one for each core.")
]


def is_first_process() -> bool:
    """Of those that torchrun starts, only the first speaks."""
    return "WORLD_SIZE" not in os.environ or os.environ.get("RANK", "0") == "0"
