import pytest
from cli.driving import MIXED, SERIES, attempt, refusal, snapshot, succeed, write_table

from edgewise.chem import workflow

ATOMS = ["C", "N", "O", "S", "P", "B", "F", "Cl", "Br", "I", "[Na+]", "[K+]"]


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        (SERIES, "--label potency", "no column 'potency'. Choose one of: 'id', 'smiles', 'active'"),
        (SERIES, "--label active --smiles mol", "no column 'mol'"),
        (SERIES, "--label active --smiles value", "no SMILES in column 'value'"),
        (SERIES, "--label active --id code", "no column 'code'"),
        (SERIES, "--label smiles", "holds the SMILES"),
        (SERIES, "--label active --task ranking", "no task 'ranking'"),
        (SERIES, "--label kind --task binary", "binary needs two"),
        (SERIES, "--label active --positive maybe", "no value 'maybe'"),
        (SERIES, "--label id --task multiclass", "every class has only one"),
        (SERIES, "--label active --split kind", "'nitro' in data row 1 is not a part of a split"),
        ([{**row, "kind": "train"} for row in SERIES], "--label active --split kind", "and 0 as test"),
        (SERIES, "--label NR-*", "no column 'NR-*'"),
        (SERIES, "--label active --epochs 0", "--epochs"),
        (SERIES, "", "--label"),
        (SERIES[:9], "--label active", "at least 10 different molecules"),
        ([], "--label active", "no rows"),
        ([{**row, "active": "yes"} for row in SERIES], "--label active", "the one value 'yes'"),
        ([{**row, "active": ""} for row in SERIES], "--label active", "no labels"),
        ([{**row, "smiles": "?"} for row in SERIES], "--label active", "no column of SMILES"),
        ([{**row, "smiles": "CC O"} for row in SERIES], "--label active", "has a space"),
        ([*SERIES, {**SERIES[0], "value": "1e39"}], "--label value", "'1e39' in data row 31 is too large"),
        ([{"smiles": atom, "value": len(atom)} for atom in ATOMS], "--label value", "no bonds to explain"),
        # The second class is there only in a row that is refused.
        ([*SERIES[1::3], {"smiles": "C1", "active": "yes"}], "--label active", "the one value 'no'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_exits_2_naming_its_cause_and_writes_nothing(tmp_path, rows, flags, cause):
    table = write_table(tmp_path / "t.csv", rows, list(SERIES[0]))
    assert cause in refusal("run", table, "--out", tmp_path / "new" / "run", *flags.split())
    assert list(snapshot(tmp_path)) == ["t.csv"]


def test_mistakes_with_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.csv").touch()
    write_table(tmp_path / "t.csv", SERIES)
    assert "is empty" in refusal("run", "empty.csv", "--label", "active", "--out", "out")
    assert "does not exist" in refusal("run", "absent.csv", "--label", "active", "--out", "out")
    assert "Cannot write in t.csv" in refusal("run", "t.csv", "--label", "active", "--out", "t.csv")
    monkeypatch.setattr(workflow, "MOST_ROWS", 29)
    assert "at most 29 rows" in refusal("run", "t.csv", "--label", "active", "--out", "out")
    assert set(snapshot(tmp_path)) == {"empty.csv", "t.csv"}


def test_a_run_does_not_overwrite_its_own_table(copy):
    assert "would overwrite" in refusal(
        "run", copy / "explanations.parquet", "--label", "label", "--out", copy
    )


@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(28, "No space left on device"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_run_that_fails_at_its_last_step_leaves_the_earlier_one(binary, copy, monkeypatch, failure, status):
    def fail(results, path, workers):
        path.write_text("half a page")
        raise failure

    monkeypatch.setattr(workflow, "write_report", fail)
    outcome = attempt("run", binary.table, "--label", "value", "--out", copy, "--epochs", 1)
    assert (outcome.status, outcome.out) == (status, "")
    assert snapshot(copy) == snapshot(binary.folder)


def test_a_run_replaces_an_earlier_one_and_keeps_other_files(regression, copy):
    (copy / "notes.txt").write_text("mine")
    succeed("run", regression.table, "--label", "value", "--out", copy, "--epochs", 2)
    assert (copy / "notes.txt").read_text() == "mine"
    assert "regression task" in (copy / "report.html").read_text(encoding="utf-8")
    assert "RMSE" in succeed("evaluate", copy).out


READERS = {
    "model.safetensors": ["explain", "evaluate", "report"],
    "explainer.safetensors": ["explain", "evaluate"],
    "explanations.parquet": ["evaluate", "report"],
    "metrics.json": ["report"],
}


def flip(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "one bit", "another run's", "other JSON"])
def test_a_damaged_file_is_refused(binary, multiclass, copy, tmp_path, name, damage):
    content = (copy / name).read_bytes()
    (copy / name).unlink()
    if damage != "missing":
        damaged = {
            "empty": b"",
            "cut": content[:-20],
            "one bit": flip(content),
            "another run's": (multiclass.folder / name).read_bytes(),
            "other JSON": b'{"format": 1, "run": {}}',
        }
        (copy / name).write_bytes(damaged[damage])
    before = snapshot(copy)
    arguments = {"explain": [write_table(tmp_path / "t.csv", MIXED), "--out", copy / "out.csv"]}
    for command in READERS[name]:
        message = refusal(command, copy, *arguments.get(command, []))
        assert "another" in message if damage == "another run's" else name in message
    assert snapshot(copy) == before


@pytest.mark.parametrize("command", ["report", "evaluate"])
def test_a_table_named_as_the_output_by_mistake_is_kept(binary, tmp_path, command):
    table = write_table(tmp_path / "mine.csv", SERIES)
    before = table.read_bytes()
    assert "does not end in" in refusal(command, binary.folder, "--out", table)
    assert table.read_bytes() == before
