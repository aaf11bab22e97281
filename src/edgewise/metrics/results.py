"""What `evaluate` found."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from edgewise.core.checks import check_choice
from edgewise.metrics.intervals import FEWEST_FOR_A_VERDICT, mean_with_interval

# Each curve's name, and its title in print.
FIDELITIES = {
    "fidelity_plus": "fidelity+",
    "random_plus": "random+",
    "fidelity_minus": "fidelity-",
    "random_minus": "random-",
}
ROBUST = {
    "robust_plus": "robust+",
    "robust_random_plus": "random+",
    "robust_minus": "robust-",
    "robust_random_minus": "random-",
}
OVERLAPS = {"stability": "stability", "randomised": "randomised", "random_overlap": "by chance"}


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Per-instance results, each of shape [ratios, instances], or None if it was not asked for."""

    protocol: str
    unit: str
    ratios: tuple[float, ...]
    instances: Tensor  # which of the explanations were scored
    sparsity: Tensor
    fidelity_plus: Tensor
    random_plus: Tensor
    fidelity_minus: Tensor
    random_minus: Tensor
    robust_plus: Tensor | None = None
    robust_random_plus: Tensor | None = None
    robust_minus: Tensor | None = None
    robust_random_minus: Tensor | None = None
    stability: Tensor | None = None  # the share of top edges that two seeds have in common
    randomised: Tensor | None = None  # the share that stays on top when the weights are shuffled
    random_overlap: Tensor | None = None  # the share that two random sets have in common

    def advantage(self) -> tuple[float, float, float]:
        """Fidelity+ above random, averaged over the ratios, with its 95% interval over instances."""
        return mean_with_interval((self.fidelity_plus - self.random_plus).mean(0))

    def intervals(self, name: str) -> list[tuple[float, float]]:
        """At each ratio, the 95% bootstrap interval of a curve's mean over instances."""
        check_choice("name", name, self._curves())
        return [mean_with_interval(values)[1:] for values in getattr(self, name)]

    @property
    def beats_random(self) -> bool:
        return len(self.instances) >= FEWEST_FOR_A_VERDICT and self.advantage()[1] > 0

    @property
    def depends_on_weights(self) -> bool | None:
        """Whether shuffling the model's weights changes the top edges more than another seed does."""
        if self.stability is None or self.randomised is None:
            return None
        lowest = mean_with_interval((self.stability - self.randomised).mean(0))[1]
        return len(self.instances) >= FEWEST_FOR_A_VERDICT and lowest > 0

    def to_dict(self) -> dict[str, Any]:
        """The means and their intervals, ready for JSON."""
        advantage, low, high = self.advantage()
        return {
            "protocol": self.protocol,
            "unit": self.unit,
            "count": len(self.instances),
            "ratios": list(self.ratios),
            **{name: getattr(self, name).mean(1).tolist() for name in self._curves()},
            "intervals": {name: list(map(list, self.intervals(name))) for name in self._curves()},
            "advantage": advantage,
            "advantage_interval": [low, high],
            "beats_random": self.beats_random,
            **({} if self.stability is None else {"depends_on_weights": self.depends_on_weights}),
        }

    def __repr__(self) -> str:
        advantage, low, high = self.advantage()
        verdict = "better than random" if self.beats_random else "not shown to be better than random"
        lines = [
            f"{len(self.instances)} instances, protocol {self.protocol}, in {self.unit}",
            *self._table({"sparsity": "sparsity", **FIDELITIES}, "fidelity_plus"),
            f"Fidelity+ minus random: {advantage:.3f} (95%: {low:.3f} to {high:.3f}), {verdict}",
        ]
        if self.robust_plus is not None:
            lines += self._table(ROBUST, "robust_plus")
        if self.stability is not None:
            shown = "depend" if self.depends_on_weights else "are not shown to depend"
            lines += [*self._table(OVERLAPS, "stability"), f"The top edges {shown} on the model's weights"]
        return "\n".join(lines)

    def _curves(self) -> list[str]:
        return [
            name for name in ("sparsity", *FIDELITIES, *ROBUST, *OVERLAPS) if getattr(self, name) is not None
        ]

    def _table(self, titles: dict[str, str], main: str) -> list[str]:
        rows = zip(self.ratios, *(getattr(self, name).mean(1).tolist() for name in titles), strict=True)
        return [
            "".join(f"{title:>11}" for title in ("ratio", *titles.values())) + f"   {titles[main]}, 95%",
            *(
                "".join(f"{value:11.3f}" for value in row) + f"   {low:.3f} to {high:.3f}"
                for row, (low, high) in zip(rows, self.intervals(main), strict=True)
            ),
        ]
