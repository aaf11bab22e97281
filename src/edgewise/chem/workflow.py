"""The main job: from a table of molecules to a predictor, its explanations and a report."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch_geometric.data import Data

from edgewise.chem import results
from edgewise.chem.assessment import assess_run, without_refused
from edgewise.chem.columns import find_ids, find_smiles
from edgewise.chem.labels import Labels, read_labels
from edgewise.chem.methods import find_method, make_ready
from edgewise.chem.molecules import parse_all
from edgewise.chem.output import check_output, write_rows
from edgewise.chem.page import write_report
from edgewise.chem.predictor import Facts, Predictor, new_encoder
from edgewise.chem.pretraining import load_pretrained
from edgewise.chem.results import Results, file_sha256, write_metrics
from edgewise.chem.rows import Rows
from edgewise.chem.splits import split_molecules
from edgewise.chem.tables import Table
from edgewise.core.errors import InputError
from edgewise.core.files import atomic_folder, refuse_overwriting
from edgewise.core.numbers import seeded
from edgewise.learning.loop import Schedule
from edgewise.models.supervised import train_predictor

EPOCHS, PATIENCE = 100, 20
MOST_ROWS = 500_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """None means that the choice is made from the table."""

    smiles: str | None = None
    task: str | None = None
    positive: str | None = None
    ids: Sequence[str] = ()
    pretrained: Path | None = None
    epochs: int | None = None
    seed: int = 0
    method: str | None = None


def run(table: Table, label: str, folder: Path, options: Options) -> dict[str, Any]:
    """Write all of a run's files into `folder`, or none. Returns the metrics."""
    method = find_method(options.method)
    refuse_overwriting([folder / name for name in results.FILES], [table.path])
    if len(table) > MOST_ROWS:
        raise InputError(
            f"Training takes at most {MOST_ROWS:,} rows. Run on a sample, then `explain` the rest."
        )
    with atomic_folder(folder) as scratch:
        label, smiles = table.find(label), find_smiles(table, options.smiles)
        if label == smiles:
            raise InputError(f"Column {label!r} holds the SMILES. Give the measurements' column as --label.")
        ids = find_ids(table, options.ids, exclude=(smiles, label))
        encoder, pretrained = load_pretrained(options.pretrained) if options.pretrained else (None, None)
        graphs, errors = parse_all(table.columns[smiles])
        labels = read_labels(without_refused(table, label, errors), label, options.task, options.positive)
        log.info(
            f"SMILES column: {smiles}. Id columns: {', '.join(ids) or 'none'}. Task: {_describe(labels)}."
        )

        labelled = [row for row in graphs if not np.isnan(labels.values[row])]
        if not any(graphs[row].num_edges for row in labelled):
            raise InputError(f"Column {smiles!r} has no bonds to explain. Name another with --smiles.")
        texts, values = [table.columns[smiles][row] for row in labelled], labels.values[labelled]
        split = split_molecules(texts, values if labels.classes else None, options.seed)
        sizes = ", ".join(f"{len(positions):,} {name}" for name, positions in split.parts.items())
        log.info(
            f"{len(table):,} rows, {len(errors):,} refused, {len(graphs) - len(labelled):,} without a label. "
            f"{split.method.capitalize()} split: {sizes}."
        )

        facts = Facts(
            table=table.path.name,
            smiles_column=smiles,
            label_column=label,
            task=labels.task,
            classes=labels.classes,
            split=split.method,
            pretrained=encoder is not None,
            seed=options.seed,
            training_mean=float(values[split.parts["train"]].mean()),
        )
        with seeded(options.seed):
            predictor = Predictor(facts, encoder or new_encoder())
        molecules = [graphs[row] for row in labelled]
        _train(predictor, molecules, values, split.parts, options)
        training = [molecules[position] for position in split.parts["train"]]
        explainer = make_ready(method, predictor.target, training, options.seed, pretrained)

        part_of = dict.fromkeys(graphs, "unlabelled")
        part_of |= {labelled[position]: name for name, part in split.parts.items() for position in part}
        extra = {
            "label": _label_column(labels),
            "split": pa.array(map(part_of.get, range(len(table))), pa.string()),
        }
        rows = Rows(predictor, explainer, table, smiles, ids, extra)
        write_rows(scratch / results.ROWS, rows.schema, rows)
        predictor.facts = replace(facts, rows_sha256=file_sha256(scratch / results.ROWS))
        predictor.save(scratch / results.MODEL)
        explainer.save(scratch / results.EXPLAINER)
        metrics = assess_run(Results(scratch))
        write_metrics(scratch / results.METRICS, metrics)
        write_report(Results(scratch), scratch / results.REPORT)
    return metrics


def explain_table(
    folder: Path, table: Table, out: Path, smiles: str | None, ids: Sequence[str]
) -> tuple[int, int]:
    """Predict and explain new molecules. Returns how many rows were written, and how many of them refused."""
    check_output(out)
    refuse_overwriting([out], [table.path, folder / results.ROWS])
    predictor, explainer = Results(folder).models()
    smiles = find_smiles(table, smiles)
    ids = find_ids(table, ids, exclude=(smiles,))
    log.info(f"SMILES column: {smiles}. Id columns: {', '.join(ids) or 'none'}.")
    rows = Rows(predictor, explainer, table, smiles, ids)
    return write_rows(out, rows.schema, rows), rows.refused


def _train(
    predictor: Predictor,
    graphs: list[Data],
    values: np.ndarray,
    parts: dict[str, list[int]],
    options: Options,
) -> None:
    labels, training = torch.from_numpy(values), torch.tensor(parts["train"])
    if predictor.facts.task == "regression":
        predictor.head.adapt(labels[training, None])
    schedule = Schedule(
        options.epochs or EPOCHS, batch_size=32, learning_rate=1e-3, seed=options.seed, patience=PATIENCE
    )
    validation = torch.tensor(parts["validation"])
    train_predictor(
        predictor.target,
        graphs,
        labels,
        training,
        validation,
        schedule,
        freeze_encoder=predictor.facts.pretrained,
    )


def _describe(labels: Labels) -> str:
    if labels.task == "binary":
        return f"binary, with {labels.classes[1]!r} as the positive class of {labels.column}"
    if labels.task == "multiclass":
        return f"multiclass, with {len(labels.classes)} classes of {labels.column}"
    return f"regression on {labels.column}"


def _label_column(labels: Labels) -> pa.Array:
    if not labels.classes:
        return pa.array(labels.values, from_pandas=True)
    return pa.array([None if np.isnan(v) else labels.classes[int(v)] for v in labels.values], pa.string())
