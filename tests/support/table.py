"""Tries each entry of the catalogue. Run as a script, it writes the table in docs/support.md."""

import sys
from pathlib import Path

from torch import nn

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "tests"))

import zoo  # noqa: E402
from support.catalogue import CATALOGUE, LAYERS, LEFT_OUT, MODELS, graphs  # noqa: E402

import edgewise as ew  # noqa: E402
from edgewise.analyses.checkup import examine  # noqa: E402
from edgewise.core.numbers import seeded  # noqa: E402

PAGE = ROOT / "docs" / "support.md"
START = "<!-- The rest is written by `python tests/support/table.py`. -->"
HEADER = "| Name | Delete | Scale | Replace |\n|---|---|---|---|"
CAUSES = {
    "gradients off": "runs with gradients off",
    "no PyG MessagePassing": "has no messages to reach",
    "does not have": "makes new edges from the graph's",
    "outside its layers": "also reads edges outside its messages",
}


class Holder(nn.Module):
    def __init__(self, layer, run):
        super().__init__()
        self.layer, self.run = layer, run

    def forward(self, graph):
        return self.run(self.layer, graph) if self.run else self.layer(graph.x, graph.edge_index)


def set_up(name):
    """A target, and the graphs for it."""
    entry = CATALOGUE[name]
    with seeded(0):
        model = Holder(entry.make(), entry.run)
    data = [zoo.typed_graph(seed) for seed in range(4)] if entry.typed else graphs()
    alone = name in (
        "WLConv",
        "HANConv",
    )  # one numbers its colours, and one weighs edge types, over its batch
    target = ew.Target(model, batched=not alone, **entry.target)
    return target, data if target.level == "graph" else data[0]


def row(name, found):
    def cell(operation, good):
        fault = found.faults.get(operation)
        return next((f"No: {CAUSES[key]}" for key in CAUSES if key in fault), fault) if fault else good

    scaling = cell("scale", "Equals deletion" if found.exact else "Approximate")
    replacing = "No" if "replace" in found.faults else "Yes"
    return f"| `{name}` | {cell('delete', 'Yes')} | {scaling} | {replacing} |"


def summary(rows):
    masked = sum(line.endswith("| Yes |") for line in rows)
    share = f"{masked} ({masked / len(rows):.0%})"
    return f"Of these {len(rows)}, all can have edges deleted, and {share} can be masked."


def left_out():
    return "\n".join(f"- {why}: `{names.replace(' ', '`, `')}`." for why, names in LEFT_OUT.items())


if __name__ == "__main__":
    rows = {name: row(name, examine(*set_up(name))) for name in CATALOGUE}
    parts = [PAGE.read_text(encoding="utf-8").split(START)[0] + START, summary(rows.values())]
    for title, names in (("Layers", LAYERS), ("Models", MODELS)):
        parts += [f"## {title}", "\n".join([HEADER, *map(rows.get, names)])]
    PAGE.write_text("\n\n".join([*parts, "## Left out", left_out()]) + "\n", encoding="utf-8")
