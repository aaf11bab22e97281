"""The main job: from a table of molecules to a predictor, its explanations and a report."""

from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from edgewise.chem import results
from edgewise.chem.assessment import assess_run
from edgewise.chem.fingerprints import pack
from edgewise.chem.intake import Intake, Request, take_in
from edgewise.chem.labels import Labels
from edgewise.chem.methods import find_method, make_ready
from edgewise.chem.page import write_report
from edgewise.chem.predictor import Facts, Model, Predictor, new_encoder
from edgewise.chem.pretraining import load_pretrained
from edgewise.chem.results import Results, explainer_files, file_sha256, write_metrics
from edgewise.chem.rows import Rows, chunk_size
from edgewise.chem.tables import Table
from edgewise.chem.training import train_predictors
from edgewise.chem.workers import in_order
from edgewise.core.errors import InputError
from edgewise.core.files import atomic_folder, refuse_overwriting
from edgewise.core.numbers import seeded
from edgewise.core.progress import progress

MOST_ROWS = 500_000


@dataclass(frozen=True)
class Options:
    pretrained: Path | None = None
    epochs: int | None = None
    seed: int = 0
    method: str | None = None
    workers: int | None = None


def run(table: Table, request: Request, folder: Path, options: Options) -> dict[str, Any]:
    """Write all of a run's files into `folder`, or none. Returns the metrics."""
    method = find_method(options.method)
    refuse_overwriting([folder / name for name in results.FILES], [table.path])
    if len(table) > MOST_ROWS:
        raise InputError(
            f"Training takes at most {MOST_ROWS:,} rows. Run on a sample, then `explain` the rest."
        )
    with atomic_folder(folder) as scratch:
        encoder, pretrained = load_pretrained(options.pretrained) if options.pretrained else (None, None)
        intake = take_in(table, request, options.seed)
        with seeded(options.seed):
            encoder = encoder or new_encoder()
            predictors = [Predictor(facts, encoder) for facts in _facts(table, intake, options)]
        train_predictors(predictors, intake, options.epochs)

        training = [intake.compounds[row] for row in intake.parts["train"]]
        targets, graphs = [own.target for own in predictors], [own.graph for own in training]
        explainers = make_ready(method, targets, graphs, options.seed, pretrained)
        for explainer, name in zip(explainers, explainer_files(len(targets)), strict=True):
            explainer.save(scratch / name)
        model = Model(predictors, pack([own.fingerprint for own in training]))
        model.save(scratch / results.MODEL)

        _write_rows(scratch, table, intake, model, options.workers)
        checksum = file_sha256(scratch / results.ROWS)
        for predictor in predictors:
            predictor.facts = replace(predictor.facts, rows_sha256=checksum)
        model.save(scratch / results.MODEL)
        metrics = assess_run(Results(scratch))
        write_metrics(scratch / results.METRICS, metrics)
        write_report(Results(scratch), scratch / results.REPORT, options.workers)
    return metrics


def _facts(table: Table, intake: Intake, options: Options) -> list[Facts]:
    return [
        Facts(
            table=table.path.name,
            smiles_column=intake.smiles,
            label_column=labels.column,
            task=labels.task,
            classes=labels.classes,
            split=intake.method,
            pretrained=options.pretrained is not None,
            seed=options.seed,
            training_mean=float(np.nanmean(labels.values[intake.parts["train"]])),
            counts=counts,
            left_out=intake.left_out,
            several=len(intake.tasks) + len(intake.left_out) > 1,
        )
        for labels, counts in zip(intake.tasks, intake.counts, strict=True)
    ]


def _write_rows(folder: Path, table: Table, intake: Intake, model: Model, workers: int | None) -> None:
    """What `explain` would write, with the labels and the split."""
    size, found = chunk_size(len(intake.tasks)), []
    starts = range(0, len(table), size)
    parts = (table.part(intake.columns, start, start + size) for start in starts)
    prepare = partial(Rows, folder, intake.smiles, intake.ids, intake.columns)
    with (
        progress("Explaining", len(table)) as bar,
        closing(in_order(prepare, parts, len(starts), workers)) as each,
    ):
        for part in each:
            found.append(part)
            bar.update(len(part))
    rows = pa.concat_tables(found)
    for predictor, labels in zip(model.predictors, intake.tasks, strict=True):
        rows = rows.append_column(predictor.facts.column("label"), _label_column(labels))
    part_of = dict.fromkeys(intake.compounds, "unlabelled")
    part_of |= {row: name for name, own in intake.parts.items() for row in own}
    rows = rows.append_column("split", pa.array(map(part_of.get, range(len(table))), pa.string()))
    with (folder / results.ROWS).open("wb") as file:
        pq.write_table(rows, file)


def _label_column(labels: Labels) -> pa.Array:
    if not labels.classes:
        return pa.array(labels.values, from_pandas=True)
    return pa.array([None if np.isnan(v) else labels.classes[int(v)] for v in labels.values], pa.string())
