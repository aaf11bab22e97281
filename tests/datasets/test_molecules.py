import gzip
import hashlib

import pytest

import edgewise as ew
from edgewise.datasets import molecules
from edgewise.datasets.files import fetch

URL = "https://example.com/table.csv"


def test_a_repacked_file_stands_in_for_the_public_one_and_is_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEWISE_DATA", str(tmp_path))
    repacked = "table.csv.gz", hashlib.sha256(b"whole").hexdigest()
    with pytest.raises(ew.EdgewiseError, match=f"Download {URL} to that place"):
        fetch("table.csv", URL, None, repacked)
    (tmp_path / "table.csv.gz").write_bytes(b"whole")
    assert fetch("table.csv", URL, None, repacked) == tmp_path / "table.csv.gz"
    (tmp_path / "table.csv.gz").write_bytes(b"who")
    with pytest.raises(ew.EdgewiseError, match="wrong checksum"):
        fetch("table.csv", URL, None, repacked)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("zinc.csv", b"SMILES,SPLIT\nCC,train\nCO,test\nCN,train\nCF,test_scaffolds\n"),
        ("zinc.csv.gz", gzip.compress(b"SMILES\nCC\nCN\n", mtime=0)),
    ],
    ids=["public", "repacked"],
)
def test_only_the_training_part_of_zinc_is_sampled(tmp_path, monkeypatch, name, content):
    (tmp_path / name).write_bytes(content)
    monkeypatch.setattr(molecules, "fetch", lambda *_: tmp_path / name)
    assert {text for seed in range(9) for text in molecules.sample_zinc(2, seed)} == {"CC", "CN"}
