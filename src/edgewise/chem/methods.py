"""The explainers that the command offers, and how each is made ready."""

import logging
import re

from torch_geometric.data import Data

from edgewise.core.checks import check_choice
from edgewise.core.target import Target
from edgewise.explainers.base import Explainer
from edgewise.explainers.edge_effects import EdgeEffects
from edgewise.explainers.egib import EGIB
from edgewise.explainers.learned import LearnedExplainer
from edgewise.explainers.occlusion import Occlusion
from edgewise.explainers.search import Search

# Each method's name, and what it has to learn.
LEARNERS: dict[str, type[LearnedExplainer] | None] = {
    "search": EdgeEffects,
    "edge-effects": EdgeEffects,
    "egib": EGIB,
    "occlusion": None,
}
DEFAULT = "search"

log = logging.getLogger(__name__)


def find_method(name: str | None, learned: bool = False) -> str:
    """The library's spellings, such as EdgeEffects, work too. With `learned`, it must have weights."""
    known = {_bare(method): method for method, learner in LEARNERS.items() if learner or not learned}
    method = DEFAULT if name is None else known.get(_bare(name), name)
    check_choice("--method", method, list(known.values()))
    return method


def fit_on_encoder(method: str, target: Target, graphs: list[Data], seed: int) -> LearnedExplainer:
    learner = LEARNERS[method]
    assert learner is not None
    return learner(Target(target.model, readout=target.readout), seed).fit(graphs)


def make_ready(
    method: str, targets: list[Target], graphs: list[Data], seed: int, pretrained: LearnedExplainer | None
) -> list[Explainer]:
    """Fit on the targets' one encoder, unless that has been done, and then fine-tune on each."""
    learner = LEARNERS[method]
    if learner is None:
        return list(map(Occlusion, targets))
    if pretrained is None or not isinstance(pretrained, learner):
        if pretrained is not None:
            log.info(f"The pre-trained explainer is {pretrained.name}, so {learner.__name__} is fitted anew.")
        pretrained = fit_on_encoder(method, targets[0], graphs, seed)
    tuned = (pretrained.finetune(target, graphs) for target in targets)
    return [Search(own) if method == "search" else own for own in tuned]


def _bare(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).casefold()
