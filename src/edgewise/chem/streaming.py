"""Explaining a table of any length. Finished parts wait on disk, so that an interrupted job resumes."""

import hashlib
import json
import logging
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from edgewise import __version__
from edgewise.chem.columns import find_ids, find_smiles
from edgewise.chem.output import check_output, write_rows
from edgewise.chem.results import MODEL, ROWS, Results, explainer_files, file_sha256
from edgewise.chem.rows import Rows, chunk_size
from edgewise.chem.tables import Table, stream_table
from edgewise.chem.workers import in_order
from edgewise.core.errors import EdgewiseWarning, InputError, StorageError
from edgewise.core.files import atomic_file, refuse_overwriting
from edgewise.core.progress import progress
from edgewise.learning import parallel

SAMPLE = 200  # rows, at least, from which the SMILES column is found

log = logging.getLogger(__name__)


def explain_table(
    folder: Path, path: Path, out: Path, smiles: str | None, ids: Sequence[str], workers: int | None = None
) -> tuple[int, int]:
    """Returns how many rows were written, and how many of them refused. Under torchrun, the first writes."""
    check_output(out)
    refuse_overwriting([out], [path, folder / ROWS])
    with parallel.together(), _as_a_file(path) as path:
        tasks = len(Results(folder).explainers(Results(folder).model()))
        sample, total = _survey(path)
        smiles = find_smiles(sample, smiles)
        ids = find_ids(sample, ids, exclude=(smiles,))
        log.info(f"SMILES column: {smiles}. Id columns: {', '.join(ids) or 'none'}.")
        size, files = chunk_size(tasks), [path, *(folder / name for name in (MODEL, *explainer_files(tasks)))]
        job = json.dumps([__version__, size, smiles, ids, *map(file_sha256, files)])
        if len(set(parallel.gather(job))) > 1:
            raise InputError("The processes were given different tables, runs or flags. Give each the same.")
        digest = hashlib.sha256(job.encode()).hexdigest()[:16]
        parts = _Parts(out.with_name(f"{out.name}.unfinished"), digest, size, total)
        try:
            _compute(parts, path, partial(Rows, folder, smiles, ids), [smiles, *ids], workers)
            refused = _assemble(parts, out)
        except BaseException:
            if parts.saved():
                log.info(f"What is done so far is in {parts.folder}. The same command carries on from there.")
            raise
        parallel.gather("done")
        shutil.rmtree(parts.folder, ignore_errors=True)
    return total, refused


@dataclass(frozen=True)
class _Parts:
    """Part n has the rows from n times `size`. The processes of torchrun take them in turn."""

    folder: Path
    job: str  # a digest of all that the results depend on
    size: int
    rows: int

    @property
    def numbers(self) -> range:
        return range(-(-self.rows // self.size))

    def path(self, number: int) -> Path:
        return self.folder / f"{self.job}-{number}.parquet"

    def own(self) -> range:
        return self.numbers[parallel.rank() :: parallel.size()]

    def saved(self) -> list[int]:
        return [number for number in self.own() if self.path(number).exists()]

    def length(self, number: int) -> int:
        return min(self.size, self.rows - number * self.size)


@contextmanager
def _as_a_file(path: Path) -> Iterator[Path]:
    """A pipe can be read only once."""
    if not path.is_fifo():
        yield path
        return
    with TemporaryDirectory() as folder:
        with path.open("rb") as pipe, (copy := Path(folder, path.name)).open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield copy


def _survey(path: Path) -> tuple[Table, int]:
    """Rows from all along the table, and its length. A fault in it is thus found before any work is done."""
    sample: dict[str, list[str]] = {}
    total, step = 0, 1
    for table in stream_table(path, SAMPLE):
        for name, cells in table.columns.items():
            sample.setdefault(name, []).extend(cells[-total % step :: step])
        total += len(table)
        if total >= 2 * SAMPLE * step:
            sample, step = {name: cells[::2] for name, cells in sample.items()}, 2 * step
    return Table(path, sample), total


def _compute(parts: _Parts, path: Path, prepare: partial, columns: list[str], workers: int | None) -> None:
    missing = set(parts.own()) - set(saved := parts.saved())
    if done := sum(map(parts.length, saved)):
        log.info(f"Resuming: {done:,} rows are done.")
    tables = (
        table.part(columns, 0, len(table))
        for number, table in enumerate(stream_table(path, parts.size))
        if number in missing
    )
    with (
        warnings.catch_warnings(action="ignore", category=EdgewiseWarning),  # the survey gave them
        progress("Explaining", sum(map(parts.length, missing))) as bar,
        closing(in_order(prepare, tables, len(missing), workers)) as results,
    ):
        for rows in results:
            with atomic_file(parts.path(rows["row"][0].as_py() // parts.size)) as scratch:
                pq.write_table(rows, scratch, write_page_checksum=True)
            bar.update(len(rows))


def _assemble(parts: _Parts, out: Path) -> int:
    """Parts come by message, so the machines need no disk in common. Counts the refused rows."""
    refused = 0

    def tables() -> Iterator[pa.Table]:
        nonlocal refused
        for turn in parts.numbers[:: parallel.size()]:
            number = turn + parallel.rank()
            own = _read(parts.path(number)) if number in parts.numbers else None
            for table in filter(None, parallel.gather(own)):
                refused += pc.sum(pc.not_equal(table["error"], "")).as_py()
                yield table

    stream = tables()
    if parallel.rank():
        for _ in stream:
            pass
        return refused
    # A job that is killed here leaves its scratch files among the parts, where they are cleared.
    first, whole = next(stream), parts.folder / out.name
    write_rows(whole, first.schema, (own.to_pydict() for own in chain([first], stream)))
    with atomic_file(out) as scratch:
        shutil.move(whole, scratch)
    return refused


def _read(path: Path) -> pa.Table:
    try:
        with path.open("rb") as file:
            return pq.ParquetFile(file, page_checksum_verification=True).read(use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise StorageError(f"{path} is missing or damaged. Delete it, and give the command again.") from error
