"""What explainers with weights share: they belong to one encoder, and train through the one loop."""

import hashlib
import math
import warnings
from abc import abstractmethod
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from edgewise.core.checks import check_integer
from edgewise.core.edges import rank_within
from edgewise.core.errors import EdgewiseWarning, InputError, ModelError
from edgewise.core.explanation import Explanation
from edgewise.core.fields import Nodes
from edgewise.core.graphs import Graphs
from edgewise.core.instances import Source
from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.explainers.base import Explainer, PathLike
from edgewise.learning.checkpoints import History
from edgewise.learning.loop import Objective, Schedule, train

MOST_EPOCHS = 100  # a handful of graphs has no more to teach
SAMPLE = 256  # instances that stand for the data when it is sized up


class LearnedExplainer(Explainer):
    """`history` holds each epoch's mean loss terms, for every stage so far."""

    def __init__(self, target: Target, seed: int = 0, **settings: Any) -> None:
        super().__init__(target, seed, **settings)
        self.history: History = []
        self._network: nn.Module | None = None
        self._shape: dict[str, Any] = {}
        self._fingerprint = ""

    @abstractmethod
    def _build(self, **shape: Any) -> nn.Module:
        """The untrained network for data of this shape."""

    def explain(self, graphs: Graphs, nodes: Nodes | None = None) -> list[Explanation]:
        self._check_fitted()
        return super().explain(graphs, nodes)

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

    def _start(self, **shape: Any) -> None:
        with seeded(self.seed):
            self._network = self._build(**shape).to(self.target.device).eval()
        self._shape, self._fingerprint, self.history = shape, self.target.fingerprint(), []

    def _train(
        self,
        source: Source,
        objective: Objective,
        epochs: int | None,
        steps: int,
        stage: str,
        checkpoint: PathLike | None,
    ) -> None:
        """Train for `epochs` or, by default, for as many as make about `steps` steps."""
        assert self._network is not None
        if epochs is None:
            batches = max(1, len(source.with_edges()) // self.settings.batch_size)
            epochs = min(math.ceil(steps / batches), MOST_EPOCHS)
        check_integer("epochs", epochs)
        schedule = Schedule(epochs, self.settings.batch_size, self.settings.learning_rate, self.seed)
        self.history = self.history + train(
            self._network,
            source.with_edges(),
            objective,
            schedule,
            f"{stage} {type(self).__name__}",
            checkpoint=None if checkpoint is None else Path(checkpoint),
            identity=None if checkpoint is None else self._identity(source, stage),
        )
        self._warn_if_collapsed(source)

    def _identity(self, source: Source, stage: str) -> dict[str, object]:
        sample = source.take(spread_sample(source, self.seed))
        # Outputs stand for the head and the features. Rounding lets another machine resume.
        outputs = f"{float(self.target.run(sample).abs().mean()):.3g}"
        edges = hashlib.sha256(sample.edge_index.cpu().numpy().tobytes()).hexdigest()
        return {
            "stage": [stage, self.history],
            "target": [self._fingerprint, self.target.task, self.target.output],
            "graphs": [outputs, edges],
            **asdict(self.settings),
        }

    def _warn_if_collapsed(self, source: Source) -> None:
        sample = source.take(spread_sample(source, self.seed))
        with torch.no_grad():
            scores = self.score(sample)
        best = scores[rank_within(sample.owners, scores) == 0]
        if len(sample.unit_owners) > len(sample) and (best[sample.owners] - scores).max() < 1e-6:
            warnings.warn(
                f"{type(self).__name__} gives every edge of a graph the same score, so its explanations say "
                "nothing. Check that node embeddings differ, lower learning_rate, or use Occlusion.",
                EdgewiseWarning,
                stacklevel=4,
            )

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


def spread_sample(source: Source, seed: int) -> Tensor:
    """A seeded sample of the instances that have edges."""
    indices = source.with_edges()
    if len(indices) < 2:
        raise InputError(
            f"Fitting needs at least two graphs or nodes with edges, and there are {len(indices)}. "
            "Pass more, or use Occlusion, which needs no fitting."
        )
    return indices[torch.randperm(len(indices), generator=torch.Generator().manual_seed(seed))[:SAMPLE]]
