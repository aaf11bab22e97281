"""The report of a run: what goes on the page."""

import base64
import gzip
import hashlib
import json
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.chem.depiction import depict, depict_fragment
from edgewise.chem.fingerprints import FAR
from edgewise.chem.fragments import find_fragments
from edgewise.chem.gallery import MOST_BONDS, measure_cards
from edgewise.chem.molecules import parse
from edgewise.chem.results import ROWS, Results, tasks_of
from edgewise.chem.rows import IS_FAR
from edgewise.chem.verdicts import judge
from edgewise.core.errors import StorageError
from edgewise.core.tasks import Task
from edgewise.report.curves import fidelity_curves
from edgewise.report.html import render, svg_of

MOST_MOLECULES, MOST_CARDS = 50_000, 200_000  # a molecule has a card for each task
MOST_REFUSED = 100
_SCRIPTS = ("drawing.js", "report.js")


def write_report(results: Results, path: Path, workers: int | None = None) -> None:
    tasks = tasks_of(results.metrics())
    facts = tasks[0]["run"]
    rows = results.rows(facts["rows_sha256"])
    if results.model().predictors[0].facts.rows_sha256 != facts["rows_sha256"]:
        raise StorageError(f"The model in {results.folder} is from another run. Restore it, or run again.")
    ids, usable = (
        rows.column_names[2 : rows.column_names.index("error")],
        rows.filter(pc.field("error") == ""),
    )
    cards = measure_cards(results, _shown(usable, tasks), ids, workers)
    data = {"molecules": cards, "tasks": [_for_the_script(task, rows) for task in tasks]}
    script = "\n".join(files(__package__).joinpath("templates", name).read_text("utf-8") for name in _SCRIPTS)
    render(
        "edgewise.chem",
        "report.html",
        path,
        facts=facts,
        total=len(rows),
        tasks=[_for_the_template(task) for task in tasks],
        shown=len(cards),
        usable=len(usable),
        far=pc.sum(usable[IS_FAR]).as_py() if IS_FAR in rows.column_names else None,
        far_below=FAR,
        most_bonds=MOST_BONDS,
        refused=rows.filter(pc.field("error") != "").slice(0, MOST_REFUSED).to_pylist(),
        ids=ids,
        rows_file=ROWS,
        # In this form the user's text never meets the HTML parser, and a large table takes little room.
        data=base64.b64encode(
            gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 6, mtime=0)
        ).decode(),
        script=script,
        script_sha256=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _shown(rows: pa.Table, tasks: list[dict[str, Any]]) -> pa.Table:
    """Of too many, the held-out rows, the fragments' examples and a sample of the rest."""
    fragments = [own for task in tasks for own in task.get("fragments", {}).get("fragments", [])]
    examples = np.isin(rows["row"], [row for own in fragments for row in own["examples"]])
    held_out = np.array(rows["split"].to_pylist()) == "test"
    order = np.lexsort([np.random.default_rng(0).random(len(rows)), ~held_out, ~examples])
    return rows.take(np.sort(order[: min(MOST_MOLECULES, MOST_CARDS // len(tasks))]))


def _for_the_template(task: dict[str, Any]) -> dict[str, Any]:
    """A run that an earlier release saved lacks some of these."""
    lacking = dict.fromkeys(("forest", "evidence", "fragments", "one_class"))
    curves = task["explainer"] and svg_of(fidelity_curves(task["explainer"], "bonds"))
    return (
        lacking | task | {"verdicts": judge(task), "curves": curves, "unit": Task(task["run"]["task"]).unit}
    )


def _for_the_script(task: dict[str, Any], rows: pa.Table) -> dict[str, Any]:
    def example(row: int, fragment: str) -> dict[str, Any]:
        molecule = parse(rows["smiles"][row].as_py())
        return {"row": row, "drawing": depict(molecule), "bonds": find_fragments(molecule)[fragment]}

    return {
        "kind": task["run"]["task"],
        "classes": task["run"]["classes"],
        "evidence": task.get("evidence", {}).get("rows", {}),
        "fragments": [
            {
                "drawing": depict_fragment(own["smiles"]),
                "effect": own["effect"],
                "examples": [example(row, own["smiles"]) for row in own["examples"]],
            }
            for own in task.get("fragments", {}).get("fragments", [])
        ],
    }
