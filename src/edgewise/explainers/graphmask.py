"""GraphMask: Schlichtkrull, De Cao and Titov, ICLR 2021."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint as recomputed

from edgewise.core.checks import check_number
from edgewise.core.instances import Instances, Source
from edgewise.core.recording import Recording
from edgewise.explainers import probed
from edgewise.explainers.gated import Mask, strongest
from edgewise.explainers.probed import ProbedExplainer
from edgewise.learning.gates import OPEN_AT_FIRST, chance_open, draw_gates, is_open, sum_of_means, unfrozen
from edgewise.learning.selection import LARGEST_STEP
from edgewise.metrics.divergence import Original

SATURATED = 4.0  # past this logit a gate is seldom drawn the other way, and so stops learning


@dataclass(frozen=True)
class Settings(probed.Settings):
    restraint: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("restraint", self.restraint, allow_zero=True)


class GraphMask(ProbedExplainer):
    """Learns which messages a learned baseline can replace, layer by layer, with the predictions unchanged.

    A probe sees a message and its two ends in the original pass, and never the output. With p a gate's
    chance to be open and D the divergence from the original's output, `fit` descends

        κ Σ_layers mean(p) + softplus(α) mean(max(0, D − β))

    and ascends in α. It keeps the sparsest epoch whose held-out predictions reach `agreement`.
    `GraphMask(target, **GraphMask.PAPER)` selects the authors' settings for their star task.
    """

    Settings = Settings
    NEEDS = ("replace",)
    FIT_STEPS, FINETUNE_STEPS = 500, 500
    PAPER: ClassVar[Mapping[str, Any]] = MappingProxyType(
        {
            "allowance": 0.03,
            "divergence": "label",
            "agreement": 0.95,
            "multiplier": (0.55, 30.0, 30.0),
            "multiplier_rate": 0.01,
            "restraint": 0.0,
            "standardise": False,
            "width": 100,
            "batch_size": 5,
            "learning_rate": 3e-4,
        }
    )
    _lowest = 0  # the layers below this one are not yet trained, and are held open

    def mask(self, instances: Instances) -> Mask:
        recording = self.target.record(instances)
        logits, sent = self._logits(recording), recording.sent
        return Mask(
            strongest(instances, logits, sent),
            is_open(logits) & sent,
            sent,
            lambda gates: self._run(instances, gates),
        )

    def _logits(self, recording: Recording, lowest: int = 0) -> Tensor:
        return self._network.probes(recording, lowest) + OPEN_AT_FIRST

    def _run(self, batch: Instances, gates: Tensor) -> Tensor:
        return self.target.replace(
            batch, gates.float(), [baseline() for baseline in self._network.baselines], weighted=True
        )

    def _judge(self, batch: Instances, recording: Recording) -> tuple[Tensor, Tensor]:
        gates = is_open(self._logits(recording)) & recording.sent
        return self._run(batch, gates), gates

    def _supervision(self, source: Source, checked: Tensor, epochs: int, tuning: bool) -> dict[str, Any]:
        def unfreeze(epoch: int) -> None:
            layers = self._network.layers
            self._lowest = 0 if tuning else layers - unfrozen(layers, epoch, epochs)
            if not tuning and unfrozen(layers, epoch, epochs) > unfrozen(layers, epoch - 1, epochs):
                self._network.lagrangian.relax()

        return super()._supervision(source, checked, epochs, tuning) | {"begin_epoch": unfreeze}

    def _loss(self, batch: Instances, tuning: bool) -> dict[str, Tensor]:
        def look() -> tuple[Tensor, Tensor, Original]:
            recording = self.target.record(batch)
            return self._logits(recording, self._lowest), recording.sent, self._original(recording)

        # A huge instance is recorded again in the backward pass, to hold one pass's messages at a time.
        huge = len(batch.covered) > LARGEST_STEP
        logits, sent, original = recomputed(look, use_reentrant=False) if huge else look()
        training = sent.clone()
        training[: self._lowest] = False
        gates = draw_gates(logits, torch.rand_like(logits)).where(training, sent)
        costs = chance_open(logits) + self.settings.restraint * (logits.abs() - SATURATED).relu().square()
        penalty = sum_of_means(costs, training, sent)
        with torch.no_grad():
            judged = self._run(batch, is_open(logits) & sent)
        return self._network.lagrangian(penalty, original, self._run(batch, gates), judged)
