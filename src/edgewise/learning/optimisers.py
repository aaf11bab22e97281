"""Muon (Jordan et al. 2024), which teaches a small network more than Adam does in a few hundred steps."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM, SQUARES = 0.9, 0.99
NARROWEST = 32  # smaller matrices, and vectors, take Adam's step


class Muon(torch.optim.Optimizer):
    """Steps along the momentum with all its singular values made alike, at the size of Adam's steps."""

    def __init__(self, weights: Iterable[nn.Parameter], lr: float) -> None:
        super().__init__(weights, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    weight.sub_(self._direction(weight.grad, self.state[weight]), alpha=group["lr"])

    def _direction(self, slope: Tensor, state: dict[str, Tensor]) -> Tensor:
        mean = state.setdefault("mean", torch.zeros_like(slope)).lerp_(slope, 1 - MOMENTUM)
        if slope.dim() == 2 and min(slope.shape) >= NARROWEST:
            return orthogonalise(slope.lerp(mean, MOMENTUM)) * (0.2 * max(slope.shape) ** 0.5)
        squares = state.setdefault("squares", torch.zeros_like(slope)).lerp_(slope.square(), 1 - SQUARES)
        steps = int(state.setdefault("step", torch.zeros(())).add_(1))
        return mean / (1 - MOMENTUM**steps) / ((squares / (1 - SQUARES**steps)).sqrt() + 1e-8)


def orthogonalise(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values near 1, by five Newton–Schulz steps."""
    if len(matrix) > matrix.size(1):
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix
