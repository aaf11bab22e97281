import pooch
import pytest
from datasets.archives import chain, stand_in

import edgewise as ew
from edgewise.datasets.mutagenicity import ELEMENTS, load_mutagenicity, nitrogen_rule

MOLECULES = [chain(1, "NOO", True), chain(2, "COO", True), chain(3, "NHC", False), chain(2, "NHH", True)]


def test_graphs_come_back_as_written_without_unmarked_mutagens(monkeypatch, tmp_path):
    stand_in(monkeypatch, tmp_path, MOLECULES)
    for graph, (elements, bonds, marked, mutagen) in zip(
        load_mutagenicity(), [MOLECULES[0], *MOLECULES[2:]], strict=True
    ):
        assert "".join(ELEMENTS[kind] for kind in graph.x.argmax(1)) == elements
        assert graph.edge_index.T.tolist() == [ends for u, v in bonds for ends in ([u, v], [v, u])]
        assert graph.edge_truth.tolist() == [bond in marked for bond in bonds for _ in "uv"]
        assert graph.y.tolist() == [mutagen]


def test_the_rule_marks_nitrogens_bonds_to_oxygen_and_hydrogen(monkeypatch, tmp_path):
    stand_in(monkeypatch, tmp_path, [*MOLECULES[::2], chain(1, "COH", False)])
    rules = [nitrogen_rule(graph)[::2].tolist() for graph in load_mutagenicity()]
    assert rules == [[0, 1, 1], [0, 0, 0, 1, 0], [0, 0, 0]]


def test_a_changed_or_missing_file_names_its_cure(monkeypatch, tmp_path):
    path = stand_in(monkeypatch, tmp_path, MOLECULES)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ew.EdgewiseError, match="wrong checksum"):
        load_mutagenicity()
    path.unlink()
    with pytest.raises(ew.EdgewiseError, match="unset EDGEWISE_DATA"):
        load_mutagenicity()


def test_a_failed_download_says_where_to_put_the_file(monkeypatch):
    def offline(*arguments):
        raise ConnectionError

    monkeypatch.delenv("EDGEWISE_DATA", raising=False)
    monkeypatch.setattr(pooch, "retrieve", offline)
    with pytest.raises(ew.EdgewiseError, match=r"FOLDER/mutagenicity/Mutagenicity\.zip"):
        load_mutagenicity()
