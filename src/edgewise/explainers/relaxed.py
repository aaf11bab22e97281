"""What PGExplainer, TAGE and ReFine share: each edge is drawn by itself, from a relaxed Bernoulli."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from edgewise.core.checks import check_integer, check_number
from edgewise.core.instances import Instances, Source
from edgewise.explainers.learned import LearnedExplainer
from edgewise.learning.samplers import concrete


@dataclass(frozen=True)
class Settings:
    size: float = 0.01
    entropy: float = 0.01
    first_temperature: float = 5.0
    last_temperature: float = 1.0
    width: int = 64
    batch_size: int = 64
    learning_rate: float = 1e-3

    def __post_init__(self) -> None:
        for name in ("size", "entropy"):
            check_number(name, getattr(self, name), allow_zero=True)
        for name in ("first_temperature", "last_temperature", "learning_rate"):
            check_number(name, getattr(self, name))
        check_integer("width", self.width, 2)
        check_integer("batch_size", self.batch_size, 2)


class RelaxedExplainer(LearnedExplainer):
    """The temperature falls geometrically, from epoch to epoch."""

    NEEDS: ClassVar[tuple[str, ...]] = ("scale", "embed")
    FIT_STEPS, FINETUNE_STEPS = 300, 200
    _temperature: float

    def _draw(self, scores: Tensor, batch: Instances) -> Tensor:
        return batch.symmetrise(concrete(scores, self._temperature))

    def _supervision(self, source: Source, checked: Tensor, epochs: int, tuning: bool) -> dict[str, Any]:
        first, last = self.settings.first_temperature, self.settings.last_temperature

        def cool(epoch: int) -> None:
            self._temperature = first * (last / first) ** (epoch / epochs)

        return {"begin_epoch": cool}
