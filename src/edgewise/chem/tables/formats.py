"""Parquet, `.smi`, SDF and workbooks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineWorkbook
from rdkit import Chem, rdBase

from edgewise.chem.tables.text import (
    SAMPLE_ROWS,
    SMILES,
    SMILES_NAME,
    Header,
    Records,
    read_lines,
    warn_of_title,
)
from edgewise.core.errors import InputError

_SMI_LINE = re.compile(r"([^\s,]*(?: \|[^|]*\|)?)[\s,]*(.*)")  # |...| is a CXSMILES extension.
_FIELD = re.compile(r"^>[^<\n]*<(.*)>.*((?:\n(?!>.*<.*>).*\S.*)*)", re.MULTILINE)
_MOST_IN_A_MOLFILE = 3_000  # atoms, with hydrogens. RDKit's time grows with their square.


def read_parquet(path: Path) -> Records:
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
        yield [name.strip() for name in file.schema_arrow.names]
        for batch in file.iter_batches(1_000):
            yield from zip(*map(_texts, batch.columns), strict=True)


def _texts(column: pa.Array) -> list[str]:
    with suppress(pa.ArrowException):  # Lists and blobs have no cast; str() shows them.
        column = column.cast(pa.large_string())
    return ["" if cell is None else str(cell).strip() for cell in column.to_pylist()]


def read_smi(path: Path) -> Records:
    rows = (own.groups() for line in read_lines(path) if (own := _SMI_LINE.match(line.strip())) and own[0])
    sample = list(islice(rows, SAMPLE_ROWS))
    for index, (first, _) in enumerate(sample):
        if SMILES.fullmatch(first):
            break
        if SMILES_NAME.fullmatch(first):
            warn_of_title(path, [" ".join(row) for row in sample[:index]])
            sample = sample[index + 1 :]
            break
    yield from chain([("smiles", "name")], sample, rows)


def read_sdf(path: Path) -> Records:
    """The structure, the title and the fields. RDKit's supplier would lose the fields of a broken record."""
    fields: dict[str, str] = {}  # each one's first spelling
    for _, found in _sdf_records(path):
        for name, _ in found:
            fields.setdefault(name.casefold(), name)
    own_columns = ("smiles", "title")
    yield [*own_columns, *(f"{name} field" if key in own_columns else name for key, name in fields.items())]
    for block, found in _sdf_records(path):
        values: dict[str, dict[str, None]] = {key: {} for key in fields}  # a field may repeat
        for name, value in found:
            values[name.casefold()][value] = None
        yield [_smiles_of(block), block.partition("\n")[0].strip(), *map("; ".join, values.values())]


def _sdf_records(path: Path) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    lines: list[str] = []
    for line in chain(read_lines(path), ["$$$$"]):
        if line.strip() != "$$$$":
            lines.append(line)
            continue
        if (text := "".join(lines)).strip():
            # The counts are on the fourth line. Blank lines between records would move them down.
            counts = next((n for n, own in enumerate(lines) if own.rstrip().endswith(("V2000", "V3000"))), 3)
            block = "".join(lines[max(0, counts - 3) :])
            yield block, [(name.strip(), value.strip()) for name, value in _FIELD.findall(text)]
        lines = []


def _smiles_of(block: str) -> str | InputError:
    if block.count("\nM  END") > 1:
        return InputError("The record holds several molfiles. Put a line of $$$$ after each one's fields.")
    with rdBase.BlockLogs():
        if (unchecked := Chem.MolFromMolBlock(block, sanitize=False)) is None:
            return InputError("RDKit cannot read the molfile. Check its counts, atoms and bonds.")
        if unchecked.GetNumAtoms() > _MOST_IN_A_MOLFILE:
            return InputError(f"The molfile has more than {_MOST_IN_A_MOLFILE:,} atoms.")
        if "\nA  " in block and any(
            Chem.GetAtomAlias(own) not in ("", own.GetSymbol()) for own in unchecked.GetAtoms()
        ):
            return InputError("The molfile has an abbreviation in place of atoms. Expand it.")
        if (molecule := Chem.MolFromMolBlock(block)) is None:
            return Chem.MolToSmiles(unchecked)  # to be refused later, with the reason
        removal = Chem.RemoveHsParameters()
        removal.removeDefiningBondStereo = True  # coordinates give every imine's hydrogen a side
        return Chem.MolToSmiles(Chem.RemoveHs(molecule, removal))


def read_workbook(path: Path) -> Records:
    """The sheet that holds molecules."""
    with CalamineWorkbook.from_path(path) as book:
        every = {name: _cells(book.get_sheet_by_name(name).to_python()) for name in book.sheet_names}
    sheets = [name for name, rows in every.items() if rows]
    if not sheets:
        raise InputError(f"{path} is empty. Add a header and one row for each molecule.")
    sheet, *others = [name for name in sheets if _has_a_molecule(every[name][:SAMPLE_ROWS])] or sheets
    if others:
        raise InputError(
            f"{path} has several sheets that could be the table: {', '.join(map(repr, [sheet, *others]))}. "
            "Save the one that you want as a file of its own."
        )
    sample = every[sheet][:SAMPLE_ROWS]
    names, start = Header.among(sample).settle(path, list(map(", ".join, sample)))
    yield from chain([names], every[sheet][start:])


def _has_a_molecule(rows: list[list[str]]) -> bool:
    """Of three atoms or more, since N and NO are SMILES too."""
    with rdBase.BlockLogs():
        found = (
            Chem.MolFromSmiles(own, sanitize=False) for row in rows for own in row if SMILES.fullmatch(own)
        )
        return any(molecule is not None and molecule.GetNumAtoms() > 2 for molecule in found)


def _cells(rows: list[list]) -> list[list[str]]:
    """A workbook holds whole numbers as floats."""
    texts = ([str(cell).removesuffix(".0" * isinstance(cell, float)).strip() for cell in row] for row in rows)
    return [row for row in texts if any(row)]
