"""What the model is shown in one call: a whole batch or, if it cannot take one, a single graph of it."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import Batch, Data
from torch_geometric.typing import EdgeType

from edgewise.core.edges import rank_within
from edgewise.core.forms import Shown
from edgewise.core.instances import Instances


@dataclass(frozen=True)
class View:
    flat: Data  # with one edge list, which the model never gets to change
    shown: Shown
    first_row: int  # of its nodes in the batch
    first_column: int  # of its edges
    count: int  # of instances
    centres: Tensor | None  # [ends, instances], numbered as the model sees them
    subject_type: str | EdgeType | None


def views(instances: Instances, graph: Data, alone: bool) -> Iterator[View]:
    """`graph` is the batch's, perhaps with other edges."""
    source, everyone = instances.source, slice(None)
    for flat, row, column in _singly(graph, instances.per_edge) if alone else [(graph, 0, 0)]:
        shown, centres, kind = source.form.show(flat), instances.centres, source.subject_type
        if centres is not None:
            own = (centres[0] >= row) & (centres[0] < row + flat.num_nodes) if alone else everyone
            centres = centres[:, own] - row
            if kind is not None:
                centres = rank_within(flat.x[:, 0])[centres]
            if len(centres) == 2:
                store = shown.graph if kind is None else shown.graph[kind]
                store.update({key: value[own].clone() for key, value in instances.per_link.items()})
                store.edge_label_index = centres.clone()
        count = centres.size(1) if centres is not None else 1 if alone else len(instances)
        yield View(flat, shown, row, column, count, centres, kind)


def _singly(graph: Data, per_edge: list[str]) -> Iterator[tuple[Data, int, int]]:
    node_counts = graph.batch.bincount().tolist()
    edge_counts = graph.batch[graph.edge_index[0]].bincount(minlength=len(node_counts)).tolist()
    total, joined, row, column = graph.num_nodes, isinstance(graph, Batch), 0, 0
    for number, (nodes, edges) in enumerate(zip(node_counts, edge_counts, strict=True)):
        own = {}
        for key, value in graph.items():
            length = (
                len(value) if isinstance(value, list) or (isinstance(value, Tensor) and value.dim()) else -1
            )
            if key in per_edge:
                own[key] = value[column : column + edges]
            elif isinstance(value, Tensor) and length == total:
                own[key] = value[row : row + nodes]
            elif not joined:
                own[key] = value
            elif length > 0 and length % len(node_counts) == 0 and "index" not in key:
                size = length // len(node_counts)
                own[key] = value[number] if isinstance(value, list) else value[number * size :][:size]
        batch = own.pop("given_batch", torch.zeros_like(graph.batch[:nodes]))
        own |= {
            "edge_index": graph.edge_index[:, column : column + edges] - row,
            "batch": batch,
            "ptr": pad(batch.bincount().cumsum(0), (1, 0)),
            "num_nodes": nodes,
            "num_graphs": int(batch.max()) + 1,
        }
        yield Data.from_dict(own), row, column
        row, column = row + nodes, column + edges
