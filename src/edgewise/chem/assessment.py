"""Scoring a run's predictors and explainers, on its held-out rows or on another table."""

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.chem.columns import find_smiles, warn_of_relations
from edgewise.chem.compounds import Compound, read_compounds
from edgewise.chem.exhibits import choose_exhibits, measure_exhibits
from edgewise.chem.fingerprints import as_matrix, fingerprint
from edgewise.chem.forest import forest_predictions
from edgewise.chem.fragments import summarise_fragments
from edgewise.chem.intake import without_refused
from edgewise.chem.labels import NothingToLearn, read_like
from edgewise.chem.molecules import parse
from edgewise.chem.predictor import Facts, Predictor
from edgewise.chem.results import Results
from edgewise.chem.rows import rows_of
from edgewise.chem.splits import PARTS, identity
from edgewise.chem.tables import Table
from edgewise.core.errors import EdgewiseWarning, InputError
from edgewise.core.progress import tracked
from edgewise.explainers.base import Explainer
from edgewise.metrics.evaluation import evaluate
from edgewise.metrics.predictions import lead, score_classifier, score_regressor

Metrics = dict[str, Any]


def assess_run(results: Results, protocol: str = "held-out") -> Metrics:
    """The predictors on the test rows; the explainers on those or, as in the paper, on the training rows."""
    model = results.model()
    pairs = list(zip(model.predictors, results.explainers(model), strict=True))
    table = results.rows(model.predictors[0].facts.rows_sha256)
    readers = cache(lambda text: Compound.of(parse(text))), cache(lambda text: fingerprint(parse(text)))
    tasks = [
        _assess_task(own, explainer, rows_of(table, own.facts), protocol, *readers)
        for own, explainer in tracked(pairs, "Scoring")
    ]
    usable = table.filter(pc.field("error") == "").select(["row", "smiles"]).to_pylist()
    for task, fragments in zip(tasks, summarise_fragments(model.predictors, usable), strict=True):
        task["fragments"] = fragments
    return _joined(tasks)


def _assess_task(
    predictor: Predictor,
    explainer: Explainer,
    rows: pa.Table,
    protocol: str,
    compound: Callable,
    bits: Callable,
) -> Metrics:
    facts, labelled = predictor.facts, rows.filter(pc.field("label").is_valid())
    parts = {name: labelled.filter(pc.field("split") == name) for name in PARTS}
    smiles = {name: own["smiles"].to_pylist() for name, own in parts.items()}
    labels = {
        name: np.array([facts.classes.index(y) if facts.classes else y for y in own["label"].to_pylist()])
        for name, own in parts.items()
    }
    ours, forest = _predict(predictor, list(map(compound, smiles["test"]))), None
    if smiles["test"]:
        training, test = (as_matrix(list(map(bits, smiles[name]))) for name in ("train", "test"))
        theirs = forest_predictions(training, labels["train"], test, len(facts.classes), facts.seed)
        forest = _score(facts, labels["test"], theirs)
        forest["our_lead"] = forest["interval"] and lead(labels["test"], ours, theirs)
    explained = "train" if protocol == "egib-paper" else "test"
    sizes = Counter({name: len(own) for name, own in parts.items()})
    refused = len(rows.filter(pc.field("error") != ""))
    return {
        "run": asdict(facts),
        "rows": {
            "total": len(rows),
            "refused": refused,
            **sizes,
            "unlabelled": len(rows) - refused - sizes.total(),
        },
        "one_class": [name for name in PARTS if facts.classes and len(set(labels[name])) < 2],
        "predictor": _score(facts, labels["test"], ours),
        "forest": forest,
        "explainer": _score_explainer(
            explainer, list(map(compound, smiles[explained])), labels[explained], protocol, facts.classes
        ),
        "evidence": measure_exhibits(
            predictor.target, choose_exhibits(parts["test"].to_pylist()), facts.seed
        ),
    }


def assess_table(
    results: Results,
    table: Table,
    smiles: str | None = None,
    label: str | None = None,
    protocol: str = "held-out",
) -> Metrics:
    """Both on the exactly labelled rows of another table, for each of the run's tasks that it has."""
    model, smiles = results.model(), find_smiles(table, smiles)
    pairs = list(zip(model.predictors, results.explainers(model), strict=True))
    columns = _label_columns(table, [own.facts for own in model.predictors], label)
    compounds, errors = read_compounds(table, smiles, columns.values())
    usable, known = without_refused(table, list(columns.values()), errors), _trained_on(results)
    seen = {row for row in compounds if identity(table.columns[smiles][row]) in known}
    tasks: list[Metrics] = []
    if any(not own.facts.classes for own in model.predictors):
        warn_of_relations(table)
    for place, column in columns.items():
        (predictor, explainer), facts = pairs[place], model.predictors[place].facts
        try:
            labels = read_like(usable, column, facts.task, facts.classes)
        except NothingToLearn:
            if not tasks and place == max(columns):
                raise
            continue
        rows = sorted({row for row in compounds if not np.isnan(labels.values[row])} - set(labels.censored))
        own, values = [compounds[row] for row in rows], labels.values[rows]
        counts = {"test": len(rows), "unlabelled": len(compounds) - len(rows), "seen": len(seen & set(rows))}
        tasks.append(
            {
                "run": asdict(facts),
                "table": table.path.name,
                "rows": {"total": len(table), "refused": len(errors), **counts},
                "predictor": _score(facts, values, _predict(predictor, own)),
                "explainer": _score_explainer(explainer, own, values, protocol, facts.classes),
            }
        )
    if (counts := max((own["rows"] for own in tasks), key=lambda own: own["seen"]))["seen"]:
        message = (
            f"The run's training used {counts['seen']:,} of these {counts['test']:,} molecules, "
            "so the scores flatter it. Remove them for a fair test."
        )
        warnings.warn(message, EdgewiseWarning, stacklevel=2)
    return _joined(tasks)


def _joined(tasks: list[Metrics]) -> Metrics:
    return {"tasks": tasks} if tasks[0]["run"]["several"] else tasks[0]


def _label_columns(table: Table, tasks: list[Facts], label: str | None) -> dict[int, str]:
    """By the task's place. Of several tasks, `label` picks one."""
    if not tasks[0].several:
        return {0: table.find(label or tasks[0].label_column)}
    wanted = {name.casefold() for name in ([table.find(label)] if label else table.columns)}
    places = [place for place, own in enumerate(tasks) if own.label_column.casefold() in wanted]
    if not places:
        names = ", ".join(repr(own.label_column) for own in tasks)
        raise InputError(f"The run has several tasks, so name the labels' column as one of: {names}.")
    return {place: table.find(tasks[place].label_column) for place in places}


def _trained_on(results: Results) -> set[str]:
    rows = results.rows(results.model().predictors[0].facts.rows_sha256).select(["smiles", "split"])
    return {identity(row["smiles"]) for row in rows.to_pylist() if row["split"] in ("train", "validation")}


def _predict(predictor: Predictor, compounds: list[Compound]) -> np.ndarray:
    predictions = predictor.target.predict([own.graph for own in compounds]).double().numpy()
    return np.stack([1 - predictions, predictions], 1) if predictor.facts.task == "binary" else predictions


def _score(facts: Facts, labels: np.ndarray, predictions: np.ndarray) -> Metrics:
    if facts.classes:
        return score_classifier(labels, predictions)
    return score_regressor(labels, predictions, facts.training_mean)


def _score_explainer(
    explainer: Explainer,
    compounds: list[Compound],
    labels: np.ndarray,
    protocol: str,
    classes: tuple[str, ...],
) -> Metrics | None:
    graphs = [own.graph for own in compounds]
    if not any(graph.num_edges for graph in graphs):
        return None
    true_classes = labels.tolist() if protocol == "egib-paper" else None
    if classes and true_classes and 1 not in true_classes:
        raise InputError(f"Protocol egib-paper scores class {classes[1]!r}, and no row has it. Use held-out.")
    evaluation = evaluate(
        explainer.target, graphs, explainer.explain(graphs), protocol=protocol, labels=true_classes
    )
    return {"method": explainer.name, **evaluation.to_dict()}
