"""What explainers with weights share: they belong to one encoder, and train through the one loop."""

import copy
import hashlib
import math
import warnings
from abc import abstractmethod
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from edgewise.core.checks import check_integer
from edgewise.core.embeddings import Embedded
from edgewise.core.errors import EdgewiseWarning, InputError, ModelError
from edgewise.core.graphs import Graphs
from edgewise.core.instances import Instances, Source
from edgewise.core.numbers import seeded
from edgewise.core.subjects import Links, Nodes
from edgewise.core.target import Target
from edgewise.explainers.base import Explainer, PathLike
from edgewise.learning.checkpoints import History
from edgewise.learning.loop import Schedule, train
from edgewise.learning.selection import HELD_OUT, MOST_HELD_OUT, bounded, spread_sample, withhold
from edgewise.learning.soundness import find_fault

MOST_EPOCHS = 100  # a handful of graphs has no more to teach


class LearnedExplainer(Explainer):
    """`history` holds each epoch's mean loss terms, for every stage so far."""

    # By default, a stage takes as many whole epochs as make about this many steps.
    FIT_STEPS: ClassVar[int]
    FINETUNE_STEPS: ClassVar[int]
    MOST_HELD_OUT: ClassVar[int] = MOST_HELD_OUT
    FEWEST_IN_A_STEP: ClassVar[int] = 2  # however large they are, for a loss that compares instances

    def __init__(self, target: Target, seed: int = 0, **settings: Any) -> None:
        super().__init__(target, seed, **settings)
        self.history: History = []
        self._network: nn.Module | None = None
        self._shape: dict[str, Any] = {}
        self._fingerprint = ""

    @abstractmethod
    def _build(self, **shape: Any) -> nn.Module:
        """The untrained network for data of this shape."""

    @abstractmethod
    def _prepare(self, sample: Instances) -> None:
        """Call `_start`, and adapt the new network to the sample."""

    @abstractmethod
    def _loss(self, batch: Instances, tuning: bool) -> dict[str, Tensor]:
        """The named terms of one step. "loss" is descended."""

    def fit(
        self,
        graphs: Graphs,
        epochs: int | None = None,
        *,
        nodes: Nodes | None = None,
        links: Links | None = None,
        checkpoint: PathLike | None = None,
        held_out: float = HELD_OUT,
    ) -> Self:
        """Stage 1, from the seed's fresh weights. It uses no labels.

        The share `held_out` is kept from training, to warn if the result is no better than random.
        """
        source = self.target.source(graphs, nodes, links, self.seed)
        trainee = copy.copy(self)  # an interrupted fit leaves this explainer as it was
        trainee._prepare(source.take(spread_sample(source, self.seed, self.FEWEST_IN_A_STEP)))
        trainee._train(source, epochs, checkpoint, held_out, tuning=False)
        vars(self).update(vars(trainee))
        return self

    def finetune(
        self,
        target: Target,
        graphs: Graphs,
        epochs: int | None = None,
        *,
        nodes: Nodes | None = None,
        links: Links | None = None,
        checkpoint: PathLike | None = None,
        held_out: float = HELD_OUT,
    ) -> Self:
        """Stage 2: a new explainer, trained further on the task's own predictions. No labels are needed."""
        self._check_fitted()
        tuned = self.with_target(target)
        if target.task is None:
            raise InputError("Fine-tuning needs a Target with a task. Without one, fit is all there is.")
        tuned._network = copy.deepcopy(self._network)
        tuned._train(
            target.source(graphs, nodes, links, self.seed), epochs, checkpoint, held_out, tuning=True
        )
        return tuned

    def with_target(self, target: Target) -> Self:
        other = super().with_target(target)
        other.history = list(self.history)
        if self._network is not None:
            other._check_fitted()
        return other

    def _check_fitted(self) -> None:
        if self._network is None:
            raise InputError(f"This {type(self).__name__} is not fitted. Call fit(graphs) first.")
        if self.target.fingerprint() != self._fingerprint:
            raise ModelError(
                f"This {type(self).__name__} was fitted on another encoder: the weights, the level or the "
                "place of the embeddings differ. Use that encoder, or fit again."
            )
        self._network.to(self.target.device)

    def _intact(self, batch: Instances) -> Embedded:
        with torch.no_grad():
            return self.target.embed(batch)

    def _maskable(self, sample: Instances) -> Embedded:
        """Like `_intact`, but a model that cannot be masked is refused for that first."""
        with torch.no_grad():
            self.target.scale(sample, torch.ones_like(sample.owners).float())
        return self._intact(sample)

    def _start(self, **shape: Any) -> None:
        with seeded(self.seed):
            self._network = self._build(**shape).to(self.target.device).eval()
        self._shape, self._fingerprint, self.history = shape, self.target.fingerprint(), []

    def _schedule(self, epochs: int, tuning: bool) -> Schedule:
        return Schedule(epochs, self.settings.batch_size, self.settings.learning_rate, self.seed)

    def _default_epochs(self, trained: int, withheld: int, tuning: bool) -> int:
        """Holding instances out does not shorten the training."""
        batches, of_all = (max(1, n // self.settings.batch_size) for n in (trained, trained + withheld))
        steps = min(self.FINETUNE_STEPS if tuning else self.FIT_STEPS, MOST_EPOCHS * of_all)
        return math.ceil(steps / batches)

    def _train(
        self, source: Source, epochs: int | None, checkpoint: PathLike | None, held_out: float, tuning: bool
    ) -> None:
        assert self._network is not None
        stage = "Fine-tuning" if tuning else "Fitting"
        training, withheld = withhold(source, held_out, self.seed, self.MOST_HELD_OUT)
        checked = withheld if len(withheld) else spread_sample(source, self.seed)
        if epochs is None:
            epochs = self._default_epochs(len(training), len(withheld), tuning)
        check_integer("epochs", epochs)
        identity = None if checkpoint is None else {**self._identity(source, stage), "held_out": held_out}
        self.history = self.history + train(
            self._network,
            training,
            lambda indices: self._loss(source.take(bounded(source, indices, self.FEWEST_IN_A_STEP)), tuning),
            self._schedule(epochs, tuning),
            f"{stage} {type(self).__name__}",
            checkpoint=None if checkpoint is None else Path(checkpoint),
            identity=identity,
            **self._supervision(source, checked, epochs, tuning),
        )
        kind = f"{self.target.level}s"
        which = f"held-out {kind}" if len(withheld) else f"{kind} that it was fitted on"
        if fault := self._find_fault(source, checked, which):
            warnings.warn(f"{type(self).__name__} {fault}", EdgewiseWarning, stacklevel=3)

    def _supervision(self, source: Source, checked: Tensor, epochs: int, tuning: bool) -> dict[str, Any]:
        """Further arguments for the training loop."""
        return {}

    def _find_fault(self, source: Source, checked: Tensor, which: str) -> str | None:
        return find_fault(self.target, self.score, self._unranked, source, checked, which)

    def _unranked(self, instances: Instances) -> Tensor:
        """The network's own numbers, if `score` does anything that would hide their collapse."""
        return self.score(instances)

    def _identity(self, source: Source, stage: str) -> dict[str, object]:
        sample = source.take(spread_sample(source, self.seed))
        # Outputs stand for the head and the features. Rounding lets another machine resume.
        outputs = f"{float(self.target.run(sample).abs().mean()):.3g}"
        edges = hashlib.sha256(sample.edge_index.cpu().numpy().tobytes()).hexdigest()
        return {
            "items": len(source.with_edges()),
            "stage": [stage, self.history],
            "target": [self._fingerprint, self.target.task, self.target.output],
            "graphs": [outputs, edges],
            **asdict(self.settings),
        }

    def _state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        if self._network is None:
            return super()._state()
        facts = {"fingerprint": self._fingerprint, "shape": self._shape, "history": self.history}
        return facts, self._network.state_dict()

    def _restore(self, facts: dict[str, Any], tensors: dict[str, Tensor]) -> None:
        if "shape" in facts:
            self._start(**facts["shape"])
            assert self._network is not None
            self._network.load_state_dict(tensors)
            self.history = facts["history"]
