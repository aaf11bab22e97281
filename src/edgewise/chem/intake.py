"""From a table to what a run learns from: its molecules, tasks and split, with what was odd about them."""

import logging
import warnings
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgewise.chem.columns import find_ids, find_labels, find_smiles, warn_of_relations
from edgewise.chem.compounds import Compound, read_compounds
from edgewise.chem.labels import Labels, NothingToLearn, read_labels
from edgewise.chem.splits import Keys, find_keys, read_parts, split_as_given, split_by_keys
from edgewise.chem.tables import Table
from edgewise.core.errors import EdgewiseWarning, InputError

MOST_TASKS = 200

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What the user said of the table. None means that the choice is made from it."""

    labels: Sequence[str]
    smiles: str | None = None
    task: str | None = None
    positive: str | None = None
    ids: Sequence[str] = ()
    split: str | None = None


@dataclass(frozen=True)
class Intake:
    """Everything is by the table's rows."""

    smiles: str
    ids: list[str]
    columns: list[str]  # all that are read
    compounds: dict[int, Compound]
    tasks: list[Labels]
    left_out: list[str]  # label columns with nothing to learn
    method: str  # of the split
    parts: dict[str, list[int]]
    counts: list[dict[str, int]]  # of odd rows, for each task


def take_in(table: Table, request: Request, seed: int) -> Intake:
    smiles, given = find_smiles(table, request.smiles), request.split and table.find(request.split)
    others = [smiles, *find_ids(table, request.ids), *([given] if given else [])]
    columns = find_labels(table, request.labels, exclude=others)
    if smiles in columns:
        raise InputError(f"Column {smiles!r} holds the SMILES. Give the measurements' column as --label.")
    if len(columns) > MOST_TASKS:
        raise InputError(f"--label names {len(columns)} columns, and a run takes {MOST_TASKS}. Name fewer.")
    ids = find_ids(table, request.ids, exclude=(smiles, *columns))
    read = list(dict.fromkeys([*others, *ids, *columns]))
    compounds, errors = read_compounds(table, smiles, read)
    usable = without_refused(table, [*columns, *([given] if given else [])], errors)
    names = read_parts(usable, given) if given else None
    if names:
        usable = _emptied(usable, columns, {row for row, name in enumerate(names) if name is None})
    tasks = _read_tasks(usable, columns, request)
    log.info(f"SMILES column: {smiles}. Id columns: {', '.join(ids) or 'none'}. {_describe(tasks)}.")

    labelled = np.flatnonzero(np.any([~np.isnan(own.values) for own in tasks], axis=0)).tolist()
    if not any(compounds[row].graph.num_edges for row in labelled):
        raise InputError(f"Column {smiles!r} has no bonds to explain. Name another with --smiles.")
    keys = find_keys([table.columns[smiles][row] for row in labelled])
    classes = [own.values[labelled] for own in tasks if own.classes]
    if names:
        split = split_as_given([names[row] for row in labelled], keys, classes, seed)
    else:
        split = split_by_keys(keys, classes, seed)
    parts = {name: [labelled[place] for place in places] for name, places in split.parts.items()}
    sizes = ", ".join(f"{len(rows):,} {name}" for name, rows in parts.items())
    log.info(
        f"{len(table):,} rows, {len(errors):,} refused, {len(compounds) - len(labelled):,} without a label. "
        f"{split.method.capitalize()} split: {sizes}."
    )

    if not (tasks := [own for own in tasks if len(_values(own, parts["train"])) > 1]):
        raise InputError("The training rows all have one label. Mark others as train, or add more.")
    left_out = [name for name in columns if name not in {own.column for own in tasks}]
    counts = [
        _count(own, table.columns[smiles], dict(zip(labelled, keys, strict=True)), parts) for own in tasks
    ]
    _warn(table, tasks, left_out, counts)
    tasks = [_unscored_limits(own, parts["train"]) for own in tasks]
    if all(np.isnan(own.values[parts["validation"]]).all() for own in tasks):
        raise InputError("No validation row has an exact label. Add measurements, or give your own --split.")
    return Intake(smiles, ids, read, compounds, tasks, left_out, split.method, parts, counts)


def without_refused(table: Table, columns: Sequence[str], errors: dict[int, str]) -> Table:
    """Empty the labels of rows with no molecule, so that a row of totals or units cannot change the task."""
    if len(errors) == len(table):
        raise InputError(f"No SMILES in {table.path} can be used. The first says: {errors[0]}")
    return _emptied(table, columns, errors)


def _emptied(table: Table, columns: Sequence[str], rows: Container[int]) -> Table:
    emptied = {
        name: ["" if row in rows else cell for row, cell in enumerate(table.columns[name])]
        for name in columns
    }
    return replace(table, columns=table.columns | emptied)


def _read_tasks(table: Table, columns: list[str], request: Request) -> list[Labels]:
    tasks, refusals = [], []
    for column in columns:
        try:
            tasks.append(read_labels(table, column, request.task, request.positive))
        except NothingToLearn as refusal:
            refusals.append(refusal)
    if not tasks:
        raise refusals[0]
    return tasks


def _values(labels: Labels, rows: list[int]) -> np.ndarray:
    return np.unique((own := labels.values[rows])[~np.isnan(own)])


def _unscored_limits(labels: Labels, training: list[int]) -> Labels:
    """A limit still says which end of the scale a molecule is at, but no error can be taken from it."""
    values = labels.values.copy()
    values[list(set(labels.censored) - set(training))] = np.nan
    return replace(labels, values=values)


def _count(labels: Labels, smiles: list[str], keys: dict[int, Keys], parts: dict[str, list[int]]) -> dict:
    rows, copies = np.flatnonzero(~np.isnan(labels.values)).tolist(), defaultdict[str, Counter](Counter)
    for row in rows:
        copies[keys[row][0]][labels.values[row]] += 1
    seen = {keys[row][0] for row in parts["train"] + parts["validation"]}
    return {
        "censored": len(labels.censored),
        "salts": sum("." in smiles[row].partition(" ")[0] for row in rows),
        "duplicates": sum(own.total() for own in copies.values() if own.total() > 1),
        "disagreeing": sum(own.total() for own in copies.values() if len(own) > 1),
        "seen": sum(keys[row][0] in seen for row in set(parts["test"]) & set(rows)),
    }


def _warn(table: Table, tasks: list[Labels], left_out: list[str], counts: list[dict[str, int]]) -> None:
    messages = [
        f"Column {name!r} is left out: it has under two exact values to train on." for name in left_out
    ]
    if seen := max(own["seen"] for own in counts):
        messages.append(f"{seen:,} test rows have a molecule that training uses, which flatters the scores.")
    if any(not own.classes for own in tasks):
        warn_of_relations(table)
    for message in messages:
        warnings.warn(message, EdgewiseWarning, stacklevel=3)


def _describe(tasks: list[Labels]) -> str:
    def one(labels: Labels) -> str:
        if labels.task == "binary":
            return f"binary, with {labels.classes[1]!r} as the positive class of {labels.column}"
        if labels.task == "multiclass":
            return f"multiclass, with {len(labels.classes)} classes of {labels.column}"
        return f"regression on {labels.column}"

    return f"Task: {one(tasks[0])}" if len(tasks) == 1 else "Tasks:\n  " + "\n  ".join(map(one, tasks))
