from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from edgewise.core.checks import check_choice
from edgewise.experiments import EXPERIMENTS


def bench(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Without it, the names are listed.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder to write. By default, results/NAME.")
    ] = None,
    seeds: Annotated[int | None, Option(min=1, metavar="N", help="Run seeds 0 to N-1.")] = None,
) -> None:
    """Run a benchmark, and write its table, figure and JSON."""
    if name is None:
        echo("\n".join(f"{known}: {purpose}" for known, purpose in EXPERIMENTS.items()))
        return
    check_choice("NAME", name, EXPERIMENTS)
    from edgewise.experiments.runner import run_experiment

    echo(run_experiment(name, out or Path("results", name), seeds))
