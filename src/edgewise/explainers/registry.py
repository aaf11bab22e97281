"""Explainers by name: loading a saved one, and the recommended one."""

from pathlib import Path

from edgewise.core import storage
from edgewise.core.errors import StorageError
from edgewise.core.explanation import Explanation
from edgewise.core.fields import Nodes
from edgewise.core.graphs import Graphs
from edgewise.core.target import Target, check_target
from edgewise.explainers.base import Explainer, PathLike
from edgewise.explainers.egib import EGIB
from edgewise.explainers.occlusion import Occlusion
from edgewise.explainers.random import Random

METHODS: dict[str, type[Explainer]] = {"EGIB": EGIB, "Occlusion": Occlusion, "Random": Random}


def explain(target: Target, graphs: Graphs, nodes: Nodes | None = None) -> list[Explanation]:
    """Explain with the recommended method. That is `Occlusion`: its scores are measured, on any model."""
    return Occlusion(target).explain(graphs, nodes)


def load(path: PathLike, target: Target) -> Explainer:
    """Open a saved explainer for a target with the same encoder. The head and the task may differ."""
    check_target(target)
    facts, tensors = storage.read(Path(path), "explainer")
    if facts["method"] not in METHODS:
        raise StorageError(f"{path} holds a method that this edgewise lacks: {facts['method']}. Upgrade.")
    if facts["fingerprint"] != target.fingerprint():
        raise StorageError(
            f"{path} was saved for another encoder: the weights, the level or the place of the embeddings "
            "differ. Load it with that encoder, or fit a new explainer."
        )
    explainer = METHODS[facts["method"]](target, facts["seed"], **facts["settings"])
    explainer._restore(facts, tensors)
    return explainer
