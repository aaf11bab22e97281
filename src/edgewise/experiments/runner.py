"""Running a named experiment, and writing what it found."""

import json
import os
import platform
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

import torch

from edgewise.core.errors import InputError
from edgewise.core.files import atomic_folder
from edgewise.datasets.files import data_folder
from edgewise.experiments import EXPERIMENTS
from edgewise.experiments.journal import Journal
from edgewise.experiments.language.job import Job
from edgewise.experiments.study.lineup import NAMES
from edgewise.experiments.study.scales import SCALES, Study
from edgewise.explainers.base import Explainer

PACKAGES = ("edgewise", "torch", "torch-geometric", "rdkit")


def run_experiment(
    name: str,
    folder: Path,
    seeds: int | None,
    scale: str = "cpu",
    work: Path | None = None,
    explainers: Sequence[str] = (),
    data: Path | None = None,
    encoder: str | None = None,
    show: Sequence[str] = (),
) -> str:
    """Write table.md, figure.png and results.json into `folder`, and return the table.

    Finished steps are kept in `work`. By default that is inside `folder`, and is cleared at the end.
    """
    entry, started = EXPERIMENTS[name], time.monotonic()
    if not entry.of_language and (data or encoder or show):
        raise InputError("--data, --encoder and --show are for srl and qa. Leave them out here.")
    if not (entry.in_study or entry.of_language) and (scale != "cpu" or work):
        raise InputError(f"{name} has one size, and does not resume. Leave out --scale and --work.")
    if explainers and not entry.takes_guests:
        others = ", ".join(other for other, own in EXPERIMENTS.items() if own.takes_guests)
        raise InputError(f"{name} takes no --explainer. These do: {others}.")
    experiment = import_module(f"edgewise.experiments.{entry.module}")
    versions = {package: version(package) for package in PACKAGES}
    sizes = asdict(SCALES[scale]) if entry.in_study else scale
    journal = Journal(
        work or folder / "unfinished", {"scale": sizes, "data": bool(data_folder()), **versions}
    )
    guests = {guest.__name__: guest for guest in map(find_explainer, explainers)}
    with atomic_folder(folder) as scratch:
        if entry.in_study:
            results = experiment.run(Study(SCALES[scale], journal, seeds, guests), *entry.arguments)
            results |= {"scale": scale, "sizes": sizes}
        elif entry.of_language:
            results = experiment.run(Job(scale, journal, seeds, data, encoder, show))
            results |= {"scale": scale, "encoder": encoder}
            experiment.page(results, scratch / "page.html")
        else:
            results = experiment.run(seeds or experiment.SEEDS)
        results |= {
            "experiment": name,
            "seconds": round(time.monotonic() - started),
            "machine": {
                "kind": platform.machine(),
                "cores": os.cpu_count(),
                "threads": torch.get_num_threads(),
            },
            "versions": versions,
        }
        table: str = experiment.table(results)
        (scratch / "results.json").write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
        (scratch / "table.md").write_text(table + "\n", encoding="utf-8")
        experiment.figure(results).savefig(scratch / "figure.png", dpi=130)
    if work is None:
        for step in journal.folder.glob("*.step"):
            step.unlink()
        with suppress(OSError):  # it was never made, or holds something else
            journal.folder.rmdir()
    return table


def find_explainer(address: str) -> type[Explainer]:
    """`module:Class`, where the module may be a file in the current folder."""
    sys.path.append(str(Path.cwd()))
    try:
        found = resolve_name(address)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import {address}: {error}. For the file mine.py, write mine:ClassName."
        ) from error
    if not (isinstance(found, type) and issubclass(found, Explainer)):
        raise InputError(f"{address} is not a subclass of edgewise.Explainer. Write it as module:ClassName.")
    if found.__name__ in NAMES:
        raise InputError(f"The tables already have a row called {found.__name__}. Rename the class.")
    return found
