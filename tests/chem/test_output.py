import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from edgewise.chem.output import check_output, write_rows
from edgewise.core.errors import InputError

SCHEMA = pa.schema(
    {"row": pa.int64(), "id": pa.string(), "y": pa.float64(), "scores": pa.list_(pa.float64())}
)
ROWS = [
    {"row": 0, "id": 'é, "a"', "y": -1.5, "scores": [-0.25, 1.0]},
    {"row": 1, "id": "=1+1", "y": None, "scores": None},
    {"row": 2, "id": "007", "y": 2.0, "scores": []},
]


def chunks():
    for rows in (ROWS[:2], [], ROWS[2:]):
        yield {name: [row[name] for row in rows] for name in reversed(SCHEMA.names)}


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_parquet(tmp_path):
    assert write_rows(tmp_path / "a.Parquet", SCHEMA, chunks()) == 3
    table = pq.read_table(tmp_path / "a.Parquet")
    assert (table.schema, table.to_pylist()) == (SCHEMA, ROWS)


def test_jsonl(tmp_path):
    assert write_rows(tmp_path / "a.jsonl", SCHEMA, chunks()) == 3
    assert [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()] == ROWS


def test_csv(tmp_path):
    assert write_rows(tmp_path / "a.CSV", SCHEMA, chunks()) == 3
    assert read_csv(tmp_path / "a.CSV") == [
        ["row", "id", "y", "scores"],
        ["0", 'é, "a"', "-1.5", "[-0.25, 1.0]"],
        ["1", "'=1+1", "", ""],
        ["2", "007", "2.0", "[]"],
    ]


@pytest.mark.parametrize("start", "=+-@\t\r")
def test_csv_text_is_never_a_formula(tmp_path, start):
    text = start + "A1"
    write_rows(tmp_path / "a.csv", pa.schema({text: pa.string()}), [{text: [text]}])
    assert read_csv(tmp_path / "a.csv") == [["'" + text]] * 2


def test_json_has_no_nan(tmp_path):
    chunk = {"row": [0], "id": [""], "y": [float("nan")], "scores": [[float("inf")]]}
    write_rows(tmp_path / "a.jsonl", SCHEMA, [chunk])
    assert json.loads((tmp_path / "a.jsonl").read_text()) == {"row": 0, "id": "", "y": None, "scores": [None]}


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_a_failure_leaves_the_earlier_file(tmp_path, name):
    def interrupted():
        yield from chunks()
        raise KeyboardInterrupt

    assert write_rows(tmp_path / name, SCHEMA, []) == 0
    earlier = (tmp_path / name).read_bytes()
    with pytest.raises(KeyboardInterrupt):
        write_rows(tmp_path / name, SCHEMA, interrupted())
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: earlier}


def test_bad_paths_are_refused_early(tmp_path):
    with pytest.raises(InputError, match=r"\.csv, \.jsonl or \.parquet"):
        check_output(tmp_path / "a.xlsx")
    (tmp_path / "a.csv").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        check_output(tmp_path / "a.csv")
