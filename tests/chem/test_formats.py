"""Workbooks and SDF, as other programs write them."""

import gzip
import io

import openpyxl
import pytest
from rdkit import Chem

from edgewise.chem.tables import read_table
from edgewise.core.errors import EdgewiseWarning, InputError

SHEET = [["id", "SMILES", "IC50", "hit"], ["007", " CC#N ", 1.5, True], [], [12, "CCO", 10, False]]
COLUMNS = {"id": ["007", "12"], "SMILES": ["CC#N", "CCO"], "IC50": ["1.5", "10"], "hit": ["True", "False"]}


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def test_the_sheet_with_molecules_is_read_as_text(tmp_path):
    assert (
        read_table(
            workbook(tmp_path, notes=[["SMILES", "IC50"], ["N", "NO"], ["N", "IC50"]], data=SHEET)
        ).columns
        == COLUMNS
    )


def test_a_sheets_title_and_margins_are_skipped(tmp_path):
    rows = [[], ["Assay 12"], [], *([None, *row] for row in SHEET)]
    with pytest.warns(EdgewiseWarning, match="Assay 12"):
        assert read_table(workbook(tmp_path, data=rows)).columns == COLUMNS


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"old": SHEET, "new": [["Structure"], ["CCCO"]]}, "'old', 'new'"),
        ({}, "is empty"),
        ({"data": SHEET[1:]}, "no header"),
    ],
)
def test_an_unclear_workbook_is_refused(tmp_path, sheets, message):
    with pytest.raises(InputError, match=message):
        read_table(workbook(tmp_path, **sheets))


def sdf(*records, v3000=False):
    text = io.StringIO()
    with Chem.SDWriter(text) as writer:
        writer.SetForceV3000(v3000)
        for smiles, fields in records:
            molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
            for name, value in fields.items():
                molecule.SetProp(name, value)
            writer.write(molecule)
    return text.getvalue()


RECORDS = [
    ("C[C@H](N)C(=O)O", {"_Name": "007", "IC50": ">10", "SMILES": "stale"}),
    ("[Na+].[Cl-]", {"IC50": "", "my note": "two\nlines"}),
]
SAVED = {
    "clean": sdf(*RECORDS),
    "V3000": sdf(*RECORDS, v3000=True),
    "crlf": sdf(*RECORDS).replace("\n", "\r\n"),
    "no last mark": sdf(*RECORDS).removesuffix("$$$$\n"),
    "blank lines between": sdf(*RECORDS).replace("$$$$\n", "$$$$\n\n"),
}


@pytest.mark.parametrize("how", SAVED)
def test_an_sdf_gives_its_structures_titles_and_fields(tmp_path, how):
    (tmp_path / "a.sdf.gz").write_bytes(gzip.compress(SAVED[how].encode()))
    assert read_table(tmp_path / "a.sdf.gz").columns == {
        "smiles": ["C[C@H](N)C(=O)O", "[Cl-].[Na+]"],
        "title": ["007", ""],
        "IC50": [">10", ""],
        "SMILES field": ["stale", ""],
        "my note": ["", "two\nlines"],
    }


def test_a_broken_record_keeps_its_row_and_its_fields(tmp_path):
    (tmp_path / "a.sdf").write_text(sdf(*RECORDS).replace(" 13 12 ", " 99 12 "))
    table = read_table(tmp_path / "a.sdf")
    assert (table.columns["smiles"], table.columns["IC50"]) == (["", "[Cl-].[Na+]"], [">10", ""])
    assert "cannot read the molfile" in table.unread["smiles", 0]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [("M  END", "A    1\nCF3\nM  END", "abbreviation"), ("$$$$\n", "", "several molfiles")],
)
def test_a_record_that_would_be_misread_is_refused(tmp_path, old, new, reason):
    (tmp_path / "a.sdf").write_text(sdf(*RECORDS).replace(old, new, 1))
    assert reason in read_table(tmp_path / "a.sdf").unread["smiles", 0]


def test_no_field_is_lost_and_an_imine_is_as_its_smiles(tmp_path):
    text = sdf(("NC(=N)c1ccccc1", {"IC50": "1", "again": "900"}), ("CC", {"ic50": ">1 and <10"}))
    (tmp_path / "a.sdf").write_text(text.replace("again", "IC50"))
    columns = read_table(tmp_path / "a.sdf").columns
    assert (columns["smiles"], columns["IC50"]) == (["N=C(N)c1ccccc1", "CC"], ["1; 900", ">1 and <10"])
