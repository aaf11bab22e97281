from pathlib import Path
from typing import Annotated

from typer import Option, echo

from edgewise.cli.options import RunFolder
from edgewise.core.files import check_suffix, refuse_overwriting


def report(
    folder: RunFolder,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The page to write. By default, the run's own.")
    ] = None,
) -> None:
    """Write a run's report again, from its saved results."""
    from edgewise.chem.page import write_report
    from edgewise.chem.results import FILES, REPORT, Results

    out = out or folder / REPORT
    refuse_overwriting([out], [folder / name for name in FILES if name != REPORT])
    check_suffix(out, ".html")
    write_report(Results(folder), out)
    echo(f"Open {out}")
