"""The forms in which users hold a graph's edges. Inside edgewise there is only `edge_index`."""

import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.typing import EdgeType

from edgewise.core.edges import match
from edgewise.core.errors import InputError

if TYPE_CHECKING:
    from edgewise.core.hetero import Schema

_VALUES = "edge_weight_in_matrix"


@dataclass(frozen=True)
class Shown:
    """A graph as the model takes it, in tensors of its own: models write into their inputs."""

    graph: Data | HeteroData
    rows: dict[str, Tensor] = field(default_factory=dict)  # of each node type's nodes
    columns: dict[EdgeType, Tensor] = field(default_factory=dict)  # of each edge type's edges


class Form:
    """An edge list."""

    def show(self, graph: Data) -> Shown:
        return Shown(copy.copy(graph).apply(Tensor.clone))

    def schema(self, index: int) -> "Schema | None":
        """Of the user's graph with this number, if it is heterogeneous."""
        return None


@dataclass(frozen=True)
class Matrix(Form):
    """A dense or sparse adjacency matrix. Its edges are numbered row by row."""

    key: str
    layout: torch.layout
    listed: bool  # the graphs have an edge list too

    @classmethod
    def of(cls, graph: Data) -> "Matrix | None":
        for key in ("adj_t", "adj", "edge_index"):
            if key not in graph or (key == "edge_index" and _is_plain(graph[key])):
                continue
            if not isinstance(graph[key], Tensor):
                raise InputError(
                    f"{key} is a {type(graph[key]).__name__}. Make it a torch tensor, dense or sparse, as "
                    "with ToSparseTensor(layout=torch.sparse_csr)."
                )
            return cls(key, graph[key].layout, key != "edge_index" and "edge_index" in graph)
        return None

    def flatten(self, graph: Data, number: int) -> Data:
        matrix = graph.get(self.key)
        if not isinstance(matrix, Tensor) or matrix.dim() < 2 or matrix.size(0) != matrix.size(1):
            raise InputError(f"Graph {number} needs {self.key} to be a square matrix, with a row per node.")
        entries = (
            matrix.to_sparse(2) if matrix.layout == torch.strided else matrix.to_sparse_coo()
        ).coalesce()
        edges, values = self._turn(entries.indices()), entries.values()
        flat = Data(**{key: value for key, value in graph.items() if key != self.key})
        if "edge_index" in flat:
            order = match(flat.edge_index, edges)
            if len(order) != len(values) or (order < 0).any():
                raise InputError(
                    f"Graph {number} has {self.key} and edge_index, with different edges. Remove the one "
                    "that the model does not read."
                )
            edges, values = flat.edge_index, values[order]
        flat.edge_index, flat[_VALUES], flat.num_nodes = edges, values, len(matrix)
        return flat

    def show(self, graph: Data) -> Shown:
        shown, count = super().show(graph).graph, graph.num_nodes
        values = shown.pop(_VALUES)
        shape, entries = (count, count, *values.shape[1:]), self._turn(graph.edge_index)
        matrix = torch.sparse_coo_tensor(entries, values, shape, check_invariants=False).coalesce()
        shown[self.key] = (
            matrix.to_dense() if self.layout == torch.strided else matrix.to_sparse(layout=self.layout)
        )
        if not self.listed and self.layout != torch.strided:  # PyG's models take either under that name
            shown.edge_index = shown[self.key]
        elif not self.listed and "edge_weight" not in shown and (values != 1).any():
            shown.edge_weight = values
        return Shown(shown)

    def _turn(self, edges: Tensor) -> Tensor:
        """PyG's layers read any sparse matrix as transposed, whatever its name."""
        return edges if self.key == "adj" and self.layout == torch.strided else edges.flip(0)


def _is_plain(edges: object) -> bool:
    return not isinstance(edges, Tensor) or edges.layout == torch.strided
