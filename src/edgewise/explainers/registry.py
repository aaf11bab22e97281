"""Explainers by name, and loading a saved one."""

from pathlib import Path
from typing import Any

from torch import Tensor

from edgewise.core import storage
from edgewise.core.errors import StorageError
from edgewise.core.target import Target, check_target
from edgewise.explainers.base import Explainer, PathLike
from edgewise.explainers.bottleneck import InformationBottleneck
from edgewise.explainers.edge_effects import EdgeEffects
from edgewise.explainers.egib import EGIB
from edgewise.explainers.erasure import ErasureSearch
from edgewise.explainers.gnn_explainer import GNNExplainer
from edgewise.explainers.graphmask import GraphMask
from edgewise.explainers.integrated_gradients import IntegratedGradients
from edgewise.explainers.non_amortised import NonAmortisedGraphMask
from edgewise.explainers.occlusion import Occlusion
from edgewise.explainers.pg_explainer import PGExplainer
from edgewise.explainers.random import Random
from edgewise.explainers.refine import ReFine
from edgewise.explainers.search import Search
from edgewise.explainers.tage import TAGE

METHODS: dict[str, type[Explainer]] = {
    method.__name__: method
    for method in (
        EGIB,
        EdgeEffects,
        ErasureSearch,
        GNNExplainer,
        GraphMask,
        InformationBottleneck,
        IntegratedGradients,
        NonAmortisedGraphMask,
        Occlusion,
        PGExplainer,
        Random,
        ReFine,
        Search,
        TAGE,
    )
}


def load(path: PathLike, target: Target) -> Explainer:
    """Open a saved explainer for a target with the same encoder. The head and the task may differ."""
    check_target(target)
    facts, tensors = storage.read(Path(path), "explainer")
    return _rebuild(path, facts, tensors, target)


def _rebuild(path: PathLike, facts: dict[str, Any], tensors: dict[str, Tensor], target: Target) -> Explainer:
    if facts["method"] not in METHODS:
        raise StorageError(f"{path} holds a method that this edgewise lacks: {facts['method']}. Upgrade.")
    if facts["fingerprint"] != target.fingerprint():
        raise StorageError(
            f"{path} was saved for another encoder: the weights, the level or the place of the embeddings "
            "differ. Load it with that encoder, or fit a new explainer."
        )
    if "explainer" in facts:
        return Search(_rebuild(path, facts["explainer"], tensors, target), **facts["settings"])
    explainer = METHODS[facts["method"]](target, facts["seed"], **facts["settings"])
    explainer._restore(facts, tensors)
    return explainer
