"""The explainers of a study: each is tuned alike, and trained once for a family or once for a task."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any

from torch_geometric.data import Data

from edgewise.experiments.study.scales import Study
from edgewise.experiments.study.scoring import HEADLINE, fidelity_curve
from edgewise.experiments.study.tasks import Family, Sample, Task
from edgewise.explainers.base import Explainer
from edgewise.explainers.edge_effects import EdgeEffects
from edgewise.explainers.egib import EGIB
from edgewise.explainers.learned import LearnedExplainer
from edgewise.explainers.registry import METHODS
from edgewise.explainers.search import Search
from edgewise.explainers.tage import TAGE

Settings = dict[str, Any]
BASELINES = ("GNNExplainer", "PGExplainer", "ReFine", "TAGE")
NAMES = ("Random", *BASELINES, "EGIB-TA", "EGIB", "EdgeEffects", "Search", "Occlusion")
PRETRAINED: dict[str, type[LearnedExplainer]] = {"TAGE": TAGE, "EGIB-TA": EGIB, "EdgeEffects": EdgeEffects}
# The defaults, and two others. EGIB-TA is the first stage of the chosen EGIB, and ours are not tuned.
CANDIDATES: dict[str, tuple[Settings, ...]] = {
    "GNNExplainer": ({}, {"size": 0.05, "entropy": 0.1}, {"learning_rate": 0.01}),
    "PGExplainer": ({}, {"size": 0.001, "learning_rate": 3e-4}, {"size": 0.05, "learning_rate": 3e-4}),
    "ReFine": ({}, {"ratio": 0.1, "step_size": 1e-3}, {"size": 0.3, "step_size": 1e-3}),
    "TAGE": ({}, {"size": 0.5}, {"estimator": "nce", "size": 0.5}),
    "EGIB": ({}, {"label": 1.0}, {"label": 1.0, "ratios": (0.3, 0.9)}),
}


def fit_guest(guest: Explainer, training: Sample) -> Explainer:
    guest.fit(without_truth(training.graphs), nodes=training.nodes)
    return guest


def without_truth(graphs: list[Data]) -> list[Data]:
    def bare(graph: Data) -> Data:
        return Data(**{key: value for key, value in graph.items() if key != "edge_truth"})

    return [bare(graph) if "edge_truth" in graph else graph for graph in graphs]


@dataclass(frozen=True)
class Lineup:
    study: Study
    family: Family
    fixed: dict[str, Settings] = field(default_factory=dict)  # for methods that are not tuned here

    @property
    def names(self) -> list[str]:
        return [*NAMES, *self.study.guests]

    def record(self, step: list, name: str, work: Callable[[], Any]) -> Any:
        """A guest's code may have changed since the last run, so its results are never kept."""
        if name in self.study.guests:
            return work()
        return self.study.journal.record(self._step(*step, name), work)

    def trials(self, name: str) -> list[float]:
        """Each candidate's Fidelity+, on the validation split of the first task."""
        task, scale = self.family.tasks[0], self.study.scale

        def trial(settings: Settings) -> float:
            explainer = self.ready(name, task, settings, scale.trial)
            return fmean(fidelity_curve(explainer, task.validation.draw(scale.scored), "held-out")[HEADLINE])

        return [self.record(["trial", own], name, partial(trial, own)) for own in CANDIDATES[name]]

    def settings(self, name: str) -> Settings:
        name = name.removesuffix("-TA")
        if name in self.fixed or name not in CANDIDATES:
            return self.fixed.get(name, {})
        trials = self.trials(name)
        return CANDIDATES[name][trials.index(max(trials))]

    def ready(
        self, name: str, task: Task, settings: Settings | None = None, most: int | None = None
    ) -> Explainer:
        """By default with the chosen settings. `most` cuts pre-training to an epoch on so many instances."""
        target, train, seed, epochs = task.target, task.train, self.family.seed, self.study.scale.epochs
        if name in self.study.guests:
            return fit_guest(self.study.guests[name](target, seed), train)
        if name == "Search":
            return Search(self.ready("EdgeEffects", task))
        settings = self.settings(name) if settings is None else settings
        if name in PRETRAINED:
            return self.pretrained(name, settings, most).with_target(target)
        if not issubclass(METHODS[name], LearnedExplainer):
            return METHODS[name](target, seed, **settings)

        def fit() -> Explainer:
            if name != "EGIB":
                explainer = METHODS[name](target, seed, **self.family.settings | settings)
                return explainer.fit(train.graphs, epochs, nodes=train.nodes, held_out=0)
            first = self.pretrained("EGIB-TA", settings, most)
            first.settings = replace(first.settings, **settings)
            return first.finetune(target, train.graphs, epochs, nodes=train.nodes, held_out=0)

        step = self._step(task.name, name, settings, most if name == "EGIB" else None)
        return self.study.journal.explainer(step, target, fit)

    def pretrained(self, name: str, settings: Settings, most: int | None = None) -> LearnedExplainer:
        """It never sees a head, so the weight of EGIB's label term plays no part."""
        family, settings = self.family, {key: value for key, value in settings.items() if key != "label"}

        def fit() -> Explainer:
            pool, shared = family.unlabelled().draw(most), {} if name == "EdgeEffects" else family.settings
            epochs = 1 if most else self.study.scale.epochs
            explainer = PRETRAINED[name](family.encoder, family.seed, **shared | settings)
            return explainer.fit(pool.graphs, epochs, nodes=pool.nodes, held_out=0)

        most = most if most and most < self.size else None
        return self.study.journal.explainer(self._step(name, settings, most), family.encoder, fit)

    @property
    def size(self) -> int:
        """How many instances there are to pre-train on. Reading them is slow, so the number is kept."""
        return self.study.journal.record(self._step("size"), lambda: len(self.family.unlabelled()))

    def _step(self, *parts: object) -> list:
        return [self.family.name, f"seed {self.family.seed}", *parts]
