"""PyG's own explainers, behind our interface so that benchmarks can run them beside ours.

They get whole batches, which is far faster than their usual graph at a time, and a copy of the model,
since they change the one that they are given. Their settings did best on the validation molecules.
"""

import copy
import warnings
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch_geometric import explain as pyg
from torch_geometric.utils import scatter

from edgewise.core.errors import InputError
from edgewise.core.graphs import Graphs
from edgewise.core.instances import Instances
from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.explainers.base import Explainer

TRAINING_BATCH = 16
_CLASSES = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "log_probs"}
_VALUE = {"mode": "regression", "task_level": "graph", "return_type": "raw"}


def require_captum() -> None:
    """Refuse before any training, and not an hour into it."""
    if find_spec("captum") is None:
        raise InputError("PyG's integrated gradients need Captum. Install it with `pip install captum`.")


class _Classifier(nn.Module):
    """A target with a readout, as one module that returns log-probabilities."""

    def __init__(self, target: Target) -> None:
        super().__init__()
        assert isinstance(target.head, nn.Module) and isinstance(target.readout, str)
        self.encoder, self.head = copy.deepcopy((target.model, target.head))
        self.readout, self.meaning = target.readout, target.meaning
        self.eval().requires_grad_(False)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None, batch: Tensor) -> Tensor:
        states = self.encoder(x, edge_index) if edge_attr is None else self.encoder(x, edge_index, edge_attr)
        return self.meaning.log_probabilities(self.head(scatter(states, batch, 0, None, self.readout)))


class _Baseline(Explainer):
    def __init__(self, target: Target, seed: int = 0, **settings: Any) -> None:
        super().__init__(target, seed, **settings)
        self.model = _Classifier(target)


@dataclass(frozen=True)
class MaskSettings:
    epochs: int = 100
    learning_rate: float = 0.1
    edge_size: float = 0.005
    edge_entropy: float = 0.1


class PyGGNNExplainer(_Baseline):
    Settings = MaskSettings

    def score(self, instances: Instances) -> Tensor:
        inputs, extra = _arguments(instances)
        algorithm = pyg.GNNExplainer(self.settings.epochs, **_coefficients(self.settings, len(instances)))
        explainer = pyg.Explainer(self.model, algorithm, "model", _CLASSES, edge_mask_type="object")
        with torch.enable_grad(), seeded(self.seed):
            return instances.symmetrise(explainer(*inputs, **extra).edge_mask)


@dataclass(frozen=True)
class PathSettings:
    steps: int = 50


class PyGIntegratedGradients(_Baseline):
    Settings = PathSettings

    def score(self, instances: Instances) -> Tensor:
        # Captum follows one number. The graphs share no edge, so their sum serves them all.
        inputs, extra = _arguments(instances)
        model = _Total(self.model, self.model(*inputs, **extra).argmax(1))
        algorithm = pyg.CaptumExplainer("IntegratedGradients", n_steps=self.settings.steps)
        explainer = pyg.Explainer(model.eval(), algorithm, "phenomenon", _VALUE, edge_mask_type="object")
        with torch.enable_grad():
            mask = explainer(*inputs, target=torch.zeros(1), **extra).edge_mask
        return instances.symmetrise(mask.detach().float())


class _Total(nn.Module):
    def __init__(self, classifier: _Classifier, classes: Tensor) -> None:
        super().__init__()
        self.classifier, self.classes = classifier, classes

    def forward(self, *inputs: Tensor | None) -> Tensor:
        return self.classifier(*inputs).gather(1, self.classes[:, None]).exp().sum()[None]


@dataclass(frozen=True)
class NetworkSettings:
    epochs: int = 30
    learning_rate: float = 3e-4
    edge_size: float = 0.05
    edge_entropy: float = 1.0


class PyGPGExplainer(_Baseline):
    Settings = NetworkSettings
    TRAINING_GRAPHS = 128

    def fit(self, graphs: Graphs, epochs: int | None = None, **options: Any) -> Self:
        source, epochs = self.target.source(graphs), epochs or self.settings.epochs
        with seeded(self.seed):
            chosen = source.with_edges()[torch.randperm(len(source.with_edges()))[: self.TRAINING_GRAPHS]]
            batches = [source.take(indices) for indices in chosen.split(TRAINING_BATCH)]
            self.algorithm = pyg.PGExplainer(epochs, **_coefficients(self.settings, TRAINING_BATCH))
            self.algorithm.to(self.target.device)
            pyg.Explainer(self.model, self.algorithm, "phenomenon", _CLASSES, edge_mask_type="object")
            classes = [self.target.meaning.predicted_classes(self.target.run(batch)) for batch in batches]
            for epoch in range(epochs):
                for batch, wanted in zip(batches, classes, strict=True):
                    inputs, extra = _arguments(batch)
                    with warnings.catch_warnings(action="ignore"):
                        self.algorithm.train(epoch, self.model, *inputs, target=wanted, **extra)
        return self

    def score(self, instances: Instances) -> Tensor:
        inputs, extra = _arguments(instances)
        # It ignores the target once it is trained, so no pass is spent on finding one.
        mask = self.algorithm(self.model, *inputs, target=None, **extra).edge_mask
        return instances.symmetrise(mask)


def _coefficients(settings: Any, graphs: int) -> dict[str, float]:
    # PyG averages its loss over a batch, and sums the mask. Dividing gives each graph the loss it has alone.
    return {
        "lr": settings.learning_rate,
        "edge_size": settings.edge_size / graphs,
        "edge_ent": settings.edge_entropy,
    }


def _arguments(instances: Instances) -> tuple[tuple[Tensor, Tensor], dict[str, Tensor | None]]:
    graph = instances.graph
    return (graph.x, graph.edge_index), {"edge_attr": graph.edge_attr, "batch": graph.batch}
