"""The result of explaining one graph or node."""

import base64
import io
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from edgewise.core.checks import check_ratio
from edgewise.core.edges import mean_by, pair_directions, top_within
from edgewise.core.errors import InputError

if TYPE_CHECKING:
    import networkx
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from torch_geometric.data import Data
    from torch_geometric.explain import Explanation as PyGExplanation


class Explanation:
    """A score for each edge of one graph, or of one node's receptive field. Immutable.

    Args:
        edge_index: The end points of the covered edges, numbered as in the input.
        scores: One finite number per covered edge. Higher matters more.
        edge_ids: The covered columns of the input's `edge_index`. By default, all in order.
        gates: For per-layer methods, booleans of shape [layers, edges].
        sent: Of that shape, the messages that exist and can reach the output. By default, all.
        diagnostics: Figures that the method reports about its own result.
        node: The node explained, at node level.
        node_count: The size of the input graph. By default, the last end point plus one.
        directed: Keep the two directions apart, even if every covered edge has its reverse.
    """

    def __init__(
        self,
        edge_index: Tensor,
        scores: Tensor,
        *,
        edge_ids: Tensor | None = None,
        gates: Tensor | None = None,
        sent: Tensor | None = None,
        diagnostics: Mapping[str, float] | None = None,
        node: int | None = None,
        node_count: int | None = None,
        directed: bool = False,
    ) -> None:
        edge_index, scores = torch.as_tensor(edge_index), torch.as_tensor(scores)
        count = edge_index.size(1)
        self._edge_index = _own(edge_index)
        self._scores = _own(scores if scores.is_floating_point() else scores.float())
        self._edge_ids = torch.arange(count) if edge_ids is None else _own(torch.as_tensor(edge_ids))
        self._gates = None if gates is None else _own(torch.as_tensor(gates).bool())
        self._sent = None if sent is None else _own(torch.as_tensor(sent).bool())
        self._diagnostics = dict(diagnostics or {})
        self._node = node
        self._node_count = node_count
        self._directed = directed
        if scores.shape != (count,) or self._edge_ids.shape != (count,) or not scores.isfinite().all():
            raise InputError(f"An explanation of {count} edges needs one finite score and one id for each.")
        shapes = {bits.shape for bits in (self._gates, self._sent) if bits is not None}
        if len(shapes) > 1 or any(shape[1:] != (count,) for shape in shapes):
            raise InputError(f"gates and sent must both have the shape [layers, {count}].")

    @classmethod
    def _adopt(cls, **parts: object) -> "Explanation":
        """From checked parts that nobody else holds. Checking each would cost as much as a small model."""
        explanation = object.__new__(cls)
        whole = {"gates": None, "sent": None, "diagnostics": {}} | parts
        vars(explanation).update({f"_{name}": part for name, part in whole.items()})
        return explanation

    # Tensors cannot be made read-only, so each of these hands out a copy.
    @property
    def edge_ids(self) -> Tensor:
        """The columns of the input's `edge_index` that the explanation covers."""
        return self._edge_ids.clone()

    @property
    def edge_index(self) -> Tensor:
        """Those edges' end points."""
        return self._edge_index.clone()

    @property
    def scores(self) -> Tensor:
        """One score per entry of `edge_ids`."""
        return self._scores.clone()

    @property
    def gates(self) -> Tensor | None:
        """Which edges each layer keeps, [layers, edges], or None for a method without gates."""
        return None if self._gates is None else self._gates.clone()

    @property
    def sent(self) -> Tensor | None:
        """Which messages there were to keep: those that a layer sends, and that can reach the output."""
        if self._gates is None:
            return None
        return torch.ones_like(self._gates) if self._sent is None else self._sent.clone()

    @property
    def diagnostics(self) -> dict[str, float]:
        """What the method says of its own result, such as the completeness error of integrated gradients."""
        return dict(self._diagnostics)

    @property
    def node(self) -> int | None:
        """The node explained, or None for a whole graph."""
        return self._node

    @cached_property
    def _units(self) -> Tensor:
        if self._directed:
            return torch.arange(len(self._scores))
        return pair_directions(self._edge_index, torch.zeros_like(self._edge_ids))

    def top(self, ratio: float) -> Tensor:
        """The ids of the best edges, best first: max(1, round(ratio × count)) units.

        The unit is the undirected edge, with both its directions, where the graph is undirected.
        """
        check_ratio(ratio)
        unit_scores = mean_by(self._scores, self._units)
        chosen = top_within(unit_scores, torch.zeros(len(unit_scores), dtype=torch.long), ratio)
        order = self._units.argsort(stable=True)
        order = order[unit_scores[self._units[order]].argsort(descending=True, stable=True)]
        return self._edge_ids[order[chosen[self._units[order]]]]

    def to_networkx(self) -> "networkx.Graph":
        """The covered edges, each with its `score`: directed if the graph is, a multigraph if it must be."""
        import networkx

        firsts = torch.zeros(len(self._units.unique()), dtype=torch.long)
        firsts.scatter_reduce_(0, self._units, torch.arange(len(self._units)), "amin", include_self=False)
        ends = self._edge_index[:, firsts]
        directed = self._directed or bool(len(firsts) == len(self._units) and (ends[0] != ends[1]).any())
        repeated = ends.size(1) > 1 and ends.unique(dim=1).size(1) < ends.size(1)
        kinds = [[networkx.Graph, networkx.MultiGraph], [networkx.DiGraph, networkx.MultiDiGraph]]
        graph = kinds[directed][repeated]()
        graph.add_nodes_from(range(self._node_count or 0) if self._node is None else [self._node])
        scores = mean_by(self._scores, self._units).tolist()
        graph.add_weighted_edges_from(zip(*ends.tolist(), scores, strict=True), weight="score")
        return graph

    def to_pyg(self, graph: "Data | None" = None) -> "PyGExplanation":
        """PyG's `Explanation`, with the scores as `edge_mask`.

        Given the input graph, it has all of that graph's edges and features. Uncovered edges score 0.
        """
        from torch_geometric.explain import Explanation as PyGExplanation

        index = {} if self._node is None else {"index": self._node}
        if graph is None:
            return PyGExplanation(
                edge_index=self.edge_index, edge_mask=self.scores, num_nodes=self._node_count, **index
            )
        edges = graph.edge_index.cpu()
        if (self._edge_ids >= edges.size(1)).any() or not torch.equal(
            edges[:, self._edge_ids], self._edge_index
        ):
            raise InputError("This explanation belongs to another graph. Pass the one that was explained.")
        mask = self._scores.new_zeros(edges.size(1)).index_copy(0, self._edge_ids, self._scores)
        return PyGExplanation(**{**graph.to_dict(), "edge_mask": mask.to(graph.edge_index.device), **index})

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the edges, darker and thicker where they score higher."""
        from edgewise.report.graph import draw_graph

        return draw_graph(self.to_networkx(), self._node, ax)

    def plot_layers(self, labels: Sequence[str] | None = None, groups: Sequence | None = None) -> "Figure":
        """Draw the kept edges, a panel for each layer.

        Args:
            labels: A name for each node of the input graph.
            groups: A name or number for each column of its `edge_index`. Each group gets a colour.
        """
        from edgewise.report.layers import draw_layers

        return draw_layers(self, labels, groups)

    def __repr__(self) -> str:
        subject = "graph" if self._node is None else f"node {self._node}"
        return f"Explanation({subject}, {len(self._scores)} edges, top={self.top(0.1)[:6].tolist()})"

    def _repr_html_(self) -> str:
        from matplotlib.figure import Figure

        figure, picture = Figure(figsize=(5, 4), layout="constrained"), io.BytesIO()
        self.plot(figure.subplots())
        figure.savefig(picture, format="png")
        encoded = base64.b64encode(picture.getvalue()).decode()
        return f'<img alt="{self!r}" src="data:image/png;base64,{encoded}">'


def _own(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", copy=True)
