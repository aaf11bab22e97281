"""The report of a run: what goes on the page."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.chem.pictures import draw_molecule
from edgewise.chem.results import ROWS, Results
from edgewise.chem.rows import TOP_RATIO
from edgewise.chem.verdicts import judge
from edgewise.report.curves import fidelity_curves
from edgewise.report.html import render, svg_of

MOST_MOLECULES = 60
MOST_REFUSED = 100


def write_report(results: Results, path: Path) -> None:
    metrics = results.metrics()
    facts, explainer = metrics["run"], metrics["explainer"]
    rows = results.rows(facts["rows_sha256"])
    ids = rows.column_names[2 : rows.column_names.index("error")]
    render(
        "edgewise.chem",
        "report.html",
        path,
        facts=facts,
        counts=metrics["rows"],
        verdicts=judge(metrics),
        explainer=explainer,
        curves=explainer and svg_of(fidelity_curves(explainer, "bonds")),
        top_ratio=TOP_RATIO,
        cards=[_card(row, ids, facts["classes"]) for row in _shown(rows)],
        refused=rows.filter(pc.field("error") != "").slice(0, MOST_REFUSED).to_pylist(),
        ids=ids,
        rows_file=ROWS,
    )


def _shown(rows: pa.Table) -> list[dict[str, Any]]:
    """Held-out molecules at even steps from the highest prediction to the lowest, so none is hand-picked."""
    test = rows.filter(pc.field("split") == "test").sort_by([("prediction", "descending")])
    return test.take(
        np.linspace(0, len(test) - 1, min(len(test), MOST_MOLECULES)).round().astype(int)
    ).to_pylist()


def _card(row: dict[str, Any], ids: list[str], classes: list[str]) -> dict[str, Any]:
    def prediction(suffix: str) -> str:
        value = row[f"prediction{suffix}"]
        if isinstance(value, str):
            return (
                f"{row['prediction']}: {row[f'probabilities{suffix}'][classes.index(row['prediction'])]:.2f}"
            )
        return f"{value:.2f}" if classes else f"{value:.4g}"

    return {
        "title": " · ".join(row[name] for name in ids if row[name]) or f"Row {row['row']}",
        "smiles": row["smiles"],
        "picture": draw_molecule(row["smiles"], row["scores"], row["top_bonds"]),
        "label": row["label"] if classes else f"{row['label']:.4g}",
        "prediction": prediction(""),
        "without_top": prediction("_without_top"),
    }
