"""Scoring a run's predictor and explainer, on its held-out rows or on another table."""

import warnings
from collections import Counter
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from torch_geometric.data import Data

from edgewise.chem.columns import find_smiles
from edgewise.chem.exhibits import measure_exhibits
from edgewise.chem.labels import read_like
from edgewise.chem.molecules import parse_all
from edgewise.chem.page import shown_rows
from edgewise.chem.predictor import Predictor
from edgewise.chem.results import Results
from edgewise.chem.splits import PARTS, identity
from edgewise.chem.tables import Table
from edgewise.core.errors import EdgewiseWarning, InputError
from edgewise.explainers.base import Explainer
from edgewise.metrics.evaluation import evaluate
from edgewise.metrics.predictions import score_classifier, score_regressor


def assess_run(results: Results, protocol: str = "held-out") -> dict[str, Any]:
    """The predictor on the test rows; the explainer on those or, as in its paper, on the training rows."""
    predictor, explainer = results.models()
    table = results.rows(predictor.facts.rows_sha256)
    rows = table.select(["smiles", "label", "split", "error"]).to_pydict()
    classes = predictor.facts.classes

    def part(name: str) -> tuple[list[Data], np.ndarray]:
        chosen = [row for row, split in enumerate(rows["split"]) if split == name]
        labels = [classes.index(rows["label"][row]) if classes else rows["label"][row] for row in chosen]
        return list(parse_all([rows["smiles"][row] for row in chosen])[0].values()), np.array(labels)

    test, sizes = part("test"), Counter(rows["split"])
    return {
        "run": asdict(predictor.facts),
        "rows": {
            "total": len(rows["split"]),
            "refused": sum(map(bool, rows["error"])),
            **{name: sizes[name] for name in (*PARTS, "unlabelled")},
        },
        "predictor": _score_predictor(predictor, *test),
        "explainer": _score_explainer(
            explainer, *(part("train") if protocol == "egib-paper" else test), protocol, classes
        ),
        "evidence": measure_exhibits(predictor.target, shown_rows(table), predictor.facts.seed),
    }


def assess_table(
    results: Results,
    table: Table,
    smiles: str | None = None,
    label: str | None = None,
    protocol: str = "held-out",
) -> dict[str, Any]:
    """Both on the labelled rows of another table."""
    predictor, explainer = results.models()
    facts = predictor.facts
    texts = table.columns[find_smiles(table, smiles)]
    parsed, errors = parse_all(texts)
    column = table.find(label or facts.label_column)
    values = read_like(without_refused(table, column, errors), column, facts.task, facts.classes).values
    labelled = [row for row in parsed if not np.isnan(values[row])]
    graphs = [parsed[row] for row in labelled]
    known = _trained_on(results, facts.rows_sha256)
    if seen := sum(identity(texts[row]) in known for row in labelled):
        message = (
            f"The run's training used {seen:,} of these {len(labelled):,} molecules, "
            "so the scores flatter it. Remove them for a fair test."
        )
        warnings.warn(message, EdgewiseWarning, stacklevel=2)
    return {
        "run": asdict(facts),
        "table": table.path.name,
        "rows": {
            "total": len(table),
            "refused": len(errors),
            "test": len(labelled),
            "unlabelled": len(parsed) - len(labelled),
            "seen": seen,
        },
        "predictor": _score_predictor(predictor, graphs, values[labelled]),
        "explainer": _score_explainer(explainer, graphs, values[labelled], protocol, facts.classes),
    }


def without_refused(table: Table, column: str, errors: dict[int, str]) -> Table:
    """Empty the labels of rows with no molecule, so that a row of totals or units cannot change the task."""
    if len(errors) == len(table):
        raise InputError(f"No SMILES in {table.path} can be used. The first says: {errors[0]}")
    cells = ["" if row in errors else cell for row, cell in enumerate(table.columns[column])]
    return replace(table, columns={**table.columns, column: cells})


def _trained_on(results: Results, sha256: str) -> set[str]:
    rows = results.rows(sha256).select(["smiles", "split"]).to_pylist()
    return {identity(row["smiles"]) for row in rows if row["split"] in ("train", "validation")}


def _score_predictor(predictor: Predictor, graphs: list[Data], labels: np.ndarray) -> dict[str, Any]:
    predictions = predictor.target.predict(graphs).double().numpy()
    if predictor.facts.task == "regression":
        return score_regressor(labels, predictions, predictor.facts.training_mean)
    if predictor.facts.task == "binary":
        predictions = np.stack([1 - predictions, predictions], axis=1)
    return score_classifier(labels, predictions)


def _score_explainer(
    explainer: Explainer, graphs: list[Data], labels: np.ndarray, protocol: str, classes: tuple[str, ...]
) -> dict[str, Any] | None:
    if not any(graph.num_edges for graph in graphs):
        return None
    true_classes = labels.tolist() if protocol == "egib-paper" else None
    if classes and true_classes and 1 not in true_classes:
        raise InputError(f"Protocol egib-paper scores class {classes[1]!r}, and no row has it. Use held-out.")
    evaluation = evaluate(
        explainer.target, graphs, explainer.explain(graphs), protocol=protocol, labels=true_classes
    )
    return {"method": explainer.name, **evaluation.to_dict()}
