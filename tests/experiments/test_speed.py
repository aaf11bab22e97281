import json
import os
import time

import networkx
import pytest
import torch
from cli.driving import succeed

from edgewise.chem.molecules import parse_all
from edgewise.experiments import contests, speed


def test_the_table_holds_every_method_and_case(monkeypatch, tmp_path):
    for name, value in {"MOLECULES": 2, "FACTOR": 2, "LARGEST_ATOMS": 40, "HUB_DEGREE": 10}.items():
        monkeypatch.setattr(speed, name, value)
    monkeypatch.setattr(speed, "in_a_new_process", lambda job, *arguments: job(*arguments))
    monkeypatch.setattr(contests, "MOST_REPEATS", 1)
    printed = succeed("bench", "speed", "--out", tmp_path / "out").out
    runs = json.loads((tmp_path / "out" / "results.json").read_text(encoding="utf-8"))["runs"]
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in printed.split("\n\n")[1].splitlines()
    )
    shown = {
        (row[0], case): cell for row in rows for case, cell in zip(header[1:], row[1:], strict=True) if cell
    }
    assert len(shown) == len(runs) == 4 * 5 + 3 * 4
    for run in runs:
        assert run["count"] == {speed.BASE: 2, speed.MORE: 4, speed.LARGER: 2}.get(run["case"], 1)
        throughput = float(shown[run["method"], run["case"]].replace(",", ""))
        assert throughput == pytest.approx(run["count"] / run["seconds"], rel=0.06)


def test_chained_molecules_are_one_molecule():
    graph = speed.chained(list(parse_all(["CCO", "c1ccccc1", "CN"])[0].values()))
    assert graph.is_undirected() and networkx.is_connected(networkx.Graph(graph.edge_index.T.tolist()))
    assert (graph.num_nodes, graph.num_edges, len(graph.edge_attr)) == (11, 22, 22)


def test_memory_that_is_freed_again_is_seen():
    with speed.watching_memory() as sizes:
        block, seen = torch.ones(25_000_000), len(sizes)
        while len(sizes) < seen + 2:
            time.sleep(0.01)
        del block
    assert 90e6 < max(sizes) - sizes[0] < 150e6


def test_each_measurement_has_its_own_process():
    assert speed.in_a_new_process(os.getpid) != os.getpid()
