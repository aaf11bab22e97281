"""The tables and pictures of the question answering experiment."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from edgewise.experiments.language.pages import summary
from edgewise.nlp.mention_graphs import RELATIONS
from edgewise.nlp.pictures import question_figure
from edgewise.report.html import render, svg_of
from edgewise.report.tables import text_table

POSTER = {
    "MATCH": "(8.1) 9.4 / 11.1 / 8.9",
    "DOC-BASED": "(13.2) 5.9 / 17.7 / 10.7",
    "COREF": "(4.2) 4.4 / 0 / 0",
    "COMPLEMENT": "(73.5) 31.9 / 0 / 0",
    "Total": "51.6 / 28.8 / 19.6",
}
NO_CONCLUSION = "This model does not clearly beat both controls, so draw no conclusion from its mask."


def table(results: dict[str, Any]) -> str:
    return "\n\n".join(
        [summary(results, "Accuracy"), *(part for row in results["rows"] for part in _of(row))]
    )


def figure(results: dict[str, Any]) -> Figure:
    return question_figure(results["shown"][0])


def page(results: dict[str, Any], path: Path) -> None:
    sections = [
        {
            "title": own["query"],
            "text": f"Trained on: {own['model']}. It chose “{own['chosen']}”, and the answer is "
            f"“{own['answer']}”. {'' if own['beats_controls'] else NO_CONCLUSION}",
            "svg": svg_of(question_figure(own)),
            "documents": own["documents"],
        }
        for own in results["shown"]
    ]
    introduction = (
        "A row is a mention, with its document's number. An arrow is a message that GraphMask keeps."
    )
    render("edgewise.nlp", "page.html", path, introduction=introduction, sections=sections)


def _of(row: dict[str, Any]) -> list[str]:
    counts, layers = row["by_type"], len(row["from_subject"])
    kept, sent = (
        np.array([counts[name][key] if name in counts else [0] * layers for name in RELATIONS])
        for key in ("kept", "sent")
    )
    shares, names = kept / max(kept.sum(), 1), zip(RELATIONS, sent.sum(1) / sent.sum(), strict=True)
    rows = [
        [f"{name} ({share:.1%})", *(f"{value:.1%}" if share else "" for value in own), POSTER[name]]
        for (name, share), own in zip(names, shares, strict=True)
    ]
    rows.append(["Total", *map("{:.1%}".format, shares.sum(0)), POSTER["Total"]])
    rows.append(["On paths from the subject", *map("{:.1%}".format, row["from_subject"]), ""])
    questions = row["questions"]
    notes = [
        f"{row['model']}: trained on {questions['trained on']:,} questions. Of the {questions['asked']:,} "
        f"scored, {questions['answerable']:,} have a graph that holds the answer.",
        "" if row["beats_controls"] else NO_CONCLUSION,
        ""
        if "COREF" in counts
        else "COREF is empty because the input has no coreference chains that name one entity.",
        "Cells are shares of all kept messages, and the last row of those kept in the layer.",
    ]
    parts = [" ".join(filter(None, notes))]
    parts.append(
        text_table(["Type (of all edges)", *(f"Layer {n}" for n in range(layers)), "Poster, in %"], rows)
    )
    if needed := row.get("needed"):
        parts.append(
            "Of the needed edges, {recall:.1%} are kept in some layer. They are {precision:.1%} of the edges "
            "kept, and {share:.1%} of all.".format(**needed)
        )
    return parts
