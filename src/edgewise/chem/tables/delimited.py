"""Text whose cells are separated by commas, tabs, semicolons or bars."""

import csv
import errno
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path

import duckdb

from edgewise.chem.tables.text import (
    LONGEST_CELL,
    SAMPLE_ROWS,
    SMILES,
    Header,
    Records,
    excerpt,
    read_lines,
    skip_blanks,
)
from edgewise.core.errors import InputError, StorageError

_SEPARATORS = "\t;|,"  # Ties go to the earlier one: commas also occur in names and decimals.
_END = "edgewise: end of table"
_LONGEST_LINE = 2_000_000  # bytes, which is as much as DuckDB takes
_OVERLONG = re.compile(rf'(?<![^\t;|,"])([^\t;|,"]{{{2 * LONGEST_CELL}}})[^\t;|,"\n]+')
_QUOTE_CURE = 'Close or remove the quotation mark (").'


def read_delimited(path: Path) -> Records:
    # A huge cell is cut, though not to within the limit, so that only its own row is refused.
    lines = (
        _OVERLONG.sub(r"\1", line) if len(line) > LONGEST_CELL else line
        for line in skip_blanks(read_lines(path))
    )
    sample = list(islice(lines, SAMPLE_ROWS))
    layout = max((_layout(sample, separator) for separator in _SEPARATORS), key=lambda layout: layout.fit)
    names, start = layout.header.settle(path, ["".join(sample[a:b]) for a, b in pairwise(layout.starts)])
    yield names
    for record in _parse(path, chain(sample[layout.starts[start] :], lines), layout.separator, len(names)):
        if any(row := [(cell or "").strip() for cell in record]):
            yield row


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: Header
    starts: list[int]  # the line at which each row begins
    fit: tuple[bool, int, int]


def _layout(lines: list[str], separator: str) -> _Layout:
    """Find the header, supposing `separator`. DuckDB's sniffer drops rows and takes `#` for a comment."""
    reader, rows, starts = csv.reader(lines, delimiter=separator, skipinitialspace=True), [], [0]
    with suppress(csv.Error):  # A wrong separator can make one enormous cell.
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
    if not rows:
        return _Layout(separator, Header([""], 0, True, False), [0, 1], (False, -1, 0))
    header = Header.among(rows)
    agreeing = sum(len(row) == len(header.names) > 1 for row in rows)
    return _Layout(separator, header, starts, (header.named, agreeing, len(header.names)))


def _parse(path: Path, lines: Iterable[str], separator: str, width: int) -> Iterator[tuple]:
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        unpaired = _copy(path, lines, copy := Path(folder) / "table.csv")
        try:
            database.execute("SET enable_progress_bar = false")
            database.execute(
                """FROM read_csv(?, delim = ?, columns = ?, auto_detect = false, header = false, quote = '"',
                escape = '"', comment = '', all_varchar = true, null_padding = true, parallel = false)""",
                [str(copy), separator, {f"c{i}": "VARCHAR" for i in range(width)}],
            )
            for record in iter(database.fetchone, None):
                if record[0] == _END:
                    return
                _refuse_folded_rows(path, record, separator)
                yield record
        except duckdb.Error as error:
            raise InputError(_explain(path, str(error), separator, width)) from error
        except RuntimeError as error:
            raise (KeyboardInterrupt() if str(error) == "Query interrupted" else error) from None
    # DuckDB drops all that follows an unclosed quotation mark without a word, so the end is marked.
    raise InputError(f"In {path}, the row {excerpt(unpaired)} has an unclosed quotation. {_QUOTE_CURE}")


def _copy(path: Path, lines: Iterable[str], copy: Path) -> str:
    """The copy has one kind of line end, and a name that is no glob. Returns the last unpaired line."""
    unpaired = ""
    try:
        with copy.open("w", encoding="utf-8", newline="") as file:
            for line in lines:
                if len(line.encode()) > _LONGEST_LINE:
                    raise InputError(
                        f"In {path}, {excerpt(line)} is longer than {_LONGEST_LINE:,} bytes. Shorten it."
                    )
                file.write(line)
                unpaired = line if line.count('"') % 2 else unpaired
            file.write(f"\n{_END}\n")
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise StorageError(
                f"There is no room for {copy}. Free some, or set TMPDIR to another folder."
            ) from error
        raise
    return unpaired


def _refuse_folded_rows(path: Path, record: tuple, separator: str) -> None:
    """Two stray marks are valid CSV, and fold the rows between them into one cell."""
    for inner in (inner for cell in record if cell and "\n" in cell for inner in cell.split("\n")[1:]):
        if (separator in inner or len(record) == 1) and any(map(SMILES.fullmatch, inner.split(separator))):
            raise InputError(f"In {path}, the row {excerpt(inner)} is inside a quotation. {_QUOTE_CURE}")


def _explain(path: Path, error: str, separator: str, width: int) -> str:
    line = re.search(r"Original Line: \s*(.*)", error)
    where = f"In {path}, " + (f"the row {excerpt(line[1])}" if line else "a row")
    if "Expected Number of Columns" in error:
        return (
            f"{where} has more cells than the header's {width}. "
            f"Name every column, and put quotation marks around cells that contain {separator!r}."
        )
    return f"{where} has a stray quotation mark. {_QUOTE_CURE}"
