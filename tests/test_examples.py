import json
import runpy
from pathlib import Path

import pytest
import torch
import zoo

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted(path for path in (ROOT / "examples").iterdir() if path.is_file())


def like_cora(*_):
    graph = zoo.graph(200, 300)
    graph.y, graph.train_mask = graph.x[:, :3].argmax(1), torch.arange(200) < 150
    graph.test_mask = ~graph.train_mask
    return [graph]


def run(path):
    if path.suffix == ".py":
        return runpy.run_path(path)
    names, cells = {}, json.loads(path.read_text(encoding="utf-8"))["cells"]
    exec("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"), names)
    return names


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_is_in_the_manual_and_beats_random_edges(path, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("torch_geometric.datasets.Planetoid", like_cora)
    assert f"(../examples/{path.name})" in (ROOT / "docs" / "quick-start.md").read_text(encoding="utf-8")
    with torch.random.fork_rng():
        assert run(path)["evaluation"].beats_random
