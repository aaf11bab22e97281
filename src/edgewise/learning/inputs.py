"""Bringing a model's states and a graph's features to one scale, whatever the model."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from edgewise.core.errors import InputError
from edgewise.core.numbers import full_precision
from edgewise.learning.auxiliary import CATEGORIES
from edgewise.learning.scorers import Standardiser

# For each attribute of the graphs, its number of columns and whether they hold categories.
Layout = dict[str, tuple[int, bool]]
WIDEST_COVARIANCE = 4096  # it is the quicker way to the main directions, but takes the square of the width


class Whitener(nn.Module):
    """Turns rows to their main directions, and goes half of the way to giving those one size.

    Full whitening would blow up directions that hold only noise.
    """

    mean: Tensor
    forth: Tensor
    back: Tensor

    def __init__(self, width: int, most: int) -> None:
        super().__init__()
        self.rank = min(width, most)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("forth", torch.zeros(width, self.rank))
        self.register_buffer("back", torch.zeros(self.rank, width))

    @full_precision
    def adapt(self, sample: Tensor, standardise: bool) -> None:
        sample = sample.to(self.mean.dtype)
        columns = Standardiser(sample.size(1)).to(sample.device)
        if standardise:
            columns.adapt(sample)
        size = columns(sample).square().mean().sqrt()
        scale = columns.scale * torch.where(size > 0, size, 1)
        rows = (sample - columns.mean) / scale
        directions, variances = _main_directions(rows, self.rank)
        gains = (variances + 0.01) ** -0.25
        gains /= (variances * gains**2).mean().sqrt().clamp(min=1e-3)
        self.mean.copy_(columns.mean)
        self.forth.copy_(directions * gains / scale[:, None])
        self.back.copy_((directions / gains * scale[:, None]).T)

    def forward(self, rows: Tensor, then: Tensor | None = None) -> Tensor:
        """Multiplying by `then` here lets the cheaper order of the two products be taken."""
        if then is None or torch.is_grad_enabled():
            rows = (rows.to(self.mean.dtype) - self.mean) @ self.forth
            return rows if then is None else rows @ then
        both = self.forth @ then
        return torch.addmm(-self.mean @ both, rows.to(both.dtype), both)


def _main_directions(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As columns, and the variance along each."""
    if rows.size(1) <= WIDEST_COVARIANCE:
        return torch.svd_lowrank(rows.T @ rows / len(rows), count, niter=4)[:2]
    padded = nn.functional.pad(rows, (0, 0, 0, max(0, count - len(rows))))
    _, sizes, directions = torch.svd_lowrank(padded, count, niter=4)
    return directions, sizes.square() / len(rows)


class FeatureEmbedding(nn.Module):
    """The sum of a linear map of each attribute: of its numbers, or of its categories."""

    def __init__(self, layout: Layout, width: int) -> None:
        super().__init__()
        self.layout = {key: tuple(kind) for key, kind in layout.items()}
        self.constant = nn.Parameter(torch.zeros(width))
        self.maps = nn.ModuleDict(
            {
                key: _Categories(columns, width)
                if categorical
                else nn.Sequential(Standardiser(columns), nn.Linear(columns, width, bias=False))
                for key, (columns, categorical) in layout.items()
            }
        )

    def adapt(self, graph: Data) -> None:
        for key, layer in self.maps.items():
            if isinstance(layer, nn.Sequential):
                next(layer.children()).adapt(_rows(graph[key]).float())  # type: ignore[operator]

    def forward(self, graph: Data, rows: Tensor) -> Tensor:
        if (found := layout_of(graph, tuple(self.layout))) != self.layout:
            raise InputError(
                f"The explainer was fitted on graphs with {_describe(self.layout)}, and these have "
                f"{_describe(found)}. Pass graphs of the same kind, or fit again."
            )
        parts = (layer(_rows(graph[key])[rows]) for key, layer in self.maps.items())
        return sum(parts, self.constant.expand(len(rows), -1))


class _Categories(nn.Module):
    def __init__(self, columns: int, width: int) -> None:
        super().__init__()
        # Flat, so that the optimiser treats it as a table and not as a linear map.
        self.table = nn.Parameter(0.2 * torch.randn(columns * CATEGORIES * width))
        self.width = width

    def forward(self, categories: Tensor) -> Tensor:
        offsets = CATEGORIES * torch.arange(categories.size(1), device=categories.device)
        rows = categories.long() % CATEGORIES + offsets
        return nn.functional.embedding_bag(rows, self.table.view(-1, self.width), mode="sum")


def layout_of(graph: Data, keys: tuple[str, ...]) -> Layout:
    present = {key: graph[key] for key in keys if key in graph and isinstance(graph[key], Tensor)}
    return {
        key: (value.shape[1:].numel(), not value.is_floating_point())
        for key, value in present.items()
        if value.layout == torch.strided and value.shape[1:].numel()
    }


def _rows(values: Tensor) -> Tensor:
    """The model may well ignore a feature that has gaps."""
    return values.reshape(len(values), values.shape[1:].numel()).nan_to_num(0, 0, 0)


def _describe(layout: dict) -> str:
    kinds = {True: "integer", False: "float"}
    return (
        ", ".join(f"{key} of {n} {kinds[whole]} columns" for key, (n, whole) in layout.items())
        or "no features"
    )
