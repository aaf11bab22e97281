import math

import pytest
import torch

from edgewise.core.tasks import Task
from edgewise.learning import gates
from edgewise.metrics.divergence import Original

UNIFORM = (torch.arange(20_000) + 0.5) / 20_000


@pytest.mark.parametrize("logit", [-2.0, 0.0, 3.0])
def test_draws_are_bits_with_the_closed_form_chances(logit):
    logits = torch.full_like(UNIFORM, logit, requires_grad=True)
    drawn = gates.draw_gates(logits, UNIFORM)
    (slopes,) = torch.autograd.grad(drawn.sum(), logits)
    assert drawn.unique().tolist() == [0, 1]
    assert drawn.mean().item() == pytest.approx(1 / (1 + 1.4 ** (1 / 3) * math.exp(-logit)), abs=1e-3)
    assert 1 - (slopes[drawn == 0] == 0).sum() / len(UNIFORM) == pytest.approx(
        gates.chance_open(logits)[0].item(), abs=1e-3
    )


def test_a_gate_without_noise_opens_above_the_log_of_1_4():
    assert gates.is_open(torch.tensor([0.336, 0.337])).tolist() == [False, True]


def test_layers_unfreeze_from_the_top_in_equal_stages():
    assert [gates.unfrozen(3, epoch, 6) for epoch in range(6)] == [1, 1, 2, 2, 3, 3]
    assert gates.unfrozen(3, 0, 1) == 3


def outputs(*logits):
    return torch.tensor(logits)[:, None]


ORIGINAL = Original(Task("binary"), outputs(2.0, -1.0), torch.ones(()))


def test_the_multiplier_warms_up_by_centred_rmsprop():
    constraint = gates.Constraint(allowance=0.03, divergence="label", multiplier_rate=0.01)
    lagrangian, alpha = gates.Lagrangian(constraint), torch.tensor(0.55, requires_grad=True)
    optimiser = torch.optim.RMSprop([alpha], lr=0.01, centered=True, maximize=True)
    for step in range(8):
        masked = outputs(step - 2.0, -9.0)
        excess = (torch.nn.functional.softplus(-masked[0, 0]) - 0.03).relu() / 2
        expected = 5 * 0.5 + torch.nn.functional.softplus(alpha) * excess
        assert lagrangian(torch.tensor(0.5), ORIGINAL, masked, masked)["loss"] == pytest.approx(
            expected.item()
        )
        optimiser.zero_grad()
        expected.backward()
        optimiser.step()
    assert lagrangian.alpha == pytest.approx(alpha.item()) != 0.55


def test_once_warm_it_follows_the_flips_within_its_bounds():
    lagrangian = gates.Lagrangian(gates.Constraint(multiplier=(1, 2, 9), multiplier_rate=1), shape=(2,))
    for masked, expected in ((outputs(-1.0, -0.5), [9, 2]), (outputs(1.0, 3.0), [2, 9])):
        for _ in range(300):
            lagrangian(torch.zeros(2), ORIGINAL, masked, masked)
        assert lagrangian.alpha.tolist() == expected
