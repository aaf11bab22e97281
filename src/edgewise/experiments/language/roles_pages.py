"""The tables and pictures of the semantic role experiment."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from edgewise.experiments.language.pages import summary
from edgewise.nlp.pictures import sentence_figure
from edgewise.nlp.role_graphs import DIRECTIONS, LONG_PATH
from edgewise.report.html import render, svg_of
from edgewise.report.tables import text_table

COMMONEST = 15  # labels in the table. The JSON has all.


def table(results: dict[str, Any]) -> str:
    rows = results["rows"]
    models, counts = [row["model"] for row in rows], rows[0]["by_label"]
    labels = [key.removesuffix(f" {DIRECTIONS[0]}") for key in counts if key.endswith(DIRECTIONS[0])]
    labels.sort(key=lambda label: -counts[f"{label} {DIRECTIONS[0]}"]["sent"][0])
    by_label = [
        [label, *(_rates(row["by_label"][f"{label} {way}"]) for row in rows for way in DIRECTIONS)]
        for label in labels[:COMMONEST]
    ]
    by_label.append(["All", *(_rates(row["by_direction"][way]) for row in rows for way in DIRECTIONS)])
    kinds = list(rows[0]["by_predicate"])
    by_kind = [[kind, *(_rates(row["by_predicate"][kind]) for row in rows)] for kind in kinds]
    lengths = range(1, LONG_PATH + 1)
    by_path = [
        [f"{row['model']}, {kind}", *(_on_paths(row, kind, length) for length in lengths)]
        for row in rows
        for kind in kinds
    ]
    return "\n\n".join(
        [
            f"Labelled-argument F1 on {results['predicates'][2]:,} test predicates.",
            summary(results, "F1"),
            "The share of messages kept in each layer, by the arc's label and direction.",
            text_table(["Label", *(f"{model}, {way}" for model in models for way in DIRECTIONS)], by_label),
            "The same, by the kind of predicate.",
            text_table(["Predicate", *models], by_kind),
            "The share of arcs kept on the path from the predicate to a predicted argument, by its length.",
            text_table(["Model, predicate", *map(str, lengths[:-1]), f"{LONG_PATH} or more"], by_path),
        ]
    )


def figure(results: dict[str, Any]) -> Figure:
    return sentence_figure(results["shown"][0])


def page(results: dict[str, Any], path: Path) -> None:
    sections = [
        {
            "title": panels[0]["words"][panels[0]["predicate"]],
            "text": " ".join(panels[0]["words"]),
            "svg": svg_of(sentence_figure(panels)),
            "documents": [],
        }
        for panels in results["shown"]
    ]
    introduction = (
        "The predicate is highlighted, and each model's predicted roles stand under the words. "
        "An arrow is a message that GraphMask keeps. The tree's other arcs are left out."
    )
    render("edgewise.nlp", "page.html", path, introduction=introduction, sections=sections)


def _rates(counts: dict[str, list[int]]) -> str:
    return " / ".join(f"{kept / sent:.1%}" for kept, sent in zip(counts["kept"], counts["sent"], strict=True))


def _on_paths(row: dict[str, Any], kind: str, length: int) -> str:
    found = (own for own in row["by_path"] if (own["predicate"], own["length"]) == (kind, length))
    return next((f"{own['kept']:.0%}" for own in found), "")
