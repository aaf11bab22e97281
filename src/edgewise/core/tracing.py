"""Tying the edges inside a layer to those of the input, by their end points and never by position."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from edgewise.core.edges import match, rank_within
from edgewise.core.errors import ModelError
from edgewise.core.numbering import Numbering

STILL_APPLY = (
    "Explainers that only delete edges still apply: Occlusion, Search, EdgeEffects and ErasureSearch."
)


@dataclass(frozen=True)
class Trace:
    columns: Tensor  # each edge's column in the batch, or −1 if the layer made it
    ends: Tensor  # its end points, numbered as in the batch
    given: Tensor  # like `columns`, but with the input's loops, which the layer would have added anyway


class Tracer:
    def __init__(self, numbering: Numbering) -> None:
        self.numbering, self.view = numbering, numbering.view
        self.edge_index = numbering.view.flat.edge_index
        self._calls: dict[nn.Module, tuple[int, bool]] = {}
        self._latest: tuple[tuple, Tensor, Trace] | None = None

    def see_call(self, layer: nn.Module, x: object, edges: object) -> None:
        states, count = x[0] if isinstance(x, tuple) else x, self.numbering.count
        if isinstance(states, Tensor) and states.is_floating_point() and count not in states.shape[:-1]:
            count = len(states)
        self._calls[layer] = count, isinstance(edges, Tensor) and self._is_flipped(edges)

    def trace(self, layer: nn.Module, edges: Tensor, of_round: bool) -> Trace:
        call = self.numbering.relations[layer]
        # Two nodes may be joined in several relations, so end points do not say which edge is meant.
        if of_round and call.own is not None:
            whole = self.trace(layer, call.edges, False)
            return Trace(whole.columns[call.own], whole.ends[:, call.own], whole.given[call.own])
        count, flipped = self._calls.get(layer, (self.numbering.count, False))
        adds_loops = bool(getattr(layer, "add_self_loops", False))
        frames = self.numbering.candidates(count)
        key = count, flipped, adds_loops, self.numbering.edge_type(layer), list(map(id, frames))
        if self._latest is None or self._latest[0] != key or not torch.equal(self._latest[1], edges):
            ends, given = self._locate(layer, edges, frames, flipped)
            given = torch.where(given < 0, -1, given + self.view.first_column)
            columns, loops = given.clone(), (ends[0] == ends[1]).nonzero().squeeze(1).flip(0)
            if adds_loops:  # a node's last loop would be there even if the input's were deleted
                columns[loops[rank_within(ends[0, loops]) == 0]] = -1
            ends = ends.clamp(max=self.numbering.count - 1) + self.view.first_row
            self._latest = key, edges, Trace(columns, ends, given)
        return self._latest[2]

    def _locate(
        self, layer: nn.Module, edges: Tensor, frames: list[Tensor | None], flipped: bool
    ) -> tuple[Tensor, Tensor]:
        if not edges.numel():
            return edges, edges[0]
        problem = "passes messages on edges that the input does not have"
        if (edge_type := self.numbering.edge_type(layer)) is not None:
            senders, receivers = (self.numbering.rows[name] for name in edge_type[::2])
            if edges[0].max() < len(senders) and edges[1].max() < len(receivers):
                ends, among = (
                    torch.stack([senders[edges[0]], receivers[edges[1]]]),
                    self.view.shown.columns[edge_type],
                )
                if (columns := self._match(layer, ends, among)) is not None:
                    return ends, columns
        elif self.numbering.rows:
            if (columns := self._stacked(edges)) is not None:
                return self.edge_index[:, columns], columns
            problem = "passes messages on edges whose type cannot be told"
        else:
            for rows in frames:
                ends = edges if rows is None else rows[edges]
                if (
                    columns := self._match(layer, ends.flip(0) if flipped or self._is_flipped(ends) else ends)
                ) is not None:
                    return ends, columns
            problem = problem if frames else "passes messages on a coarser graph than the input"
        raise ModelError(
            f"Layer {self.numbering.layers[layer]} {problem}, so they cannot be masked. {STILL_APPLY}"
        )

    def _is_flipped(self, edges: Tensor) -> bool:
        own = self.edge_index
        same_kind = edges.shape == own.shape and edges.dtype == own.dtype and edges.layout == own.layout
        return same_kind and torch.equal(edges[0], own[1]) and torch.equal(edges[1], own[0])

    def _match(self, layer: nn.Module, ends: Tensor, among: Tensor | None = None) -> Tensor | None:
        """Loops, and edges to nodes that the model added, may be the layer's own."""
        known = self.edge_index if among is None else self.edge_index[:, among]
        if torch.equal(ends, known):
            return torch.arange(ends.size(1), device=ends.device) if among is None else among
        columns, real = match(ends, known), (ends[0] != ends[1]) & (ends < self.numbering.count).all(0)
        if (missing := real & (columns < 0)).any():  # the model may have made the graph undirected
            columns[missing] = match(ends[:, missing].flip(0), known)
        if (real & (columns < 0)).any():
            return None
        unused = (known[0] != known[1]).index_fill(0, columns[columns >= 0], False)
        if unused.any() and (match(known[:, unused], ends) >= 0).any():
            return self._by_relation(layer, ends, int(real.sum()), among)
        return columns if among is None or not len(among) else torch.where(columns < 0, -1, among[columns])

    def _by_relation(self, layer: nn.Module, ends: Tensor, count: int, among: Tensor | None) -> Tensor:
        """The layer has some copies of a repeated edge, and not all. Perhaps it has one relation's."""
        types, found = self.view.flat.get("edge_type"), []
        if among is None and isinstance(types, Tensor) and types.dim() == 1:
            real = self.edge_index[0] != self.edge_index[1]
            for own in (types == relation for relation in types.unique()):
                if (own & real).sum() == count:
                    columns = match(ends, self.edge_index[:, own])
                    if (columns[ends[0] != ends[1]] >= 0).all():
                        found.append(torch.where(columns < 0, -1, own.nonzero().squeeze(1)[columns]))
        if len(found) != 1:
            raise ModelError(
                f"Layer {self.numbering.layers[layer]} uses only some copies of a repeated edge, and which "
                f"ones cannot be told. Merge the copies, or give them each an edge_type. {STILL_APPLY}"
            )
        return found[0]

    def _stacked(self, edges: Tensor) -> Tensor | None:
        """A layer may lay all edge types end to end, each with its nodes' numbers shifted, as HGT does."""
        columns = torch.cat(list(self.view.shown.columns.values()))
        if edges.size(1) != len(columns):
            return None
        shifts = edges - rank_within(self.view.flat.x[:, 0])[self.edge_index[:, columns]]
        types = self.view.flat.edge_type[columns]
        return columns if not (shifts.diff().any(0) & (types.diff() == 0)).any() else None
