"""What GraphMask and the information bottleneck share: probes, a constraint, and the choice of an epoch."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, Self, cast

import torch
from torch import Tensor, nn

from edgewise.core.checks import check_choice, check_integer, check_number
from edgewise.core.instances import Instances, Source
from edgewise.core.recording import Recording
from edgewise.core.target import Target
from edgewise.explainers import learned
from edgewise.explainers.gated import GatedExplainer
from edgewise.explainers.learned import LearnedExplainer
from edgewise.learning.checkpoints import History
from edgewise.learning.gates import Constraint, Lagrangian
from edgewise.learning.loop import Schedule
from edgewise.learning.probes import Baseline, Probes, Shapes, shapes_of, share_a_layer
from edgewise.learning.selection import spread_sample
from edgewise.metrics.divergence import Original, spread_of

EPOCH_STEPS = 50  # at most, so that there are many checkpoints to choose from however large the data
STEADY_EPOCHS = 3  # of many epochs on a few held-out instances, one may agree by luck
Judge = Callable[[Instances, Recording], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Settings(Constraint):
    standardise: bool = True
    width: int = 64
    batch_size: int = 64
    learning_rate: float = 3e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("learning_rate", self.learning_rate)
        check_choice("standardise", self.standardise, (False, True))
        check_integer("width", self.width, 2)
        check_integer("batch_size", self.batch_size, 1)


class Network(nn.Module):
    spread: Tensor
    achieved: Tensor  # the agreement, and the share of messages kept

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__()
        self.layers = shapes[-1][0] + 1
        self.probes = Probes(shapes, settings.width)
        each = (Baseline(shape[2], zero) for shape, zero in zip(shapes, share_a_layer(shapes), strict=True))
        self.baselines = cast(Sequence[Baseline], nn.ModuleList(each))
        self.lagrangian = Lagrangian(settings)
        self.register_buffer("spread", torch.ones(()))
        self.register_buffer("achieved", torch.tensor([math.nan, math.nan]))


class ProbedExplainer(GatedExplainer, LearnedExplainer):
    """Both stages train on the target's own predictions. `FIT_STEPS` is for each layer, and for one more."""

    MOST_HELD_OUT, FEWEST_IN_A_STEP = 1000, 1
    _network: Network

    @abstractmethod
    def _judge(self, batch: Instances, recording: Recording) -> tuple[Tensor, Tensor]:
        """On held-out instances: the masked model's output, and how much of each message is kept."""

    @property
    def agreement(self) -> float:
        """The share of the fit's held-out predictions that the masked model left as they were."""
        self._check_fitted()
        return float(self._network.achieved[0])

    @property
    def kept(self) -> float:
        """The share of their messages that it kept."""
        self._check_fitted()
        return float(self._network.achieved[1])

    def with_target(self, target: Target) -> Self:
        other = super().with_target(target)
        if self._network is not None and target is not self.target:  # the fit measured another task
            other._network = copy.deepcopy(self._network)
            other._network.achieved.fill_(math.nan)
        return other

    def _build(self, **shape: Any) -> Network:
        return Network(shape["rounds"], self.settings)

    def _prepare(self, sample: Instances) -> None:
        recording = self.target.record(sample)
        self._start(rounds=shapes_of(recording))
        if self.settings.standardise:
            network = self._network
            for probe, baseline, seen in zip(
                network.probes.each, network.baselines, recording.rounds, strict=True
            ):
                probe.adapt(seen)
                baseline.adapt(seen.messages, seen.weights)

    def _schedule(self, epochs: int, tuning: bool) -> Schedule:
        settings = self.settings
        return Schedule(
            epochs, settings.batch_size, settings.learning_rate, self.seed, most_steps=EPOCH_STEPS
        )

    def _default_epochs(self, trained: int, withheld: int, tuning: bool) -> int:
        steps = self.FINETUNE_STEPS if tuning else self.FIT_STEPS * (self._network.layers + 1)
        batches = min(max(1, trained // self.settings.batch_size), EPOCH_STEPS)
        return min(math.ceil(steps / batches), 5 * learned.MOST_EPOCHS)

    def _original(self, recording: Recording) -> Original:
        return Original(self.target.meaning, recording.output, self._network.spread)

    def _supervision(self, source: Source, checked: Tensor, epochs: int, tuning: bool) -> dict[str, Any]:
        outputs = self.target.run(source.take(spread_sample(source, self.seed)))
        self._network.spread.copy_(spread_of(self.target.meaning, outputs))
        return {"validate": partial(self._validate, source, checked), "rank": self._rank}

    @torch.no_grad()
    def _validate(self, source: Source, checked: Tensor) -> dict[str, float]:
        agreement, kept = self._measure(source, checked, self._judge)
        return {"agreement": agreement, "kept": kept}

    def _rank(self, history: History) -> float:
        """An epoch that agrees enough ranks by its sparsity, and ahead of all that do not.

        Its flips count too, so that a few messages are not saved at the price of more predictions.
        """
        agreement, kept = history[-1]["agreement"], history[-1]["kept"]
        steady = min(agreement, fmean(record["agreement"] for record in history[-STEADY_EPOCHS:]))
        return kept + 1 - agreement if steady >= self.settings.agreement else 3 - agreement + 1e-4 * kept

    def _measure(self, source: Source, checked: Tensor, judge: Judge) -> tuple[float, float]:
        """The agreement and the share kept, which the network also remembers."""
        agreeing, kept, sent = 0, 0.0, 0
        for batch in source.batches("Validating", checked):
            recording = self.target.record(batch)
            output, shares = judge(batch, recording)
            agreeing += int(self._original(recording).agrees(output).sum())
            kept, sent = kept + float(shares[recording.sent].sum()), sent + int(recording.sent.sum())
            del recording  # before the next is made
        achieved = agreeing / len(checked), kept / max(sent, 1)
        self._network.achieved.copy_(torch.tensor(achieved))
        return achieved

    def _find_fault(self, source: Source, checked: Tensor, which: str) -> str | None:
        if self.agreement < self.settings.agreement - 1e-6:
            return (
                f"agrees with the model on {self.agreement:.1%} of {len(checked)} {which} at best, short of "
                f"the {self.settings.agreement:.1%} asked for, and has kept that closest checkpoint. Fit for "
                "longer or on more graphs, or lower sparsity."
            )
        if self.kept == 1:
            return (
                f"found no message that it could shut and still agree with the model on {len(checked)} "
                f"{which}. Fit for longer or on more graphs, or lower agreement."
            )
        return super()._find_fault(source, checked, which)
