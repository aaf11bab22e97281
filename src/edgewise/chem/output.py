"""Writing results as they are computed, in the format that the file's suffix names."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from edgewise.core.errors import InputError
from edgewise.core.files import atomic_file

# What a spreadsheet would run. A signed number, such as the class -1, is harmless.
_FORMULA = re.compile(r"(?![-+][0-9]+(\.[0-9]+)?\Z)[-=+@\t\r]")


def check_output(path: Path) -> None:
    """Refuse a path that `write_rows` would refuse, before any work is spent on it."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot tell the format of {path}. End its name with .csv, .jsonl or .parquet.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Choose another name.")


def write_rows(path: Path, schema: pa.Schema, chunks: Iterable[dict[str, list]]) -> int:
    """Write the chunks one at a time and count their rows. A failure leaves `path` as it was."""
    check_output(path)
    count = 0

    def batches() -> Iterable[pa.RecordBatch]:
        nonlocal count
        for chunk in chunks:
            batch = pa.RecordBatch.from_pydict(chunk, schema=schema)
            count += batch.num_rows
            yield batch

    with atomic_file(path) as scratch:
        _WRITERS[path.suffix.lower()](scratch, schema, batches())
    return count


def _write_parquet(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    with path.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _write_jsonl(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for batch in batches:
            for row in batch.to_pylist():
                file.write(json.dumps({name: _finite(value) for name, value in row.items()}) + "\n")


def _write_csv(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_csv_cell, schema.names))
        for batch in batches:
            writer.writerows(map(_csv_cell, row.values()) for row in batch.to_pylist())


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return json.dumps(_finite(value)) if isinstance(value, list) else _finite(value)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, and a spreadsheet takes -inf for a formula."""
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


_WRITERS: dict[str, Callable[[Path, pa.Schema, Iterable[pa.RecordBatch]], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_jsonl,
    ".parquet": _write_parquet,
}
