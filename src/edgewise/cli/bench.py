from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from edgewise.core.checks import check_choice
from edgewise.experiments import EXPERIMENTS, SCALE_NAMES


def bench(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Without it, the names are listed.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder to write. By default, results/NAME.")
    ] = None,
    seeds: Annotated[int | None, Option(min=1, metavar="N", help="Run seeds 0 to N-1.")] = None,
    scale: Annotated[
        str, Option(metavar="quick|cpu|paper", help="The size, where there is a choice.")
    ] = "cpu",
    work: Annotated[
        Path | None, Option(metavar="DIR", help="Keep trained models here, for other experiments to use.")
    ] = None,
    explainer: Annotated[
        list[str] | None, Option(metavar="MODULE:CLASS", help="Add your own explainer. It can be repeated.")
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="For srl and qa, a folder with your own splits.")
    ] = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="For srl and qa, a Hugging Face model to embed words with.")
    ] = None,
    show: Annotated[
        list[str] | None, Option(metavar="[FILE:]N", help="For srl and qa, a sentence or question to draw.")
    ] = None,
) -> None:
    """Run a benchmark, and write its table, figure and JSON. Those with scales resume when run again."""
    if name is None:
        echo("\n".join(f"{known}: {own.purpose}" for known, own in EXPERIMENTS.items()))
        return
    check_choice("NAME", name, EXPERIMENTS)
    check_choice("--scale", scale, SCALE_NAMES)
    from edgewise.experiments.runner import run_experiment

    folder = out or Path("results", name)
    echo(run_experiment(name, folder, seeds, scale, work, explainer or (), data, encoder, show or ()))
