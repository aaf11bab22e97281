"""Which instances a fit samples, trains on and holds out."""

import torch
from torch import Tensor

from edgewise.core.checks import check_number
from edgewise.core.errors import InputError
from edgewise.core.instances import Source

SAMPLE = 256  # instances that stand for the data when it is sized up
LARGEST_STEP = 50_000  # nodes plus edges
HELD_OUT = 0.1
FEWEST_HELD_OUT, MOST_HELD_OUT = 20, 128
FEWEST_TO_SPARE_ANY = 100


def spread_sample(source: Source, seed: int, fewest: int = 2) -> Tensor:
    """A seeded sample of the instances that have edges."""
    return bounded(source, _shuffled(source, seed)[:SAMPLE], fewest)


def withhold(source: Source, share: float, seed: int, most: int = MOST_HELD_OUT) -> tuple[Tensor, Tensor]:
    """The instances to train on, and those to check the result on."""
    check_number("held_out", share, allow_zero=True)
    if share > 0.5:
        raise InputError(f"held_out is the share of graphs not to train on, at most 0.5, not {share!r}.")
    indices = _shuffled(source, seed)
    count = min(max(round(share * len(indices)), FEWEST_HELD_OUT), most)
    kept = len(indices) - (count if share and len(indices) >= FEWEST_TO_SPARE_ANY else 0)
    return indices[:kept].sort().values, indices[kept:]


def bounded(source: Source, indices: Tensor, fewest: int = 2) -> Tensor:
    """As many of these shuffled instances as one step has room for, and at least `fewest`."""
    return indices[: max(fewest, int((source.sizes[indices].cumsum(0) <= LARGEST_STEP).sum()))]


def _shuffled(source: Source, seed: int) -> Tensor:
    indices = source.with_edges()
    if len(indices) < 2:
        raise InputError(
            f"Fitting needs at least two graphs or nodes with edges, and there are {len(indices)}. "
            "Pass more, or use Occlusion, which needs no fitting."
        )
    return indices[torch.randperm(len(indices), generator=torch.Generator().manual_seed(seed))]
