"""Small archives in Mutagenicity's format."""

from zipfile import ZipFile

import pooch

from edgewise.datasets import mutagenicity


def write_archive(path, molecules):
    """Each molecule is (elements, bonds, marked bonds, whether it is a mutagen), counting atoms from 0."""
    parts = {part: [] for part in ("A", "graph_indicator", "graph_labels", "node_labels", "edge_gt")}
    for number, (elements, bonds, marked, mutagen) in enumerate(molecules, 1):
        first = len(parts["node_labels"]) + 1
        for u, v in bonds:
            parts["A"] += [f"{first + u}, {first + v}", f"{first + v}, {first + u}"]
            parts["edge_gt"] += [int((u, v) in marked)] * 2
        parts["graph_indicator"] += [number] * len(elements)
        parts["node_labels"] += map(mutagenicity.ELEMENTS.index, elements)
        parts["graph_labels"].append(0 if mutagen else 1)
    path.parent.mkdir(exist_ok=True)
    with ZipFile(path, "w") as archive:
        for part, lines in parts.items():
            archive.writestr(f"Mutagenicity_{part}.txt", "\n".join(map(str, lines)) + "\n")
    return path


def stand_in(monkeypatch, folder, molecules):
    path = write_archive(folder / "mutagenicity" / "Mutagenicity.zip", molecules)
    monkeypatch.setenv("EDGEWISE_DATA", str(folder))
    monkeypatch.setattr(mutagenicity, "SHA256", pooch.file_hash(str(path)))
    return path


def chain(length, end, mutagen):
    """A carbon chain that ends in `end[0]`, which carries `end[1]` and `end[2]`."""
    group = [(length, length + 1), (length, length + 2)]
    bonds = [(atom, atom + 1) for atom in range(length)] + group
    return "C" * length + end, bonds, group if end in ("NOO", "NHH") else [], mutagen
