import pytest
import torch
from torch import nn

from edgewise.core.numbers import seeded
from edgewise.learning.optimisers import Muon, orthogonalise


@pytest.mark.parametrize("shape", [(40, 90), (90, 40)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values(shape):
    with seeded(0):
        left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    found = left.T @ orthogonalise(left * torch.logspace(0, 1.5, 40) @ right) @ right.T
    torch.testing.assert_close(found, found.diag().diag(), atol=1e-3, rtol=0)
    assert 0.6 < found.diag().min() < found.diag().max() < 1.25


def test_small_weights_take_adams_steps():
    with seeded(0):
        slopes = torch.randn(6, 3, 5)
    ours, theirs = nn.Parameter(torch.zeros(3, 5)), nn.Parameter(torch.zeros(3, 5))
    optimisers = Muon([ours], lr=0.1), torch.optim.Adam([theirs], lr=0.1, betas=(0.9, 0.99))
    for slope in slopes:
        ours.grad, theirs.grad = slope.clone(), slope.clone()
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(ours, theirs)
