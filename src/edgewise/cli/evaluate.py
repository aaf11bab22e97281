from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from edgewise.cli.options import RunFolder, Smiles
from edgewise.core.checks import check_choice
from edgewise.core.errors import InputError
from edgewise.core.files import check_suffix, refuse_overwriting


def evaluate(
    folder: RunFolder,
    table: Annotated[
        Path | None,
        Argument(metavar="[TABLE]", help="New labelled molecules. By default, the held-out rows."),
    ] = None,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="TABLE's labels. By default, as in the run.")
    ] = None,
    smiles: Smiles = None,
    protocol: Annotated[str, Option(metavar="NAME", help="held-out or egib-paper.")] = "held-out",
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write the figures here, as JSON.")] = None,
) -> None:
    """Score a run's predictor and explainer.

    With DIR alone, this writes the run's metrics.json again.
    """
    from edgewise.chem.assessment import assess_run, assess_table
    from edgewise.chem.results import FILES, METRICS, Results, write_metrics
    from edgewise.chem.tables import read_table
    from edgewise.chem.verdicts import summarise
    from edgewise.metrics.fidelity import PROTOCOLS

    check_choice("--protocol", protocol, PROTOCOLS)
    own = table is None and protocol == "held-out"
    if out is not None:
        kept = [folder / name for name in FILES if not (own and name == METRICS)]
        refuse_overwriting([out], [*kept, table] if table else kept)
        check_suffix(out, ".json")
    if table is not None:
        metrics = assess_table(Results(folder), read_table(table), smiles, label, protocol)
    elif label or smiles:
        raise InputError("--label and --smiles name columns of a TABLE. Give one, or leave them out.")
    else:
        metrics = assess_run(Results(folder), protocol)
    if out is not None or own:
        write_metrics(out or folder / METRICS, metrics)
    echo(summarise(metrics))
