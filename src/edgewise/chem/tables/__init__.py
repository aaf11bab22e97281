"""Reading a chemist's table, with every cell as text and no row lost."""

import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError

from edgewise.chem.tables.delimited import read_delimited
from edgewise.chem.tables.formats import read_parquet, read_sdf, read_smi, read_workbook
from edgewise.chem.tables.text import LONGEST_CELL, Records
from edgewise.core.errors import InputError

_READERS: dict[str, Callable[[Path], Records]] = {
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".smi", ".smiles"), read_smi),
    **dict.fromkeys((".sdf", ".sd", ".mol"), read_sdf),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
}
_OTHER_FORMATS = {".mol2", ".json", ".jsonl"}


@dataclass(frozen=True)
class Table:
    """Columns of stripped text, by name. An empty cell is ""."""

    path: Path
    columns: dict[str, list[str]]
    first: int = 0  # the place of its first row in the file
    unread: dict[tuple[str, int], str] = field(default_factory=dict)  # why a column's cell in a row is empty

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def find(self, name: str) -> str:
        """The column called `name`, or else the only one that differs from it in case or outer spaces."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if column.strip().casefold() == name.strip().casefold()]
        if len(matches) == 1:
            return matches[0]
        problem = "several columns like" if matches else "no column"
        choices = ", ".join(map(repr, matches or self.columns))
        raise InputError(f"{self.path} has {problem} {name!r}. Choose one of: {choices}.")

    def part(self, names: Collection[str], start: int, stop: int) -> "Table":
        unread = {
            (name, row - start): why
            for (name, row), why in self.unread.items()
            if name in names and start <= row < stop
        }
        columns = {name: self.columns[name][start:stop] for name in names}
        return Table(self.path, columns, self.first + start, unread)


def read_table(path: Path) -> Table:
    (table,) = stream_table(path, None)
    return table


def stream_table(path: Path, size: int | None) -> Iterator[Table]:
    """So many rows at a time. Only a workbook is ever whole in memory."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the table's file.")
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    if suffix in _OTHER_FORMATS:
        raise InputError(
            f"Cannot read {path}: {suffix} is not supported. Save it as CSV with a SMILES column."
        )
    try:
        yield from _tables(path, _READERS.get(suffix, read_delimited)(path), size)
    except (OSError, EOFError, zlib.error, pa.ArrowException, CalamineError) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Check that it is readable, complete, and what its suffix says."
        ) from error


def _tables(path: Path, records: Records, size: int | None) -> Iterator[Table]:
    given = list(map(str, next(records)))
    names, first = [name or f"column {place}" for place, name in enumerate(given, 1)], 0
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{path} has {count} columns called {name!r}. Give each its own name.")
    while rows := list(islice(records, size)):
        table = Table(path, {}, first)
        for name, named, cells in zip(names, given, zip(*rows, strict=True), strict=True):
            if named or size or any(cells):
                table.columns[name] = [_text(table, name, row, cell) for row, cell in enumerate(cells)]
        yield table
        first += len(rows)
    if not first:
        raise InputError(f"{path} has a header but no rows. Add one row for each molecule.")


def _text(table: Table, name: str, row: int, cell: str | InputError) -> str:
    if isinstance(cell, InputError):
        table.unread[name, row] = str(cell)
    elif len(cell) > LONGEST_CELL:
        table.unread[name, row] = f"The cell in column {name!r} is longer than {LONGEST_CELL:,} characters."
    else:
        return cell
    return ""
