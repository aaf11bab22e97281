"""EGIB: Wang et al., "Empower Post-hoc Graph Explanations with Information Bottleneck", KDD 2023."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from edgewise.core.checks import check_choice, check_integer, check_number, check_ratio
from edgewise.core.edges import mean_by
from edgewise.core.errors import InputError
from edgewise.core.instances import Instances
from edgewise.explainers.learned import LearnedExplainer
from edgewise.learning.auxiliary import AuxiliaryEncoder, raw_features
from edgewise.learning.objectives import LABEL_FORMS, info_nce, label_loss, mask_entropy
from edgewise.learning.samplers import SAMPLERS
from edgewise.learning.scorers import EdgeAttributor


@dataclass(frozen=True)
class Settings:
    invariance: float = 1.0  # λ
    bottleneck: float = 0.1  # β
    label: float = 0.1  # γ
    shrinkage: float = 0.03  # α
    size: float = 0.0
    entropy: float = 0.0
    label_form: str = "log"
    similarity: str = "cosine"
    temperature: float = 0.5
    ratios: tuple[float, float] = (0.02, 0.4)
    sampler: str = "straight-through"
    directed: bool = True
    standardise: bool = True
    width: int = 64
    batch_size: int = 64
    learning_rate: float = 1e-3

    def __post_init__(self) -> None:
        for name in ("invariance", "bottleneck", "label", "shrinkage", "size", "entropy"):
            check_number(name, getattr(self, name), allow_zero=True)
        for name in ("temperature", "learning_rate"):
            check_number(name, getattr(self, name))
        check_choice("label_form", self.label_form, LABEL_FORMS)
        check_choice("similarity", self.similarity, ("cosine", "inner"))
        check_choice("sampler", self.sampler, SAMPLERS)
        for name in ("directed", "standardise"):
            check_choice(name, getattr(self, name), (False, True))
        check_integer("width", self.width, 1)
        check_integer("batch_size", self.batch_size, 2)
        if not isinstance(self.ratios, tuple | list) or len(self.ratios) != 2:
            raise InputError(f"ratios is the least and the greatest share to sample, not {self.ratios!r}.")
        for ratio in self.ratios:
            check_ratio(ratio)
        object.__setattr__(self, "ratios", tuple(sorted(map(float, self.ratios))))


class Network(nn.Module):
    def __init__(self, width: int, states: int, features: int, categorical: bool, centred: bool) -> None:
        super().__init__()
        self.attributor = EdgeAttributor(states, width, centred)
        self.auxiliary = AuxiliaryEncoder(features, categorical, width)


class EGIB(LearnedExplainer):
    """Learns which edges carry an encoder's embedding, without labels, then explains any task on it.

    With z the embedding, s and r those of a sampled subgraph and of the rest, a and ã the auxiliary
    encoder's views of the graph and of the rest, and N the InfoNCE loss, `fit` descends

        N(z, s) − λ N(z, r) + β [N(ã, a) − N(r, s)] + α mean(score²)

    and `finetune` adds γ times a term on the task's prediction. The settings `invariance`, `bottleneck`,
    `label` and `shrinkage` are λ, β, γ and α. `EGIB(target, **EGIB.PAPER)` selects the paper's form.
    """

    Settings = Settings
    NEEDS = ("scale", "embed")
    FIT_STEPS, FINETUNE_STEPS = 300, 200
    PAPER: ClassVar[Mapping[str, Any]] = MappingProxyType(
        {
            "invariance": 1.0,
            "bottleneck": 1.0,
            "label": 1.0,
            "shrinkage": 0.0,
            "label_form": "soft",
            "similarity": "inner",
            "temperature": 1.0,
            "ratios": (0.1, 0.1),
            "sampler": "selected",
            "standardise": False,
            "width": 600,
            "batch_size": 256,
        }
    )
    _network: Network

    def score(self, instances: Instances) -> Tensor:
        return instances.symmetrise(self._network.attributor(self._intact(instances).states, instances))

    def _build(self, **shape: Any) -> Network:
        return Network(self.settings.width, **shape)

    def _prepare(self, sample: Instances) -> None:
        states, features = self._maskable(sample).states, raw_features(sample)
        self._start(
            states=states.size(1),
            features=features.size(1),
            categorical=not features.is_floating_point(),
            centred=sample.centres is not None,
        )
        if self.settings.standardise:
            self._network.attributor.standardise.adapt(states)
        self._network.auxiliary.standardise.adapt(features.float())

    def _sample(self, scores: Tensor, batch: Instances) -> Tensor:
        low, high = self.settings.ratios
        ratio = low * (high / low) ** float(torch.rand(()))
        draw = SAMPLERS[self.settings.sampler]
        if self.settings.directed:
            return batch.symmetrise(draw(scores, batch.owners, ratio))
        return draw(mean_by(scores, batch.units), batch.unit_owners, ratio)[batch.units]

    def _loss(self, batch: Instances, tuning: bool) -> dict[str, Tensor]:
        settings, intact = self.settings, self._intact(batch)
        scores = self._network.attributor(intact.states, batch)
        mask = self._sample(scores, batch)
        kept, residual = self.target.embed(batch, mask), self.target.embed(batch, 1 - mask)
        nce = partial(info_nce, similarity=settings.similarity, temperature=settings.temperature)
        terms = {
            "sufficiency": nce(intact.embedding, kept.embedding),
            "invariance": -nce(intact.embedding, residual.embedding),
            # Small scores keep the draws varied, and put all graphs' scores on one scale.
            "shrinkage": scores.square().mean(),
        }
        loss = terms["sufficiency"] + settings.invariance * terms["invariance"]
        loss = loss + settings.shrinkage * terms["shrinkage"]
        if settings.size or settings.entropy:
            terms |= {"size": mask.mean(), "entropy": mask_entropy(mask).mean()}
            loss = loss + settings.size * terms["size"] + settings.entropy * terms["entropy"]
        if settings.bottleneck:
            encode = self._network.auxiliary
            terms["bottleneck"] = nce(encode(batch, 1 - mask), encode(batch)) - nce(
                residual.embedding, kept.embedding
            )
            loss = loss + settings.bottleneck * terms["bottleneck"]
        if tuning and settings.label:
            terms["label"] = label_loss(
                self.target.meaning, intact.output, kept.output, residual.output, settings.label_form
            )
            loss = loss + settings.label * terms["label"]
        return {"loss": loss, **terms}
