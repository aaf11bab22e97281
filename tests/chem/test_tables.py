import csv
import gzip
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgewise.chem.tables import Table, read_table, stream_table
from edgewise.core.errors import EdgewiseWarning, InputError

CLEAN = "id,smiles,y\n007,CC#N,1\n008,C/C=C\\C,\n#9,N#N,0\n"
COLUMNS = {"id": ["007", "008", "#9"], "smiles": ["CC#N", "C/C=C\\C", "N#N"], "y": ["1", "", "0"]}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name).columns

    return read


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "pipes": CLEAN.replace(",", "|"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "separator rows": ",,\n" + CLEAN.replace("\n", "\n,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "short row": CLEAN.replace(",\n", "\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("how", SAVED)
def test_ways_of_saving_give_the_same_table(read, how):
    assert read(SAVED[how]) == COLUMNS


@pytest.mark.parametrize("header", ["smiles", "structure"])
@pytest.mark.parametrize(
    "title", ["Assay 12\n", "Assay 12,,\n,,\n", "Assay, March\n\n", "sep=,\n", "# a; b\n"]
)
def test_a_title_is_skipped_with_a_warning(read, title, header):
    with pytest.warns(EdgewiseWarning, match="Skipped 1 line"):
        columns = read(title + CLEAN.replace("smiles", header))
    assert list(columns) == ["id", header, "y"]
    assert list(columns.values()) == list(COLUMNS.values())


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("smiles\nCCO\n\nCC#N\n", {"smiles": ["CCO", "CC#N"]}),
        ("CCO\nCC#N\n", {"smiles": ["CCO", "CC#N"]}),
        ("C1CC\nrubbish\n", {"smiles": ["C1CC", "rubbish"]}),
        ("CCO ethanol\nC methane\n", {"smiles": ["CCO ethanol", "C methane"]}),
        ("mol,y\nrubbish,a\nCCO,b\nCCN,a\n", {"mol": ["rubbish", "CCO", "CCN"], "y": ["a", "b", "a"]}),
        ("mol,IC50\nCCO,1\nCCN,2\n", {"mol": ["CCO", "CCN"], "IC50": ["1", "2"]}),
        ("mol;a, b\nCCO;1,5\nCCN;2,5\n", {"mol": ["CCO", "CCN"], "a, b": ["1,5", "2,5"]}),
        (",smiles,1851\n0,CCO,1\n", {"column 1": ["0"], "smiles": ["CCO"], "1851": ["1"]}),
        ('smiles,"a\nnote"\nCCO,"x, ""y""\nz"\n', {"smiles": ["CCO"], "a note": ['x, "y"\nz']}),
    ],
)
def test_unusual_tables_keep_every_row(read, text, columns):
    assert read(text) == columns


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_a_stream_is_the_table_in_parts(read, tmp_path, size):
    read(CLEAN)
    parts = list(stream_table(tmp_path / "table.csv", size))
    assert [part.first for part in parts] == list(range(0, 3, size))
    assert {name: [cell for part in parts for cell in part.columns[name]] for name in COLUMNS} == COLUMNS


@pytest.mark.parametrize("length", [32_768, 5_000_000])
@pytest.mark.parametrize("quote", ["", '"'])
def test_a_huge_cell_costs_only_itself(read, tmp_path, length, quote):
    read(CLEAN.replace("008", quote + "x" * length + quote))
    table = read_table(tmp_path / "table.csv")
    assert table.columns == COLUMNS | {"id": ["007", "", "#9"]}
    assert table.unread == {("id", 1): "The cell in column 'id' is longer than 32,767 characters."}
    assert list(table.part(["id"], 1, 3).unread) == [("id", 0)]
    assert not table.part(["smiles"], 0, 3).unread


def test_gzip(read):
    assert read(gzip.compress(CLEAN.encode()), "table.CSV.GZ") == COLUMNS


def test_a_path_is_neither_a_pattern_nor_sql(read):
    read("smiles\nC\n", "it's1.csv")
    assert read(CLEAN, "it's[1].csv") == COLUMNS


@pytest.mark.parametrize("header", ["", "SMILES Name\n", "#smiles\tid\n"])
def test_smi(read, header):
    assert read(header + "rubbish 007\r\n\nCC#N\tmethyl cyanide\nCC |$a;b$| x\nC\n", "table.smi") == {
        "smiles": ["rubbish", "CC#N", "CC |$a;b$|", "C"],
        "name": ["007", "methyl cyanide", "x", ""],
    }


def test_parquet_cells_become_text(tmp_path):
    data = {"smiles": [" CCO", None], "y": pa.array([0.1, None], pa.float32()), "list": [[1], None]}
    pq.write_table(pa.table(data), tmp_path / "[a].parquet")
    table = read_table(tmp_path / "[a].parquet")
    assert table.columns == {"smiles": ["CCO", ""], "y": ["0.1", ""], "list": ["[1]", ""]}
    assert len(table) == 2


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("\n,,\n", "a.csv", "is empty"),
        ("smiles,y\n,\n", "a.csv", "no rows"),
        ("smiles name\n", "a.smi", "no rows"),
        ("CCO,active\nCCN,inactive\n", "a.csv", "no header.*CCO,active"),
        ("rubbish,1\nCCN,0\nCCO,1\n", "a.csv", "no header"),
        ("smiles,y,y\nC,1,0\n", "a.csv", "2 columns called 'y'"),
        ("smiles,y\nC,1\nCCO,1,5\n", "a.csv", "'CCO,1,5' has more cells"),
        ('smiles,y\nC,"1\nCC,0\nCCC,1\n', "a.csv", 'C,"1.*quotation'),
        ('smiles,y\nC,"1"x\nCC,0\n', "a.csv", "quotation"),
        ('smiles,y\nC,"\nCC,"\nCCC,1\n', "a.csv", "'CC,' is inside a quotation"),
        ("smiles,name\nC,café\n".encode("cp1252"), "a.csv", "Save it as UTF-8"),
        (CLEAN.encode("utf-16-le"), "a.csv", "Save it as UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "a.csv.gz", "complete"),
        (CLEAN, "a.parquet", "suffix"),
        ("x", "a.XLSX", "suffix"),
        ("x", "a.sdf.gz", "suffix"),
        ("x", "a.mol2", "Save it as CSV"),
        pytest.param('smiles,y\nC,"' + "1," * 2_000_000 + '"\n', "a.csv", "longer than 2,000,000", id="long"),
    ],
)
def test_refusals_name_the_cause(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_missing_file_and_folder(tmp_path):
    for name in ("a.csv", "a.parquet"):
        with pytest.raises(InputError, match="does not exist"):
            read_table(tmp_path / name)
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


def test_find():
    table = Table(Path("a.csv"), {"Act": [], "ACT": [], "Name": []})
    assert (table.find("ACT"), table.find(" name ")) == ("ACT", "Name")
    with pytest.raises(InputError, match=r"several.*'Act', 'ACT'\."):
        table.find("act")
    with pytest.raises(InputError, match=r"no column 'y'.*'Act', 'ACT', 'Name'"):
        table.find("y")


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    rows=st.lists(
        st.tuples(
            st.text("ax0é,;|\t\"'#\\ \n", max_size=8), st.sampled_from(["CC#N", "F/C=C\\F", "[Na+]", "?"])
        ),
        min_size=1,
        max_size=6,
    ),
    separator=st.sampled_from(",;|\t"),
)
def test_what_a_csv_writer_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("note", "smiles"), *rows])
    assert read_table(path).columns == {"note": [r[0].strip() for r in rows], "smiles": [r[1] for r in rows]}
