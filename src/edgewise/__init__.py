"""Find which edges a trained graph neural network relies on, and see the evidence."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgewise.core.errors import EdgewiseError, EdgewiseWarning
    from edgewise.core.explanation import Explanation
    from edgewise.core.target import Target
    from edgewise.explainers.egib import EGIB
    from edgewise.explainers.occlusion import Occlusion
    from edgewise.explainers.random import Random
    from edgewise.explainers.registry import explain, load
    from edgewise.metrics.evaluation import Evaluation, evaluate

__version__ = version("edgewise")
__all__ = [
    "EGIB",
    "EdgewiseError",
    "EdgewiseWarning",
    "Evaluation",
    "Explanation",
    "Occlusion",
    "Random",
    "Target",
    "evaluate",
    "explain",
    "load",
]

# Names load on first use, so that the command can answer --help without importing torch.
_HOMES = {
    "EGIB": "explainers.egib",
    "EdgewiseError": "core.errors",
    "EdgewiseWarning": "core.errors",
    "Evaluation": "metrics.evaluation",
    "Explanation": "core.explanation",
    "Occlusion": "explainers.occlusion",
    "Random": "explainers.random",
    "Target": "core.target",
    "evaluate": "metrics.evaluation",
    "explain": "explainers.registry",
    "load": "explainers.registry",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgewise' has no attribute {name!r}")
    return getattr(import_module(f"edgewise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
