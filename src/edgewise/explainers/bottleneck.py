"""The information bottleneck: Schulz et al., "Restricting the Flow", ICLR 2020, with GraphMask's probes."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import softplus

from edgewise.core.checks import check_share
from edgewise.core.instances import Instances, Source
from edgewise.core.numbers import seeded
from edgewise.core.recording import Recording
from edgewise.explainers import probed
from edgewise.explainers.gated import Mask, strongest
from edgewise.explainers.probed import ProbedExplainer
from edgewise.learning.gates import sum_of_means
from edgewise.learning.probes import Baseline


@dataclass(frozen=True)
class Settings(probed.Settings):
    threshold: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_share("threshold", self.threshold)


class InformationBottleneck(ProbedExplainer):
    """Sends λ m + (1 − λ) ε for each message m, where ε is noise with the mean and spread of all messages.

    A probe gives λ. The penalty is the KL divergence of what is sent from the noise alone. Scores are λ,
    gates are λ > `threshold`, and the masked model sends the mean for a shut message.
    """

    Settings = Settings
    NEEDS = ("replace",)
    FIT_STEPS, FINETUNE_STEPS = 500, 500

    def mask(self, instances: Instances) -> Mask:
        recording = self.target.record(instances)
        shares, sent = self._network.probes(recording).sigmoid() * recording.sent, recording.sent
        return Mask(
            strongest(instances, shares, sent),
            shares > self.settings.threshold,
            sent,
            lambda gates: self.target.replace(
                instances, gates.float(), [prior.centre for prior in self._network.baselines]
            ),
        )

    def _prepare(self, sample: Instances) -> None:
        super()._prepare(sample)
        for baseline, seen in zip(self._network.baselines, self.target.record(sample).rounds, strict=True):
            baseline.adapt(seen.messages, torch.ones_like(seen.weights))

    def _run(self, batch: Instances, shares: Tensor) -> Tensor:
        def noise(prior: Baseline, messages: Tensor, receivers: Tensor) -> Tensor:
            return prior.centre + prior.spread * torch.randn(
                messages.shape, generator=generator, device=shares.device
            )

        # The model runs with torch's own generator forked, so that one would give the same noise each time.
        generator = torch.Generator(shares.device).manual_seed(int(torch.randint(2**62, ())))
        return self.target.replace(
            batch, shares, [partial(noise, prior) for prior in self._network.baselines]
        )

    def _judge(self, batch: Instances, recording: Recording) -> tuple[Tensor, Tensor]:
        shares = self._network.probes(recording).sigmoid()
        with seeded(self.seed):
            return self._run(batch, shares), shares

    def _find_fault(self, source: Source, checked: Tensor, which: str) -> str | None:
        """The epoch was chosen on the noisy model. What is reported is the model that the gates give."""

        def gated(batch: Instances, recording: Recording) -> tuple[Tensor, Tensor]:
            mask = self.mask(batch)
            return mask.run(mask.gates), mask.gates

        fault = super()._find_fault(source, checked, which)
        with torch.no_grad():
            self._measure(source, checked, gated)
        return fault

    def _loss(self, batch: Instances, tuning: bool) -> dict[str, Tensor]:
        network, recording = self._network, self.target.record(batch)
        logits = network.probes(recording)
        surprises = torch.zeros_like(logits)
        for prior, seen in zip(network.baselines, recording.rounds, strict=True):
            standard = (seen.messages - prior.centre.flatten()) / prior.spread.flatten()
            surprises[seen.layer.depth, seen.edges] = standard.square().mean(1).float()
        penalty = sum_of_means(information(logits, surprises), recording.sent, recording.sent)
        masked = self._run(batch, logits.sigmoid())
        return network.lagrangian(penalty, self._original(recording), masked, masked)


def information(logits: Tensor, surprises: Tensor) -> Tensor:
    """KL(N(λz, (1 − λ)²) ‖ N(0, 1)) for λ = σ(logit), where z² is the surprise."""
    shares = logits.sigmoid()
    return softplus(logits) + ((1 - shares).square() + shares.square() * surprises - 1) / 2
