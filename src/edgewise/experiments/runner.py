"""Running a named experiment, and writing what it found."""

import json
import os
import platform
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import torch

from edgewise.core.files import atomic_folder


def run_experiment(name: str, folder: Path, seeds: int | None) -> str:
    """Write table.md, figure.png and results.json into `folder`, and return the table."""
    experiment, started = import_module(f"edgewise.experiments.{name}"), time.monotonic()
    with atomic_folder(folder) as scratch:
        results = experiment.run(seeds or experiment.SEEDS)
        results |= {
            "experiment": name,
            "seconds": round(time.monotonic() - started),
            "machine": {
                "kind": platform.machine(),
                "cores": os.cpu_count(),
                "threads": torch.get_num_threads(),
            },
            "versions": {package: version(package) for package in ("edgewise", "torch", "torch-geometric")},
        }
        table: str = experiment.table(results)
        (scratch / "results.json").write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
        (scratch / "table.md").write_text(table + "\n", encoding="utf-8")
        experiment.figure(results).savefig(scratch / "figure.png", dpi=130)
    return table
