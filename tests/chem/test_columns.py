from pathlib import Path

import pytest

from edgewise.chem.columns import find_ids, find_smiles
from edgewise.chem.tables import Table
from edgewise.core.errors import InputError

MOLECULES = ["CCO", "rubbish", "c1ccccc1"]
WORDS = ["one", "two", "three"]


def table(**columns):
    return Table(Path("a.csv"), columns)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"scaffold": MOLECULES, "SMILES": MOLECULES}, "SMILES"),
        ({"canonical_smiles": MOLECULES, "smiles": MOLECULES}, "smiles"),
        ({"mol": MOLECULES, "CanonicalSMILES": MOLECULES}, "CanonicalSMILES"),
        ({"scaffold": MOLECULES, "mol": MOLECULES}, "mol"),
        ({"mol": WORDS, "x": MOLECULES}, "x"),
        ({"toxic": ["N", "N", "Y"], "activity": ["CI", "CI", "CA"], "x": MOLECULES}, "x"),
        ({"smiles": ["rubbish"] * 500 + ["CCO"] * 500}, "smiles"),
    ],
)
def test_smiles_are_found_quietly(columns, expected, capfd):
    assert find_smiles(table(**columns)) == expected
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": MOLECULES, "b": MOLECULES, "c": WORDS}, r"several.*--smiles.*'a', 'b'\."),
        ({"salt_smiles": MOLECULES, "parent_smiles": MOLECULES}, "several.*--smiles"),
        ({"smiles": ["", "", ""], "name": WORDS}, "no column.*--smiles"),
    ],
)
def test_no_clear_choice_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        find_smiles(table(**columns))


def test_a_named_column_is_used_and_checked():
    data = table(smiles=MOLECULES, Parent=MOLECULES, name=WORDS)
    assert find_smiles(data, "parent") == "Parent"
    with pytest.raises(InputError, match="no SMILES in column 'name'"):
        find_smiles(data, "name")


def test_ids_are_found_by_name():
    ids = [
        "num",
        "Name",
        "CID",
        "mol_id",
        "Compound ID",
        "Molecule ChEMBL ID",
        "chemblid",
        "batchId",
        "InChIKey",
    ]
    others = ["smiles", "sLi_Key", "valid", "ACID", "Number of Rings", "ring_num", "pIC50"]
    assert find_ids(table(**{name: [] for name in others + ids})) == ids


def test_ids_can_be_given_or_excluded():
    data = table(id=[], name=[], Batch=[])
    assert find_ids(data, exclude={"name"}) == ["id"]
    assert find_ids(data, ["batch", "id", "Batch"]) == ["Batch", "id"]
    with pytest.raises(InputError, match="no column 'lot'"):
        find_ids(data, ["lot"])
