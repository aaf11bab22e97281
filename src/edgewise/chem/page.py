"""The report of a run: what goes on the page."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.chem.pictures import draw_effects, draw_molecule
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
    evidence = metrics.get("evidence")  # a run saved by an earlier release has none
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
        evidence=evidence,
        cards=[_card(row, ids, facts["classes"], evidence) for row in shown_rows(rows)],
        refused=rows.filter(pc.field("error") != "").slice(0, MOST_REFUSED).to_pylist(),
        ids=ids,
        rows_file=ROWS,
    )


def shown_rows(rows: pa.Table) -> list[dict[str, Any]]:
    """Held-out molecules at even steps from the highest prediction to the lowest, so none is hand-picked."""
    test = rows.filter(pc.field("split") == "test").sort_by([("prediction", "descending")])
    return test.take(
        np.linspace(0, len(test) - 1, min(len(test), MOST_MOLECULES)).round().astype(int)
    ).to_pylist()


def _card(row: dict[str, Any], ids: list[str], classes: list[str], evidence: dict | None) -> dict[str, Any]:
    def number(value: float) -> str:
        return f"{value:.2f}" if classes else f"{value:.4g}"

    def prediction(suffix: str) -> str:
        value = row[f"prediction{suffix}"]
        if isinstance(value, str):
            return (
                f"{row['prediction']}: {row[f'probabilities{suffix}'][classes.index(row['prediction'])]:.2f}"
            )
        return number(value)

    measured = dict(evidence["rows"][str(row["row"])]) if evidence else {}
    effects = measured.pop("effects", None)
    return {
        "evidence": {name: number(value) for name, value in measured.items()},
        "effects": effects and draw_effects(row["smiles"], effects),
        "title": " · ".join(row[name] for name in ids if row[name]) or f"Row {row['row']}",
        "smiles": row["smiles"],
        "picture": draw_molecule(row["smiles"], row["scores"], row["top_bonds"]),
        "label": row["label"] if classes else f"{row['label']:.4g}",
        "prediction": prediction(""),
        "without_top": prediction("_without_top"),
    }
