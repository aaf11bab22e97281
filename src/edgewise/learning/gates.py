"""Hard-concrete gates (Louizos et al., ICLR 2018), and the constrained objective that they are trained on."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from edgewise.core.checks import check_choice, check_number, check_share
from edgewise.core.errors import InputError
from edgewise.metrics.divergence import Original

TEMPERATURE, LOWEST = 1 / 3, -0.2  # a gate is stretched to (LOWEST, 1), and then clipped
OPEN_AT_FIRST = 3.0  # added to every logit
MARGIN = 0.6  # training aims at this share of the flips allowed, since held-out instances flip more


def draw_gates(logits: Tensor, uniform: Tensor) -> Tensor:
    """Exactly 0 or 1, with the gradient of the stretched and clipped draw."""
    relaxed = ((uniform.logit(1e-6) + logits) / TEMPERATURE).sigmoid()
    clipped = (LOWEST + (1 - LOWEST) * relaxed).clamp(0, 1)
    return (clipped > 0.5) + (clipped - clipped.detach())


def chance_open(logits: Tensor) -> Tensor:
    """The chance that a draw is not clipped to 0."""
    return (logits - TEMPERATURE * math.log(-LOWEST)).sigmoid()


def is_open(logits: Tensor) -> Tensor:
    """With no noise and no temperature."""
    return LOWEST + (1 - LOWEST) * logits.sigmoid() > 0.5


def sum_of_means(costs: Tensor, counted: Tensor, sent: Tensor) -> Tensor:
    """Each message weighs the same. If all layers send as many, this is the sum of their mean costs."""
    return len(sent) * (costs * counted).sum() / sent.sum().clamp(min=1)


def unfrozen(layers: int, done: int, total: int) -> int:
    """How many of the top layers train, once `done` of `total` equal parts are over."""
    return math.ceil(layers * (done + 1) / total)


@dataclass(frozen=True)
class Constraint:
    sparsity: float = 5.0  # κ
    allowance: float = 0.0  # β
    divergence: str = "kl"
    agreement: float = 0.97
    multiplier: tuple[float, float, float] = (0.55, 6.0, 1000.0)  # α at first, once warm, and at most
    multiplier_rate: float = 0.08

    def __post_init__(self) -> None:
        for name in ("sparsity", "multiplier_rate"):
            check_number(name, getattr(self, name))
        check_number("allowance", self.allowance, allow_zero=True)
        check_choice("divergence", self.divergence, ("kl", "label"))
        check_share("agreement", self.agreement)
        if not isinstance(self.multiplier, tuple | list) or len(self.multiplier) != 3:
            raise InputError(
                f"multiplier is three values: first, usual and greatest, not {self.multiplier!r}."
            )
        for bound in self.multiplier:
            check_number("multiplier", bound)
        if list(self.multiplier) != sorted(self.multiplier):
            raise InputError(f"The three values of multiplier must not fall, as {self.multiplier!r} do.")
        object.__setattr__(self, "multiplier", tuple(map(float, self.multiplier)))


class Lagrangian(nn.Module):
    """κ × penalty + softplus(α) × max(0, divergence − β), with one α in all or one for each instance.

    Each call also moves α, by centred RMSprop. It climbs the objective up to its usual value. Above that it
    rises while too many predictions flip, and falls back while few do.
    """

    alpha: Tensor
    moments: Tensor

    def __init__(self, constraint: Constraint, shape: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.constraint = constraint
        self.register_buffer("alpha", torch.full(shape, constraint.multiplier[0]))
        self.register_buffer("moments", torch.zeros(2, *shape))

    def forward(
        self, penalty: Tensor, original: Original, masked: Tensor, judged: Tensor
    ) -> dict[str, Tensor]:
        """`masked` is the output under drawn gates, and `judged` that under the gates as reported."""
        rules = self.constraint
        excess = (original.divergence(masked, rules.divergence) - rules.allowance).relu()
        flips = (~original.agrees(judged)).float() - MARGIN * (1 - rules.agreement)
        if not self.alpha.dim():
            excess, flips = excess.mean(), flips.mean()
        weight = softplus(self.alpha)
        self._ascend(excess.detach().float(), flips)
        loss = rules.sparsity * penalty + weight * excess
        return {"loss": loss, "penalty": penalty, "excess": excess, "multiplier": weight}

    def relax(self) -> None:
        """Back to the usual value, so that a layer that has just been unfrozen can afford to try shutting."""
        self.alpha.clamp_(max=self.constraint.multiplier[1])

    def _ascend(self, excess: Tensor, flips: Tensor) -> None:
        _, usual, most = self.constraint.multiplier
        warm = self.alpha >= usual
        slope = torch.where(warm, flips, excess * self.alpha.sigmoid())
        mean, square = self.moments.lerp_(torch.stack([slope, slope.square()]), 0.01)
        rate = self.constraint.multiplier_rate * (self.alpha / usual).clamp(min=1)
        step = rate * slope / ((square - mean.square()).relu().sqrt() + 1e-8)
        self.alpha.add_(step).clamp_(min=usual * warm).clamp_(max=most)
