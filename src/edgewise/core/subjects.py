"""The nodes or links to explain, as the user names them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.typing import EdgeType

from edgewise.core.edges import match
from edgewise.core.errors import InputError
from edgewise.core.hetero import Schema

_Numbers: TypeAlias = int | Sequence[int] | Tensor
_Pairs: TypeAlias = Sequence[Sequence[int]] | Sequence[int] | Tensor
Nodes: TypeAlias = _Numbers | str | tuple[str, _Numbers | None]
Links: TypeAlias = _Pairs | EdgeType | tuple[EdgeType, _Pairs | None]


@dataclass(frozen=True)
class Subjects:
    centres: Tensor  # [ends, count], numbered as in the one edge list
    kind: str | EdgeType | None
    per_link: dict[str, Tensor]  # attributes such as `edge_label_type`, with a row for each


def find_subjects(
    graph: Data | HeteroData, flat: Data, schema: Schema | None, level: str, chosen: Any
) -> Subjects:
    if schema is not None and level == "link" and chosen is None:
        labelled = list(graph.collect("edge_label_index", allow_empty=True))
        chosen = labelled[0] if len(labelled) == 1 else None
    kind, chosen = (None, chosen) if schema is None else _split_type(level, chosen, schema)
    spans = spans_of(schema, kind, flat.num_nodes, 1 if level == "node" else 2)
    if level == "node":
        centres, per_link = as_nodes(chosen, len(spans[0]))[None], {}
    else:
        store = flat if kind is None else graph[kind] if kind in graph.edge_types else {}
        if chosen is None and (chosen := store.get("edge_label_index", store.get("edge_index"))) is None:
            raise InputError(f"The graph has no edges of type {kind}. Pass links=({kind}, pairs).")
        centres = as_links(chosen, list(map(len, spans)))
        per_link = _of_links(store, centres)
    return Subjects(centres + torch.tensor([[span.start] for span in spans]), kind, per_link)


def _of_links(store: Any, links: Tensor) -> dict[str, Tensor]:
    """Links are known by their ends. Those that the graph does not list have no attributes."""
    listed = store.get("edge_label_index")
    if listed is None:
        return {}
    named = {key: value for key, value in store.to_dict().items() if key.startswith("edge_label_")}
    values = {
        key: own.cpu()
        for key, own in named.items()
        if key != "edge_label_index" and len(own) == listed.size(1)
    }
    if not values or torch.equal(listed := listed.cpu(), links):
        return values
    distinct, places = links.unique(dim=1, return_inverse=True)
    if ((rows := match(distinct, listed)) < 0).any():
        return {}
    pairs, pair_of = listed.unique(dim=1, return_inverse=True)
    copies = match(pairs, listed)[pair_of]  # the first column with the same ends
    for key, own in values.items():
        differs = (own != own[copies]).reshape(len(own), -1).any(1)
        if torch.isin(rows, copies[differs]).any():
            raise InputError(
                f"One of these links is in edge_label_index twice, each time with another {key}. List only "
                "the links to explain there, and leave out links=."
            )
    return {key: own[rows[places]] for key, own in values.items()}


def spans_of(schema: Schema | None, kind: str | EdgeType | None, node_count: int, ends: int) -> list[range]:
    if schema is None or kind is None:
        return [range(node_count)] * ends
    spans = [schema.nodes[name] for name in schema.node_types(kind)]
    if not all(spans):
        raise InputError(f"The graph has no nodes for {kind!r}. Name another type.")
    return spans


def _split_type(level: str, chosen: Any, schema: Schema) -> tuple[Any, Any]:
    def is_type(value: object) -> bool:
        if level == "node":
            return isinstance(value, str)
        return isinstance(value, tuple) and len(value) == 3 and all(isinstance(name, str) for name in value)

    if is_type(chosen):
        return chosen, None
    if isinstance(chosen, tuple | list) and len(chosen) == 2 and is_type(chosen[0]):
        return chosen[0], chosen[1]
    example = (
        f"{next(iter(schema.nodes))!r}, [0, 1]" if level == "node" else f"{next(iter(schema.edges))}, pairs"
    )
    raise InputError(f"In a heterogeneous graph, name the type too, as in {level}s=({example}).")


def as_links(links: Any, node_counts: list[int]) -> Tensor:
    """From [2, links], as PyG has them, or from a list of pairs. Two pairs in a list are read as pairs."""
    wanted = f"links must be a tensor of shape [2, links], or a list of pairs of node numbers, not {links!r}."
    try:
        chosen = torch.as_tensor(links).cpu()
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(wanted) from error
    if chosen.shape in ((0,), (2,)):
        chosen = chosen.long().view(2, 0) if not len(chosen) else chosen[:, None]
    elif chosen.dim() == 2 and chosen.size(1) == 2 and (isinstance(links, Sequence) or len(chosen) != 2):
        chosen = chosen.T
    if chosen.dim() != 2 or len(chosen) != 2 or chosen.dtype == torch.bool:
        raise InputError(wanted)
    return torch.stack([_checked(ends, count) for ends, count in zip(chosen, node_counts, strict=True)])


def as_nodes(nodes: Any, node_count: int) -> Tensor:
    """Node numbers from a number, a sequence or a boolean mask. None stands for all."""
    if nodes is None:
        return torch.arange(node_count)
    try:
        chosen = torch.as_tensor(nodes).cpu().reshape(-1)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"nodes must be a list of node numbers or a boolean mask, not {nodes!r}.") from error
    if chosen.dtype == torch.bool:
        if len(chosen) != node_count:
            raise InputError(
                f"The mask of nodes has {len(chosen)} entries. The graph has {node_count} nodes."
            )
        return chosen.nonzero().squeeze(1)
    if len(chosen) == node_count > 2 and ((chosen == 0) | (chosen == 1)).all():
        raise InputError("nodes looks like a mask of 0s and 1s. Convert it with .bool().")
    return _checked(chosen, node_count)


def _checked(chosen: Tensor, node_count: int) -> Tensor:
    outside = (chosen < 0) | (chosen >= node_count) | chosen.is_floating_point()
    if outside.any():
        raise InputError(
            f"There is no node {chosen[outside][0].item()}: give integers from 0 to {node_count - 1}."
        )
    return chosen.long()
