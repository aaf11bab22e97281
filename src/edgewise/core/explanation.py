"""The result of explaining one graph, node or link."""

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
from edgewise.core.hetero import Schema
from edgewise.core.subjects import spans_of

if TYPE_CHECKING:
    import networkx
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from torch_geometric.data import Data
    from torch_geometric.explain import Explanation as PyGExplanation
    from torch_geometric.typing import EdgeType


class Explanation:
    """A score for each edge of one graph, or of the receptive field of one node or link. Immutable.

    Args:
        edge_index: The end points of the covered edges, numbered as in the input.
        scores: One finite number per covered edge. Higher matters more.
        edge_ids: The covered columns of the input's `edge_index`. By default, all in order.
        gates: For per-layer methods, booleans of shape [layers, edges].
        sent: Of that shape, the messages that exist and can reach the output. By default, all.
        diagnostics: Figures that the method reports about its own result.
        node: The node explained, at node level.
        link: The two ends of the link explained, at link level.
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
        link: tuple[int, int] | None = None,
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
        self._centres = tuple(map(int, link or (() if node is None else [node])))
        self._subject_type: str | EdgeType | None = None
        self._schema: Schema | None = None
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
    def level(self) -> str:
        """What was explained: "graph", "node" or "link"."""
        return ("graph", "node", "link")[len(self._centres)]

    @property
    def node(self) -> int | None:
        """The node explained, or None. In a heterogeneous graph it is numbered within its type."""
        return self._own_numbers()[0] if self.level == "node" else None

    @property
    def link(self) -> tuple[int, ...] | None:
        """The two ends of the link explained, or None."""
        return self._own_numbers() if self.level == "link" else None

    @property
    def subject_type(self) -> "str | EdgeType | None":
        """In a heterogeneous graph, the type of that node or link."""
        return self._subject_type

    def by_type(self) -> "dict[EdgeType, Explanation]":
        """Of a heterogeneous graph, the part for each edge type, numbered as in that type's `edge_index`."""
        if self._schema is None:
            raise InputError("This explanation has no edge types. by_type is for those of a HeteroData.")
        parts = {}
        for name, span in self._schema.edges.items():
            own = (self._edge_ids >= span.start) & (self._edge_ids < span.stop)
            firsts = torch.tensor([[self._schema.nodes[end].start] for end in name[::2]])
            parts[name] = Explanation(
                self._edge_index[:, own] - firsts,
                self._scores[own],
                edge_ids=self._edge_ids[own] - span.start,
                gates=None if self._gates is None else self._gates[:, own],
                sent=None if self._sent is None else self._sent[:, own],
                directed=self._directed or name[0] != name[-1],
            )
        return parts

    def _own_numbers(self) -> tuple[int, ...]:
        spans = spans_of(self._schema, self._subject_type, 0, len(self._centres))
        return tuple(centre - span.start for centre, span in zip(self._centres, spans, strict=True))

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
        from edgewise.report.conversions import to_networkx

        return to_networkx(self)

    def to_pyg(self, graph: "Data | None" = None) -> "PyGExplanation":
        """PyG's `Explanation`, with the scores as `edge_mask`.

        Given the input graph, it has all of that graph's edges and features. Uncovered edges score 0. For
        a heterogeneous graph it is a `HeteroExplanation`.
        """
        from edgewise.report.conversions import to_pyg

        return to_pyg(self, graph)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the edges, darker and thicker where they score higher."""
        from edgewise.report.graph import draw_graph

        return draw_graph(self.to_networkx(), self._centres, ax, self._schema.label if self._schema else None)

    def plot_layers(self, labels: Sequence[str] | None = None, groups: Sequence | None = None) -> "Figure":
        """Draw the kept edges, a panel for each layer.

        Args:
            labels: A name for each node of the input graph.
            groups: A name or number for each column of its `edge_index`. Each group gets a colour.
        """
        from edgewise.report.layers import draw_layers

        return draw_layers(self, labels, groups)

    def __repr__(self) -> str:
        subject = " ".join(map(str, [self.level, *filter(None, [self._subject_type]), *self._own_numbers()]))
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
