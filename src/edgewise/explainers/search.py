"""Search: another explainer proposes edges, and real deletions decide."""

import copy
from dataclasses import dataclass
from typing import Any, Self

from torch import Tensor

from edgewise.core.checks import check_integer, check_ratio
from edgewise.core.errors import InputError
from edgewise.core.graphs import Graphs
from edgewise.core.instances import Instances
from edgewise.core.target import Target
from edgewise.explainers.base import Explainer
from edgewise.explainers.edge_effects import EdgeEffects
from edgewise.explainers.forecasts import make_plan, rank_plan_first
from edgewise.explainers.learned import LearnedExplainer
from edgewise.explainers.trials import Revision, grow
from edgewise.learning.checkpoints import History


@dataclass(frozen=True)
class Settings:
    candidates: int = 4
    ratio: float = 0.1
    rounds: int = 2

    def __post_init__(self) -> None:
        check_integer("candidates", self.candidates, 1)
        check_ratio(self.ratio)
        check_integer("rounds", self.rounds, 1)


class Search(Explainer):
    """Finds the `ratio` of the edges whose deletion moves the output most, among an explainer's proposals.

    `EdgeEffects` proposes whole sets, and `candidates` of them are checked in each of `rounds` rounds. With
    any other explainer the set grows by an edge at a time, and `candidates` are checked for each. Scores rank
    the set first, and the other edges as the explainer does.

    Args:
        explainer: The proposer. Given a `Target` instead, it is a new `EdgeEffects` with this `seed`.
        ratio: By default the proposer's own, or else 0.1.
    """

    Settings = Settings

    def __init__(
        self,
        explainer: Explainer | Target,
        candidates: int = Settings.candidates,
        ratio: float | None = None,
        *,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        if isinstance(explainer, type):
            raise InputError(
                f"Search needs an explainer, as in Search(Occlusion(target)), not {explainer!r}."
            )
        self.explainer = explainer if isinstance(explainer, Explainer) else EdgeEffects(explainer, seed)
        ratio = getattr(self.explainer.settings, "ratio", Settings.ratio) if ratio is None else ratio
        super().__init__(
            self.explainer.target, self.explainer.seed, candidates=candidates, ratio=ratio, **settings
        )
        if seed not in (0, self.seed):
            raise InputError("A search draws no random numbers. Give the seed to its explainer.")

    def __repr__(self) -> str:
        return f"Search({self.explainer!r})"

    @property
    def name(self) -> str:
        return f"Search({self.explainer.name})"

    @property
    def history(self) -> History:
        """Its explainer's."""
        return getattr(self.explainer, "history", [])

    def fit(self, graphs: Graphs, epochs: int | None = None, **options: Any) -> Self:
        """Fit a copy of the explainer, so that the one that was passed in stays as it was."""
        self.explainer = copy.copy(self.explainer).fit(graphs, epochs, **options)
        return self

    def finetune(self, target: Target, graphs: Graphs, epochs: int | None = None, **options: Any) -> Self:
        """A new search for this target, with its explainer fine-tuned if that has anything to learn."""
        tuned = self.with_target(target)
        if isinstance(self.explainer, LearnedExplainer | Search):
            tuned.explainer = self.explainer.finetune(target, graphs, epochs, **options)
        return tuned

    def with_target(self, target: Target) -> Self:
        other = super().with_target(target)
        other.explainer = self.explainer.with_target(target)
        return other

    def score(self, instances: Instances) -> Tensor:
        ratio, candidates = self.settings.ratio, self.settings.candidates
        if isinstance(self.explainer, EdgeEffects):
            forecast = self.explainer.forecast(instances)
            plan = make_plan(forecast, ratio)
            revision = Revision(instances, forecast, plan, candidates)
            for _ in range(self.settings.rounds - 1):
                revision.revise()
            scores, turns = plan.gains, revision.turns
        else:
            scores, turns = grow(self.target, self.explainer.score, instances, ratio, candidates)
        return rank_plan_first(scores, turns, instances.unit_owners)[instances.units]

    def _check_fitted(self) -> None:
        self.explainer._check_fitted()

    def _state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        facts, tensors = self.explainer._record()
        return {"fingerprint": facts["fingerprint"], "explainer": facts}, tensors
