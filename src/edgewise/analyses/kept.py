"""Kept edges by layer and by group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation
from edgewise.core.labels import as_labels, edge_labels
from edgewise.metrics.scored import listed
from edgewise.report.tables import text_table


@dataclass(frozen=True, repr=False, eq=False)
class KeptEdges:
    """Counts of messages, [groups, layers]."""

    groups: list
    kept: Tensor
    sent: Tensor

    @property
    def shares(self) -> Tensor:
        """Of all kept messages, so that they add up to 1."""
        return self.kept / self.kept.sum()

    @property
    def rates(self) -> Tensor:
        """Of that group's messages in that layer; NaN where there are none."""
        return self.kept / self.sent

    def __repr__(self) -> str:
        names = [
            f"{name} ({share:.1%})"
            for name, share in zip(self.groups, self.sent.sum(1) / self.sent.sum(), strict=True)
        ]
        header = ["Group (its share of messages)", *(f"Layer {layer}" for layer in range(self.kept.size(1)))]

        def table(values: Tensor, totals: Tensor) -> str:
            rows = zip([*names, "All"], [*values, totals], strict=True)
            return text_table(
                header, [[name, *("" if v.isnan() else f"{v:.1%}" for v in row)] for name, row in rows]
            )

        return "\n\n".join(
            [
                f"{int(self.kept.sum()):,} of {int(self.sent.sum()):,} messages are kept. As shares:",
                table(self.shares, self.shares.sum(0)),
                "As rates within each group and layer:",
                table(self.rates, self.kept.sum(0) / self.sent.sum(0)),
            ]
        )


def kept_edges(
    explanations: Explanation | Sequence[Explanation], groups: Sequence | Tensor | None = None
) -> KeptEdges:
    """Count the messages that the gates keep.

    Args:
        groups: A name or number for each column of `edge_index`. At graph level, a list of those, with an
            entry for each explanation.
    """
    alone, explanations = isinstance(explanations, Explanation), listed(explanations)
    gates, sent = gates_of(explanations)
    names, numbers = np.unique(_labels(explanations, groups, alone), return_inverse=True)
    kept, all_sent = (
        torch.zeros(len(names), len(gates), dtype=torch.long).index_add_(
            0, torch.from_numpy(numbers), bits.T.long()
        )
        for bits in (gates, sent)
    )
    return KeptEdges(names.tolist(), kept, all_sent)


def gates_of(explanations: list[Explanation]) -> tuple[Tensor, Tensor]:
    """All gates side by side, and which of them have a message."""
    gates = [bits for explanation in explanations if (bits := explanation.gates) is not None]
    if len(gates) < len(explanations) or len(set(map(len, gates))) > 1:
        raise InputError("The explanations must all have gates for the same layers, as GraphMask's do.")
    sent = torch.cat([bits for explanation in explanations if (bits := explanation.sent) is not None], dim=1)
    return torch.cat(gates, dim=1) & sent, sent


def _labels(explanations: list[Explanation], groups: Sequence | Tensor | None, alone: bool) -> np.ndarray:
    if groups is None:
        return np.full(sum(len(explanation.edge_ids) for explanation in explanations), "edges")
    if alone or explanations[0].level != "graph":
        each = [as_labels(groups)] * len(explanations)
    elif len(groups) == len(explanations) and np.ndim(as_labels(groups[0])) == 1:
        each = list(map(as_labels, groups))
    else:
        raise InputError(
            f"groups needs an entry for each of the {len(explanations)} explanations, as in "
            "[graph.edge_type for graph in graphs]."
        )
    found = [edge_labels(explanation, own) for explanation, own in zip(explanations, each, strict=True)]
    return np.concatenate([own for own in found if len(own)] or found)
