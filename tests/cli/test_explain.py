import csv
import json

import pytest
from cli.driving import BAD, MIXED, read_rows, refusal, snapshot, succeed, write_table
from rdkit import Chem

from edgewise.chem import rows as chunks

TEXTS = ("smiles", "id", "error")


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [
            {
                name: cell
                if name in TEXTS or (cell.isalpha() and cell.islower())
                else json.loads(cell.lower() or "null")
                for name, cell in row.items()
            }
            for row in csv.DictReader(file)
        ]


def near(value, tolerance):
    is_numeric = isinstance(value, float | list)
    return pytest.approx(value, rel=tolerance, abs=1e-4) if is_numeric else value


def assert_agree(rows, saved):
    assert len(rows) == len(saved)
    for row, expected in zip(rows, saved, strict=True):
        assert list(row) == [name for name in expected if name not in ("label", "split")]
        for name, value in row.items():
            assert value == near(expected[name], 1e-6), name


@pytest.mark.parametrize(
    ("suffix", "read"), [("csv", read_csv), ("jsonl", read_jsonl), ("parquet", read_rows)]
)
def test_every_format_agrees_with_the_run(run, tmp_path, suffix, read):
    out = tmp_path / "new" / f"out.{suffix}"
    outcome = succeed("explain", run.folder, run.table, "--out", out)
    assert outcome.out == f"Wrote 42 rows to {out}; 3 of them were refused.\n"
    assert "SMILES column: smiles." in outcome.err
    assert_agree(read(out), run.rows)


def test_a_result_does_not_depend_on_the_other_rows(binary, tmp_path, monkeypatch):
    # Chunks of one include chunks with no molecule and chunks with no bond.
    monkeypatch.setattr(chunks, "CHUNK", 1)
    succeed("explain", binary.folder, binary.table, "--out", tmp_path / "out.parquet", "--workers", 1)
    rows = read_rows(tmp_path / "out.parquet")
    for row, saved in zip(rows, binary.rows, strict=True):
        assert (row["row"], row["id"], row["error"]) == (saved["row"], saved["id"], saved["error"])
        for name in ("prediction", "scores"):
            assert row[name] == near(saved[name], 1e-3)


def test_another_spelling_moves_the_scores_with_the_bonds(binary, tmp_path):
    (tmp_path / "new.smi").write_text("OCC(=O)N forwards\nNC(=O)CO backwards\n")
    succeed("explain", binary.folder, tmp_path / "new.smi", "--out", tmp_path / "out.jsonl")
    one, other = read_jsonl(tmp_path / "out.jsonl")
    assert (one["name"], other["name"]) == ("forwards", "backwards")
    assert one["prediction"] == pytest.approx(other["prediction"], abs=1e-5)
    assert one["scores"] == pytest.approx([other["scores"][bond] for bond in (3, 2, 1, 0)], abs=1e-4)


@pytest.mark.parametrize(
    "smiles",
    ["CCCCCCCCCCCCCCCCCCCCO", "O=[N+]([O-])c1ccc(CCCCCCCCc2ccc(F)cc2)cc1", "C[C@H](N)C(=O)[O-].[Na+]"],
)
def test_every_spelling_has_the_same_top_bonds_up_to_symmetry(binary, tmp_path, smiles):
    def marked(row):
        molecule = Chem.MolFromSmiles(row["smiles"])
        Chem.RemoveStereochemistry(molecule)
        for turn, bond in enumerate(map(molecule.GetBondWithIdx, row["top_bonds"])):
            for atom in (bond.GetBeginAtom(), bond.GetEndAtom()):
                atom.SetIsotope(atom.GetIsotope() + 2**turn)
        return Chem.MolToSmiles(molecule)

    spellings = Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 20, randomSeed=1)
    table = write_table(tmp_path / "new.csv", [{"smiles": text} for text in spellings])
    succeed("explain", binary.folder, table, "--out", tmp_path / "out.jsonl")
    rows = read_jsonl(tmp_path / "out.jsonl")
    assert len(set(spellings)) > 5 and len(set(map(marked, rows))) == 1
    assert [row["prediction"] for row in rows] == pytest.approx([rows[0]["prediction"]] * 20, abs=1e-6)


def test_columns_are_found_anew_or_named(binary, tmp_path):
    table, out = tmp_path / "new.csv", tmp_path / "out.jsonl"
    write_table(table, [{"note": "a", "drawn": "CCO"}, {"note": "b", "drawn": "CCCN"}])
    succeed("explain", binary.folder, table, "--out", out)
    assert [(row["smiles"], "note" in row) for row in read_jsonl(out)] == [("CCO", False), ("CCCN", False)]
    write_table(table, [{"note": "a", "drawn": "CCO", "product": "CCCl"}])
    assert "--smiles" in refusal("explain", binary.folder, table, "--out", out)
    succeed("explain", binary.folder, table, "--out", out, "--smiles", "product", "--id", "note")
    assert [(row["smiles"], row["note"]) for row in read_jsonl(out)] == [("CCCl", "a")]


def test_a_huge_cell_is_refused_in_its_row(binary, tmp_path):
    table = write_table(tmp_path / "new.csv", [{"smiles": "CCO"}, {"smiles": "C1CC1" * 20_000}])
    succeed("explain", binary.folder, table, "--out", tmp_path / "out.jsonl")
    assert ["longer than" in row["error"] for row in read_jsonl(tmp_path / "out.jsonl")] == [False, True]


def test_mistakes_leave_every_file_as_it_was(copy, tmp_path):
    table = write_table(copy / "new.csv", MIXED)
    unreadable = write_table(copy / "bad.csv", [{"smiles": BAD["ring"], "id": 1}])
    before = snapshot(copy)
    assert ".csv, .jsonl or .parquet" in refusal("explain", copy, table, "--out", copy / "out.xlsx")
    assert "would overwrite" in refusal("explain", copy, table, "--out", table)
    assert "would overwrite" in refusal("explain", copy, table, "--out", copy / "explanations.parquet")
    assert "no column of SMILES" in refusal("explain", copy, unreadable, "--out", copy / "out.csv")
    assert "folder that `edgewise run` wrote" in refusal(
        "explain", tmp_path, table, "--out", copy / "out.csv"
    )
    assert snapshot(copy) == before
