"""TAGE: Xie, Katariya, Tang, Huang, Rao, Subbian and Ji, "Task-Agnostic Graph Explanations", NeurIPS 2022."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from edgewise.core.checks import check_choice, check_number
from edgewise.core.embeddings import Embedded
from edgewise.core.errors import ModelError
from edgewise.core.instances import Instances
from edgewise.explainers import relaxed
from edgewise.learning.loop import differentiating
from edgewise.learning.objectives import info_nce, jensen_shannon, mask_entropy
from edgewise.learning.scorers import EdgeAttributor, Standardiser

ESTIMATORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "jensen-shannon": jensen_shannon,
    "nce": partial(info_nce, similarity="cosine", temperature=0.5),
}


@dataclass(frozen=True)
class Settings(relaxed.Settings):
    size: float = 0.05
    entropy: float = 0.002
    spread: float = 0.2  # of the Laplace distribution that conditions are drawn from
    estimator: str = "jensen-shannon"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("spread", self.spread)
        check_choice("estimator", self.estimator, ESTIMATORS)


class Network(nn.Module):
    def __init__(self, width: int, states: int, embedding: int, centred: bool) -> None:
        super().__init__()
        self.standardise = Standardiser(embedding)
        self.attributor = EdgeAttributor(states, width, centred)
        self.gates = nn.Linear(embedding, (2 + centred) * states)
        self.parts = 2 + centred

    def forward(self, states: Tensor, conditions: Tensor, instances: Instances) -> Tensor:
        gates = self.gates(conditions).relu().expand(len(instances), -1)
        return self.attributor(states, instances, gates.chunk(self.parts, dim=1))


class TAGE(relaxed.RelaxedExplainer):
    """Learns, without labels, which edges carry any given dimensions c of the embedding z. It descends

        −I(c ⊙ z; c ⊙ s) + size × mean(m) + entropy × mean(H(m))

    for random c, with s the embedding under a drawn mask m. To explain a task, c comes from the gradient of
    its head, so a new task needs no training. `finetune` goes on training with those c.
    """

    Settings = Settings
    NEEDS = (*relaxed.RelaxedExplainer.NEEDS, "decode")
    _network: Network

    def score(self, instances: Instances) -> Tensor:
        intact = self._intact(instances)
        return instances.symmetrise(self._network(intact.states, self._conditions(intact), instances))

    def _conditions(self, intact: Embedded) -> Tensor:
        """The downstream explainer: the dimensions that speak for the prediction, or with no task all."""
        task, scale = self.target.meaning, self._network.standardise.scale
        if intact.encoded.size(1) != len(scale):
            raise ModelError(
                f"This TAGE was fitted on embeddings of width {len(scale)}, and the target's have "
                f"{intact.encoded.size(1)}. Use the same readout, or fit again."
            )
        if task.kind is None:
            return torch.ones_like(scale)[None]
        with differentiating(self.name):
            output = self.target.decode(encoded := intact.encoded.detach().requires_grad_())
            support = (task.effect if task.has_classes else task.signed_effect)(output, output.detach())
            gradients = torch.autograd.grad(support.sum(), encoded)[0].to(scale.dtype) * scale
        return (gradients / gradients.abs().mean(1, keepdim=True).clamp(min=1e-12)).relu()

    def _build(self, **shape: Any) -> Network:
        return Network(self.settings.width, **shape)

    def _prepare(self, sample: Instances) -> None:
        intact = self._maskable(sample)
        self._start(
            states=intact.states.size(1), embedding=intact.encoded.size(1), centred=sample.centres is not None
        )
        self._network.attributor.standardise.adapt(intact.states)
        self._network.standardise.adapt(intact.encoded)

    def _loss(self, batch: Instances, tuning: bool) -> dict[str, Tensor]:
        settings, standardise, intact = self.settings, self._network.standardise, self._intact(batch)
        if tuning:
            conditions = self._conditions(intact)
        else:  # the positive part of a Laplace draw, one for the whole batch
            sizes = torch.empty_like(standardise.scale[None]).exponential_(1 / settings.spread)
            conditions = sizes * (torch.rand_like(sizes) < 0.5)
        mask = self._draw(self._network(intact.states, conditions, batch), batch)
        whole, part = (
            conditions * standardise(own.encoded) for own in (intact, self.target.embed(batch, mask))
        )
        information = ESTIMATORS[settings.estimator](whole, part)
        size, entropy = mask.mean(), mask_entropy(mask).mean()
        loss = information + settings.size * size + settings.entropy * entropy
        return {"loss": loss, "information": information, "size": size, "entropy": entropy}
