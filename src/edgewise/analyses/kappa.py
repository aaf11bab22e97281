"""Whether fits with different seeds keep the same messages."""

from collections.abc import Sequence

import torch

from edgewise.analyses.kept import gates_of
from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation
from edgewise.metrics.scored import listed


def fleiss_kappa(runs: Sequence[Sequence[Explanation]]) -> float:
    """Fleiss' κ, with each run as a rater of every message: 1 if all agree, and 0 if only as chance would.

    It is NaN if every run keeps every message, or none.
    """
    listings = [listed(run) for run in runs]
    edges = [torch.cat([explanation.edge_index for explanation in run], dim=1) for run in listings]
    found = [gates_of(run) for run in listings]
    if len(found) < 2 or not all(
        torch.equal(ends, edges[0]) and torch.equal(sent, found[0][1])
        for ends, (_, sent) in zip(edges, found, strict=True)
    ):
        raise InputError(
            "fleiss_kappa needs two or more runs, each with explanations of the same graphs in order."
        )
    keeping, raters = torch.stack([gates[sent] for gates, sent in found]).sum(0).double(), len(found)
    split = (keeping * (raters - keeping)).mean() / (raters * (raters - 1))
    share = keeping.mean() / raters
    return float(1 - split / (share * (1 - share)))
