"""What the readers share: a file's lines, and finding the header among its first rows."""

import gzip
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from edgewise.core.errors import EdgewiseWarning, InputError

LONGEST_CELL = 32_767  # as in a spreadsheet
SAMPLE_ROWS = 200

SMILES_NAME = re.compile(r"#?([a-z]+[ _.-]?)?smiles|smile|smi", re.IGNORECASE)
# Spelling only, so that a first molecule which RDKit rejects is still not taken for a header.
_ATOM = r"\[\d*[A-Za-z*][^][\s]*\]|Br|Cl|[BCNOPSFIbcnops*]"
SMILES = re.compile(rf"({_ATOM})({_ATOM}|[-=#$:/\\.()%\d])*( \|.*)?")
_BLANK = re.compile(r'[\s,;|"]*')
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")

# The columns' names, and then each row. An error stands for a cell that could not be read.
Records = Iterator[Sequence[str | InputError]]


def read_lines(path: Path) -> Iterator[str]:
    opener, empty = gzip.open if path.suffix.lower() == ".gz" else open, True
    not_text = f"{path} is not UTF-8 text. Save it as UTF-8 (from Excel, as 'CSV UTF-8')."
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for line in file:
                if "\0" in line:
                    raise InputError(not_text)
                empty = empty and bool(_BLANK.fullmatch(line))
                yield line
    except UnicodeDecodeError as error:
        raise InputError(not_text) from error
    if empty:
        raise InputError(f"{path} is empty. Add a header and one row for each molecule.")


def skip_blanks(lines: Iterator[str]) -> Iterator[str]:
    return dropwhile(_BLANK.fullmatch, lines)


@dataclass(frozen=True)
class Header:
    names: list[str]
    row: int
    missing: bool  # that row is data
    named: bool  # it calls a column SMILES

    @classmethod
    def among(cls, rows: list[list[str]]) -> "Header":
        """The likeliest of the rows above the first molecule."""
        rows = [[" ".join(cell.split()) for cell in row] for row in rows]
        seen = Counter(i for row in rows for i, cell in enumerate(row) if SMILES.fullmatch(cell))
        # A lone match may be a name, such as IC50.
        places = [i for i, count in seen.items() if count >= min(2, sum(map(any, rows)))]
        molecular = [any(SMILES.fullmatch(row[i]) for i in places if i < len(row)) for row in rows]
        named = [any(map(SMILES_NAME.fullmatch, row)) for row in rows]
        words = [sum(bool(cell) and not _NUMBER.fullmatch(cell) for cell in row) for row in rows]
        first = next((i for i in range(len(rows)) if molecular[i] and not named[i]), len(rows))
        at = max(range(max(first, 1)), key=lambda i: (named[i], words[i]))
        names = rows[at]
        alone = len(names) == 1 and bool(SMILES.fullmatch(names[0].partition(" ")[0]))
        missing = not named[at] and (molecular[at] or alone or any(map(_NUMBER.fullmatch, names)))
        return cls(names, at, missing, named[at])

    def settle(self, path: Path, texts: list[str]) -> tuple[list[str], int]:
        """The names, and the row where the data begin. `texts` has each row as the user would know it."""
        if self.missing and len(self.names) > 1:
            raise InputError(
                f"{path} has no header: {excerpt(texts[self.row])} looks like data. "
                "Add a first line that names the columns, and call one of them 'smiles'."
            )
        warn_of_title(path, texts[: self.row])
        return (["smiles"], self.row) if self.missing else (self.names, self.row + 1)


def warn_of_title(path: Path, lines: list[str]) -> None:
    if title := [line for line in lines if not _BLANK.fullmatch(line)]:
        message = f"Skipped {len(title)} line(s) above the header of {path}, from {excerpt(title[0])}."
        warnings.warn(message, EdgewiseWarning, stacklevel=2)


def excerpt(line: str) -> str:
    text = line.strip()
    return repr(text if len(text) <= 80 else text[:77] + "...")
