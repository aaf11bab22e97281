"""Reading a chemist's table, with every cell as text and no row lost."""

import csv
import gzip
import re
import tempfile
import warnings
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from edgewise.core.errors import EdgewiseWarning, InputError

_SEPARATORS = "\t;|,"  # Ties go to the earlier one: commas also occur in names and decimals.
_OTHER_FORMATS = {
    ".xlsx",
    ".xlsm",
    ".xlsb",
    ".xls",
    ".ods",
    ".sdf",
    ".sd",
    ".mol",
    ".mol2",
    ".json",
    ".jsonl",
}
_SAMPLE_LINES = 200
_END = "edgewise: end of table"

_BLANK = re.compile(r'[\s,;|"]*')
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_SMILES_NAME = re.compile(r"#?([a-z]+[ _.-]?)?smiles|smile|smi", re.IGNORECASE)
# Spelling only, so that a first molecule which RDKit rejects is still not taken for a header.
_ATOM = r"\[\d*[A-Za-z*][^][\s]*\]|Br|Cl|[BCNOPSFIbcnops*]"
_SMILES = re.compile(rf"({_ATOM})({_ATOM}|[-=#$:/\\.()%\d])*( \|.*)?")
_SMI_LINE = re.compile(r"([^\s,]*(?: \|[^|]*\|)?)[\s,]*(.*)")  # |...| is a CXSMILES extension.

_Columns = list[tuple[str, list[str]]]


@dataclass(frozen=True)
class Table:
    """Columns of stripped text, by name. An empty cell is ""."""

    path: Path
    columns: dict[str, list[str]]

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


def read_table(path: Path) -> Table:
    """Read delimited text or `.smi`, either of them gzipped, or Parquet."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the table's file.")
    if suffix in _OTHER_FORMATS:
        raise InputError(
            f"Cannot read {path}: {suffix} is not supported. Save it as CSV with a SMILES column."
        )
    try:
        if suffix in (".parquet", ".pq"):
            columns = _read_parquet(path)
        else:
            read = _read_smi if suffix in (".smi", ".smiles") else _read_delimited
            columns = read(path, _read_lines(path))
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the name and the folder.") from error
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Check that it is readable, complete, and what its suffix says."
        ) from error
    named = [
        (name or f"column {i}", cells) for i, (name, cells) in enumerate(columns, 1) if name or any(cells)
    ]
    for name, count in Counter(name for name, _ in named).items():
        if count > 1:
            raise InputError(f"{path} has {count} columns called {name!r}. Give each its own name.")
    table = Table(path, dict(named))
    if not len(table):
        raise InputError(f"{path} has a header but no rows. Add one row for each molecule.")
    return table


def _read_parquet(path: Path) -> _Columns:
    with pq.ParquetFile(path) as file:
        data = file.read()
    columns = []
    for name, column in zip(data.column_names, data.columns, strict=True):
        with suppress(pa.ArrowException):  # Lists and blobs have no cast; str() shows them.
            column = column.cast(pa.large_string())
        columns.append(
            (name.strip(), ["" if cell is None else str(cell).strip() for cell in column.to_pylist()])
        )
    return columns


def _read_lines(path: Path) -> list[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    not_text = f"{path} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in Excel)."
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            lines = list(file)
    except UnicodeDecodeError as error:
        raise InputError(not_text) from error
    if any("\0" in line for line in lines):
        raise InputError(not_text)
    if all(map(_BLANK.fullmatch, lines)):
        raise InputError(f"{path} is empty. Add a header and one row for each molecule.")
    return lines


def _read_smi(path: Path, lines: list[str]) -> _Columns:
    rows = [match.groups() for line in lines if (match := _SMI_LINE.match(line.strip())) and match[0]]
    for index, (first, _) in enumerate(rows):
        if _SMILES.fullmatch(first):
            break
        if _SMILES_NAME.fullmatch(first):
            _warn_of_title(path, [" ".join(row) for row in rows[:index]])
            rows = rows[index + 1 :]
            break
    return [("smiles", [row[0] for row in rows]), ("name", [row[1] for row in rows])]


def _read_delimited(path: Path, lines: list[str]) -> _Columns:
    top = next(i for i, line in enumerate(lines) if not _BLANK.fullmatch(line))
    layouts = [_layout(lines, top, separator) for separator in _SEPARATORS]
    layout = max(layouts, key=lambda layout: layout.fit)
    names, end = layout.names, layout.end
    if layout.headerless and len(names) == 1:
        names, end = ["smiles"], layout.start
    elif layout.headerless:
        raise InputError(
            f"{path} has no header: {_excerpt(lines[layout.start])} looks like data. "
            "Add a first line that names the columns, and call one of them 'smiles'."
        )
    _warn_of_title(path, lines[: layout.start])
    rows = _parse(path, lines[end:], layout.separator, len(names))
    return [(name, [row[i] for row in rows]) for i, name in enumerate(names)]


@dataclass(frozen=True)
class _Layout:
    separator: str
    names: list[str]
    start: int  # The header is lines[start:end].
    end: int
    headerless: bool
    fit: tuple[bool, int, int]


def _layout(lines: list[str], top: int, separator: str) -> _Layout:
    """Find the header, supposing `separator`. DuckDB's sniffer drops rows and takes `#` for a comment."""
    reader = csv.reader(lines[top : top + _SAMPLE_LINES], delimiter=separator, skipinitialspace=True)
    rows, ends = [], [top]
    with suppress(csv.Error):  # A wrong separator can make one enormous cell.
        for row in reader:
            rows.append([" ".join(cell.split()) for cell in row])
            ends.append(top + reader.line_num)
    if not rows:
        return _Layout(separator, [""], top, top + 1, True, (False, -1, 0))
    seen = Counter(i for row in rows for i, cell in enumerate(row) if _SMILES.fullmatch(cell))
    # A lone match may be a name, such as IC50.
    places = [i for i, count in seen.items() if count >= min(2, sum(map(any, rows)))]
    molecular = [any(_SMILES.fullmatch(row[i]) for i in places if i < len(row)) for row in rows]
    named = [any(map(_SMILES_NAME.fullmatch, row)) for row in rows]
    words = [sum(bool(cell) and not _NUMBER.fullmatch(cell) for cell in row) for row in rows]
    first = next((i for i in range(len(rows)) if molecular[i] and not named[i]), len(rows))
    at = max(range(max(first, 1)), key=lambda i: (named[i], words[i]))
    names = rows[at]
    alone = len(names) == 1 and bool(_SMILES.fullmatch(names[0].partition(" ")[0]))
    headerless = not named[at] and (molecular[at] or alone or any(map(_NUMBER.fullmatch, names)))
    agreeing = sum(len(row) == len(names) > 1 for row in rows)
    return _Layout(separator, names, ends[at], ends[at + 1], headerless, (named[at], agreeing, len(names)))


def _parse(path: Path, lines: list[str], separator: str, width: int) -> list[list[str]]:
    quote_cure = 'Close or remove the quotation mark (").'
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        # A copy has one kind of line end, and no glob characters from the user's path.
        copy = Path(folder) / "table.csv"
        with copy.open("w", encoding="utf-8", newline="") as file:
            file.writelines([*lines, f"\n{_END}\n"])
        try:
            database.execute("SET enable_progress_bar = false")
            records = database.execute(
                """FROM read_csv(?, delim = ?, columns = ?, auto_detect = false, header = false, quote = '"',
                escape = '"', comment = '', all_varchar = true, null_padding = true, parallel = false)""",
                [str(copy), separator, {f"c{i}": "VARCHAR" for i in range(width)}],
            ).fetchall()
        except duckdb.Error as error:
            line = re.search(r"Original Line: \s*(.*)", str(error))
            where = f"the row {_excerpt(line[1])}" if line else "a row"
            if "Expected Number of Columns" in str(error):
                raise InputError(
                    f"In {path}, {where} has more cells than the header's {width}. "
                    f"Name every column, and put quotation marks around cells that contain {separator!r}."
                ) from error
            raise InputError(f"In {path}, {where} has a stray quotation mark. {quote_cure}") from error
    # DuckDB drops all that follows an unclosed quotation mark without a word, so the end is marked.
    if not records or records[-1][0] != _END:
        line_text = next((line for line in reversed(lines) if line.count('"') % 2), "")
        raise InputError(f"In {path}, the row {_excerpt(line_text)} has an unclosed quotation. {quote_cure}")
    # Two stray marks are valid CSV, and fold the rows between them into one cell.
    for cell in (cell for record in records for cell in record if cell and "\n" in cell):
        for inner in cell.split("\n")[1:]:
            if (separator in inner or width == 1) and any(map(_SMILES.fullmatch, inner.split(separator))):
                raise InputError(f"In {path}, the row {_excerpt(inner)} is inside a quotation. {quote_cure}")
    rows = ([(cell or "").strip() for cell in record] for record in records[:-1])
    return [row for row in rows if any(row)]


def _warn_of_title(path: Path, lines: list[str]) -> None:
    if title := [line for line in lines if not _BLANK.fullmatch(line)]:
        message = f"Skipped {len(title)} line(s) above the header of {path}, from {_excerpt(title[0])}."
        warnings.warn(message, EdgewiseWarning, stacklevel=4)


def _excerpt(line: str) -> str:
    text = line.strip()
    return repr(text if len(text) <= 80 else text[:77] + "...")
