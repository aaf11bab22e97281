"""Drawing an explanation's kept edges, layer by layer."""

from collections.abc import Sequence

import networkx
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation
from edgewise.core.labels import as_labels, edge_labels
from edgewise.report.graph import MOST_EDGES, draw_nodes, lay_out

KEPT, SHUT, PANELS_IN_A_ROW = "#b3261e", "#d5d9df", 4


def draw_layers(explanation: Explanation, labels: Sequence[str] | None, groups: Sequence | None) -> Figure:
    """Of a large graph, only the best edges are drawn, and the title says so."""
    gates, sent, ends = explanation.gates, explanation.sent, explanation.edge_index.T.numpy()
    if gates is None or sent is None:
        raise InputError("This explanation has no gates. Use plot(), or an explainer such as GraphMask.")
    if labels is not None and len(labels) <= ends.max(initial=-1):
        raise InputError(f"There are {len(labels)} labels. Give one for each node of the graph.")
    rows, columns = -(-len(gates) // PANELS_IN_A_ROW), min(len(gates), PANELS_IN_A_ROW)
    figure = Figure(figsize=(max(4 * columns, 5), 4 * rows + 0.4), layout="constrained")
    colours = _colours(figure, explanation, groups)
    shown = np.sort(explanation.scores.argsort(descending=True, stable=True)[:MOST_EDGES].numpy())
    if len(shown) < len(ends):
        figure.suptitle(f"The best {MOST_EDGES} of {len(ends):,} edges", fontsize=10)
    graph = networkx.Graph(ends[shown].tolist())
    graph.add_nodes_from(explanation._centres)
    places, schema = lay_out(graph), explanation._schema
    label = labels.__getitem__ if labels is not None else schema.label if schema else None
    for layer, (kept, carried) in enumerate(zip(gates.numpy(), sent.numpy(), strict=True)):
        ax = figure.add_subplot(rows, columns, layer + 1)
        name = f"Layer {layer}" if len(gates) > 1 else "All layers"
        ax.set_title(f"{name}: {kept.sum()} of {carried.sum()} kept", fontsize=10)
        networkx.draw_networkx_edges(graph, places, ax=ax, edge_color=SHUT)
        draw_arrows(ax, places, ends[shown[kept[shown]]], [colours[edge] for edge in shown[kept[shown]]])
        draw_nodes(graph, places, explanation._centres, ax, label)
    return figure


def draw_arrows(ax: Axes, places: dict, ends: np.ndarray, colours: list) -> None:
    """Each bends a little, so that the two directions of an edge can both be seen."""
    edges = list(map(tuple, ends.tolist()))
    networkx.draw_networkx_edges(
        networkx.DiGraph(edges),
        places,
        edges,
        ax=ax,
        edge_color=colours,
        width=1.8,
        node_size=200,
        connectionstyle="arc3,rad=0.15",
    )


def _colours(figure: Figure, explanation: Explanation, groups: Sequence | None) -> list:
    if groups is None:
        return [KEPT] * len(explanation.edge_ids)
    names, numbers = np.unique(edge_labels(explanation, as_labels(groups)), return_inverse=True)
    palette = colormaps["tab10" if len(names) <= 10 else "tab20"]
    if len(names) > palette.N:
        raise InputError(
            f"There are {len(names)} groups, and {palette.N} can be told apart by colour. Merge some."
        )
    keys = [Line2D([], [], color=palette(number), linewidth=2) for number in range(len(names))]
    legend = figure.legend(keys, list(map(str, names)), loc="outside lower center", ncols=5, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return [palette(number) for number in numbers]
