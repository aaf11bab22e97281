"""Drawing an explanation of any graph."""

from collections.abc import Callable, Sequence

import networkx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize

MOST_EDGES = 300
MOST_LABELS = 60
COLOURS = LinearSegmentedColormap.from_list("edgewise", ["#c9ced6", "#f2a65a", "#b3261e"])
Label = Callable[[int], object] | None


def draw_graph(graph: networkx.Graph, centres: Sequence[int], ax: Axes | None, label: Label = None) -> Axes:
    """Of a large graph, only the best edges are drawn, and the title says so."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    edges = sorted(graph.edges(data="score"), key=lambda edge: edge[2])
    shown = networkx.DiGraph() if graph.is_directed() else networkx.Graph()
    if len(edges) > MOST_EDGES:
        ax.set_title(f"The best {MOST_EDGES} of {len(edges):,} edges", fontsize=10)
    elif len(graph) <= MOST_EDGES:
        shown.add_nodes_from(graph)
    shown.add_nodes_from(centres)
    shown.add_weighted_edges_from(edges[-MOST_EDGES:], weight="score")
    places = lay_out(shown)
    scores = np.array([score for *_, score in shown.edges(data="score")])
    if len(scores):
        scale = ScalarMappable(Normalize(scores.min(), scores.max()), COLOURS)
        strength = np.asarray(scale.norm(scores))
        networkx.draw_networkx_edges(
            shown,
            places,
            ax=ax,
            width=list(1.5 + 3 * strength),
            edge_color=scale.to_rgba(scores),
            node_size=200,
        )
        ax.figure.colorbar(scale, ax=ax, label="score", shrink=0.7)
    draw_nodes(shown, places, centres, ax, label)
    return ax


def lay_out(graph: networkx.Graph) -> dict:
    """Each connected part gets a square with an area like its size, and the squares are set in rows."""
    plain = graph.to_undirected()
    places: dict = {}
    parts = sorted(map(sorted, networkx.connected_components(plain)), key=len, reverse=True)
    sides = np.sqrt(list(map(len, parts)))
    x = y = height = 0.0
    for part, side in zip(map(plain.subgraph, parts), sides, strict=True):
        own = networkx.spring_layout(part, seed=0, iterations=200)
        own = networkx.kamada_kawai_layout(part, pos=own) if len(part) > 2 else own
        if x + side > 1.3 * np.sqrt(len(graph)):
            x, y, height = 0.0, y - height, 0.0
        places |= {node: 0.4 * side * place + (x + side / 2, y - side / 2) for node, place in own.items()}
        x, height = x + side, max(height, side)
    return places


def draw_nodes(graph: networkx.Graph, places: dict, centres: Sequence[int], ax: Axes, label: Label) -> None:
    labelled = len(graph) <= MOST_LABELS
    colours = ["#7fb2e5" if node in centres else "#e4e7eb" for node in graph]
    networkx.draw_networkx_nodes(graph, places, ax=ax, node_size=200 if labelled else 25, node_color=colours)
    for node in graph if labelled else ():
        name, (x, y) = node if label is None else label(node), places[node]
        ax.text(x, y, str(name), fontsize=8, ha="center", va="center", parse_math=False)
    ax.set_axis_off()
