import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from edgewise.core.numbers import seeded
from edgewise.learning.samplers import selected, straight_through

SCORES, SLOPES = torch.tensor([1.0, 0.0, -0.5, 0.3]), torch.tensor([2.0, -1.0, 0.5, 3.0])


def mask_and_gradient(sampler):
    scores = SCORES.clone().requires_grad_()
    with seeded(0):
        mask = sampler(scores, torch.zeros(4, dtype=torch.long), 0.5)
    return mask.detach(), torch.autograd.grad(mask @ SLOPES, scores)[0]


@pytest.mark.parametrize("sampler", [straight_through, selected])
@given(st.lists(st.integers(1, 12), min_size=1, max_size=5), st.sampled_from([0.1, 0.25, 0.5, 1.0]))
def test_each_group_gives_its_share_rounded_up(sampler, sizes, ratio):
    groups = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    with seeded(0):
        scores = torch.randn(len(groups), requires_grad=True)
        mask = sampler(scores, groups, ratio)
    assert groups[mask > 0.5].bincount().tolist() == [math.ceil(size * ratio) for size in sizes]
    assert torch.autograd.grad(mask.square().sum(), scores)[0].isfinite().all()


@pytest.mark.parametrize("sampler", [straight_through, selected])
def test_pairs_are_drawn_without_replacement_from_the_softmax(sampler):
    draws, p = 20_000, SCORES.softmax(0)
    with seeded(0):
        masks = sampler(SCORES.repeat(draws), torch.arange(draws).repeat_interleave(4), 0.5).view(-1, 4) > 0.5
    for i, j in itertools.combinations(range(4), 2):
        exact = p[i] * p[j] * (1 / (1 - p[i]) + 1 / (1 - p[j]))
        assert (masks[:, i] & masks[:, j]).float().mean() == pytest.approx(float(exact), abs=0.01)


def test_the_straight_through_gradient_is_the_softmaxs():
    (mask, gradient), q = mask_and_gradient(straight_through), SCORES.softmax(0)
    assert sorted(mask.tolist()) == [0, 0, 1, 1]
    torch.testing.assert_close(gradient, q * (SLOPES - SLOPES @ q))


def test_an_item_left_out_feels_only_the_normaliser_in_the_selected_form():
    (mask, gradient), q = mask_and_gradient(selected), SCORES.softmax(0)
    torch.testing.assert_close(gradient, q * (mask * SLOPES - (mask * SLOPES) @ q))
