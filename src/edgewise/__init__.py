"""Find which edges a trained graph neural network relies on, and see the evidence."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgewise.analyses.checkup import check
    from edgewise.analyses.dropping import Dropping, dropping
    from edgewise.analyses.kappa import fleiss_kappa
    from edgewise.analyses.kept import KeptEdges, kept_edges
    from edgewise.chem.chemprop_models import chemprop_graphs, chemprop_target
    from edgewise.core.errors import EdgewiseError, EdgewiseWarning
    from edgewise.core.explanation import Explanation
    from edgewise.core.marking import messages
    from edgewise.core.target import Target
    from edgewise.explainers.base import Explainer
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
    from edgewise.explainers.pyg_algorithm import PyGAlgorithm
    from edgewise.explainers.random import Random
    from edgewise.explainers.recommended import explain
    from edgewise.explainers.refine import ReFine
    from edgewise.explainers.registry import load
    from edgewise.explainers.search import Search
    from edgewise.explainers.tage import TAGE
    from edgewise.metrics.evaluation import evaluate
    from edgewise.metrics.evidence import Evidence, evidence
    from edgewise.metrics.results import Evaluation

__version__ = version("edgewise")
__all__ = [
    "EGIB",
    "TAGE",
    "Dropping",
    "EdgeEffects",
    "EdgewiseError",
    "EdgewiseWarning",
    "ErasureSearch",
    "Evaluation",
    "Evidence",
    "Explainer",
    "Explanation",
    "GNNExplainer",
    "GraphMask",
    "InformationBottleneck",
    "IntegratedGradients",
    "KeptEdges",
    "NonAmortisedGraphMask",
    "Occlusion",
    "PGExplainer",
    "PyGAlgorithm",
    "Random",
    "ReFine",
    "Search",
    "Target",
    "check",
    "chemprop_graphs",
    "chemprop_target",
    "dropping",
    "evaluate",
    "evidence",
    "explain",
    "fleiss_kappa",
    "kept_edges",
    "load",
    "messages",
]

# Names load on first use, so that the command can answer --help without importing torch.
_HOMES = {
    "Dropping": "analyses.dropping",
    "EGIB": "explainers.egib",
    "EdgeEffects": "explainers.edge_effects",
    "EdgewiseError": "core.errors",
    "EdgewiseWarning": "core.errors",
    "ErasureSearch": "explainers.erasure",
    "Evaluation": "metrics.results",
    "Evidence": "metrics.evidence",
    "Explainer": "explainers.base",
    "Explanation": "core.explanation",
    "GNNExplainer": "explainers.gnn_explainer",
    "GraphMask": "explainers.graphmask",
    "InformationBottleneck": "explainers.bottleneck",
    "IntegratedGradients": "explainers.integrated_gradients",
    "KeptEdges": "analyses.kept",
    "NonAmortisedGraphMask": "explainers.non_amortised",
    "Occlusion": "explainers.occlusion",
    "PGExplainer": "explainers.pg_explainer",
    "PyGAlgorithm": "explainers.pyg_algorithm",
    "Random": "explainers.random",
    "ReFine": "explainers.refine",
    "Search": "explainers.search",
    "TAGE": "explainers.tage",
    "Target": "core.target",
    "check": "analyses.checkup",
    "chemprop_graphs": "chem.chemprop_models",
    "chemprop_target": "chem.chemprop_models",
    "dropping": "analyses.dropping",
    "evaluate": "metrics.evaluation",
    "evidence": "metrics.evidence",
    "explain": "explainers.recommended",
    "fleiss_kappa": "analyses.kappa",
    "kept_edges": "analyses.kept",
    "load": "explainers.registry",
    "messages": "core.marking",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgewise' has no attribute {name!r}")
    return getattr(import_module(f"edgewise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
