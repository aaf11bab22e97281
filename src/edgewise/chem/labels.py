"""Turning a column of text into a task and the values to learn."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from edgewise.chem.tables import Table
from edgewise.core.errors import InputError

TASKS = ("binary", "multiclass", "regression")
MAX_INFERRED_CLASSES = 10
LARGEST = 1e15  # sums of squares must fit a 32-bit float

_MISSING = {"", "na", "nan", "n/a", "n.a", "#n/a", "<na>", "null", "\\n", "?"}
# These can be classes too: none, mild and severe; - and +.
_PERHAPS_MISSING = {
    "none",
    "missing",
    "-",
    "--",
    "–",
    "—",
    ".",
    "nd",
    "n.d",
    "nt",
    "n.t",
    "not tested",
    "not determined",
}
# Each pair is negative, then positive.
_PAIRS = [
    tuple(pair.split("/"))
    for pair in (
        *("0/1", "-1/1", "false/true", "f/t", "no/yes", "n/y", "inactive/active"),
        *("negative/positive", "neg/pos", "-/+"),
    )
]
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?")
_THOUSANDS = re.compile(r"[<>≤≥=\s]*[-+]?[1-9]\d{0,2},\d{3}")
_LIMIT = re.compile(r"([<>]=?|[≤≥])\s*")
_QUANTITY = re.compile(r"[<>≤≥~=\s]*[-+]?\.?\d")

_Key = float | str  # What a cell means: 1 and 1.0 are one key, as are Active and ACTIVE.


class NothingToLearn(InputError):
    """A column has fewer than two values, or only limits."""


@dataclass(frozen=True)
class Labels:
    """One float per row: a measurement, or an index into `classes`; NaN where it is missing.

    `classes` is (negative, positive) for a binary task and empty for regression. In the `censored` rows,
    such as >10, the value is the limit.
    """

    column: str
    task: str
    classes: tuple[str, ...]
    values: np.ndarray
    censored: tuple[int, ...] = ()


def read_labels(table: Table, name: str, task: str | None = None, positive: str | None = None) -> Labels:
    """Read the column `name`, inferring the task and the positive class unless they are given."""
    if task is not None and task not in TASKS:
        raise InputError(f"There is no task {task!r}. Set --task to one of: {', '.join(TASKS)}.")
    column = _Column(table, name, limits=task in (None, "regression") and positive is None)
    task = "regression" if column.censored else task
    certain = {key for key in column.keys.values() if key not in _PERHAPS_MISSING}
    if task == "regression" or not any(isinstance(key, str) for key in certain) or _known_pair(certain):
        column.drop(_PERHAPS_MISSING)
    names = column.names()
    if task in (None, "regression") and all(isinstance(key, str) and _LIMIT.match(key) for key in names):
        problem = (
            f"has only limits ({_listed(names)}). If they are classes, set --task to binary or multiclass."
        )
        column.refuse(problem, NothingToLearn)
    if len(names) == 1:
        column.refuse(
            f"has the one value {_listed(names)}. There is nothing to learn: choose another --label.",
            NothingToLearn,
        )
    task = task or _infer_task(column, names)
    if positive is not None and task != "binary":
        column.refuse(
            f"is a {task} task, with {len(names)} values. Leave out --positive: it needs two classes."
        )
    if task == "regression":
        return column.measurements()
    if task == "binary":
        order = _negative_then_positive(column, names, positive)
    else:
        column.refuse_fractions()
        order = list(names)
    return column.classify(task, {key: names[key] for key in order})


def read_like(table: Table, column: str, task: str, classes: tuple[str, ...]) -> Labels:
    """Read a new table's labels with the task and the classes of an earlier run."""
    cells = _Column(table, column, limits=task == "regression")
    known = {_key(name): name for name in classes}
    cells.drop(_PERHAPS_MISSING - set(known))
    return cells.measurements() if task == "regression" else cells.classify(task, known)


class _Column:
    """A column's cells, and the key of each distinct cell that is not missing, in order of appearance."""

    def __init__(self, table: Table, name: str, limits: bool) -> None:
        self.path, self.name = table.path, table.find(name)
        self.cells = table.columns[self.name]
        self.keys = {cell: _key(cell) for cell in dict.fromkeys(self.cells)}
        self.drop(_MISSING)
        self.censored: dict[str, _Key] = {}
        if limits and any(isinstance(key, float) for key in self.keys.values()):  # or else they are classes
            bare = {cell: _key(cell[sign.end() :]) for cell in self.keys if (sign := _LIMIT.match(cell))}
            self.censored = {cell: key for cell, key in bare.items() if isinstance(key, float)}
            self.keys |= self.censored
        numbers = [cell for cell, key in self.keys.items() if isinstance(key, float)]
        for cell in numbers:
            if self.keys[cell] in (math.inf, -math.inf):
                self.refuse_cell(cell, "is infinite. Replace it with a finite number, or empty the cell.")
            if abs(float(self.keys[cell])) > LARGEST:
                self.refuse_cell(cell, "is too large. Use other units or logarithms, or empty the cell.")
        commas = [cell for cell in numbers if "," in cell]
        # One cell such as 1,5 shows what the comma means in 1,234.
        if commas and (all(map(_THOUSANDS.fullmatch, commas)) or any("." in cell for cell in numbers)):
            self.refuse_cell(
                commas[0],
                "has a comma that may mark decimals or thousands. "
                "Write the column with decimal points and no thousands separators.",
            )

    def drop(self, missing: set[str]) -> None:
        self.keys = {cell: key for cell, key in self.keys.items() if key not in missing}
        if not self.keys:
            self.refuse(
                "has no labels: every cell is empty or missing. Fill it in, or choose another --label.",
                NothingToLearn,
            )

    def names(self) -> dict[_Key, str]:
        """Each distinct value, sorted, with its commonest spelling or its shortest form as a number."""
        names: dict[_Key, str] = {}
        for cell, _ in Counter(self.cells).most_common():
            if (key := self.keys.get(cell)) is not None:
                names.setdefault(key, cell if isinstance(key, str) else repr(key).removesuffix(".0"))
        return {key: names[key] for key in sorted(names, key=lambda key: (isinstance(key, str), key))}

    def measurements(self) -> Labels:
        self.refuse_text()
        values = [self.keys.get(cell, math.nan) for cell in self.cells]
        censored = tuple(row for row, cell in enumerate(self.cells) if cell in self.censored)
        return Labels(self.name, "regression", (), np.array(values, dtype=np.float64), censored)

    def classify(self, task: str, classes: dict[_Key, str]) -> Labels:
        index = {key: i for i, key in enumerate(classes)}
        for cell, key in self.keys.items():
            if key not in index:
                self.refuse_cell(
                    cell, f"is not a known class. Use one of {_listed(classes)}, or empty the cell."
                )
        values = [index[self.keys[cell]] if cell in self.keys else math.nan for cell in self.cells]
        return Labels(self.name, task, tuple(classes.values()), np.array(values, dtype=np.float64))

    def refuse_text(self, advice: str = "") -> None:
        for cell, key in self.keys.items():
            if isinstance(key, str):
                problem = "is a limit, not a measurement" if cell[0] in "<>≤≥" else "is not a plain number"
                self.refuse_cell(cell, f"{problem}. Replace it with a number, or empty the cell.{advice}")

    def refuse_fractions(self) -> None:
        for cell, key in self.keys.items():
            if isinstance(key, float) and not key.is_integer():
                self.refuse_cell(cell, "is not a class. Use whole numbers or words, or --task regression.")

    def refuse_cell(self, cell: str, problem: str) -> NoReturn:
        row = self.cells.index(cell) + 1
        raise InputError(f"In column {self.name!r} of {self.path}, {cell!r} in data row {row} {problem}")

    def refuse(self, problem: str, kind: type[InputError] = InputError) -> NoReturn:
        raise kind(f"Column {self.name!r} of {self.path} {problem}")


def _key(cell: str) -> _Key:
    text = cell.strip().casefold().replace("−", "-")
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", ".")) + 0.0  # Adding zero turns -0.0 into 0.0.
    return unicodedata.normalize("NFKC", text).removesuffix(".") or text


def _infer_task(column: _Column, names: dict[_Key, str]) -> str:
    if any(isinstance(key, float) or _QUANTITY.match(key) for key in names):
        column.refuse_text(" If the values are classes, set --task to binary or multiclass.")
    numbers, few = all(isinstance(key, float) for key in names), len(names) <= MAX_INFERRED_CLASSES
    whole = numbers and all(float(key).is_integer() for key in names)
    repeats = sum(cell in column.keys for cell in column.cells) > len(names)
    if len(names) == 2 and (repeats or whole or not numbers):
        return "binary"
    if numbers:
        return "multiclass" if few and whole and repeats else "regression"
    if not few:
        column.refuse(
            f"has {len(names)} different words ({_listed(names)}). "
            "Choose another --label or, if they are all classes, use --task multiclass."
        )
    return "multiclass"


def _negative_then_positive(column: _Column, names: dict[_Key, str], positive: str | None) -> list[_Key]:
    if len(names) != 2:
        column.refuse(f"has {len(names)} values ({_listed(names)}), but binary needs two. Change --task.")
    if positive is not None:
        if _key(positive) not in names:
            column.refuse(f"has no value {positive!r}. Set --positive to one of {_listed(names)}.")
        return sorted(names, key=lambda key: key == _key(positive))
    return _known_pair(set(names)) or column.refuse(
        f"has the classes {_listed(names)}. Say which is the positive one with --positive."
    )


def _known_pair(keys: set[_Key]) -> list[_Key] | None:
    pairs = ([_key(name) for name in pair] for pair in _PAIRS)
    return next((pair for pair in pairs if set(pair) == keys), None)


def _listed(names: dict[_Key, str]) -> str:
    shown = [repr(name) for name in list(names.values())[:MAX_INFERRED_CLASSES]]
    return ", ".join(shown + ["..."] * (len(names) > len(shown)))
