"""Instances that already lack some edges, for explaining again in the middle of a search."""

from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from edgewise.core.instances import Instances, Source


class Reduced(Source):
    """`whole` without the covered edges marked in `deleted`. `reference` is its output with them."""

    def __init__(self, whole: Instances, deleted: Tensor, reference: Tensor) -> None:
        self.whole = whole
        self.deleted = deleted
        self.reference = reference
        self.device, self.form = whole.source.device, whole.source.form
        self.subject_type, self.alone = whole.source.subject_type, whole.source.alone
        self.most_nodes = whole.source.most_nodes

    def __len__(self) -> int:
        return len(self.whole)

    @cached_property
    def sizes(self) -> Tensor:
        return self.whole.source.sizes[self.whole.indices]

    def with_edges(self) -> Tensor:
        return self.whole.owners[~self.deleted].unique().cpu()

    def node_count(self, index: int) -> int:
        return self.whole.source.node_count(int(self.whole.indices[index]))

    def take(self, indices: Tensor) -> Instances:
        batch, originals = self.whole.pick(indices.to(self.device))
        deleted = self.deleted[originals]
        columns = torch.cumsum(~batch.widen(deleted, False), 0) - 1
        return replace(
            batch,
            source=self,
            indices=indices,
            graph=batch.without(deleted),
            covered=columns[batch.covered[~deleted]],
            edge_ids=batch.edge_ids[~deleted],
            reference=self.reference[indices.to(self.device)],
        )
