"""GraphMask with no probe: free gates for each instance. It shows what hindsight does to an explanation."""

import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from edgewise.core.checks import check_integer, check_number
from edgewise.core.instances import Instances
from edgewise.explainers.gated import GatedExplainer, Mask, strongest
from edgewise.learning import gates as concrete
from edgewise.learning.gates import Constraint, Lagrangian
from edgewise.learning.loop import differentiating
from edgewise.learning.probes import shapes_of, share_a_layer
from edgewise.metrics.divergence import Original
from edgewise.metrics.noise import message_noise

STEPS_BETWEEN_CHECKS = 10


@dataclass(frozen=True)
class Settings(Constraint):
    steps: int = 200  # for each layer
    learning_rate: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("steps", self.steps, 1)
        check_number("learning_rate", self.learning_rate)


class NonAmortisedGraphMask(GatedExplainer):
    """GraphMask's gates, objective and schedule, on one logit for each message of each instance.

    Each instance keeps its sparsest gates that leave its prediction as it was. Its baselines are scalars,
    since a free vector could carry the answer by itself.
    """

    Settings = Settings
    NEEDS = ("replace",)

    def mask(self, instances: Instances) -> Mask:
        recording = self.target.record(instances)
        sent, owners, count = recording.sent, instances.owners, len(instances)
        original, layers = Original.alone(self.target, instances, recording.output), len(sent)
        noise = message_noise(instances, self.seed, layers)
        start = concrete.OPEN_AT_FIRST - 1 + math.sqrt(2) * (2 * next(noise).clamp(min=1e-6) - 1).erfinv()
        logits = [row.clone().requires_grad_() for row in start]  # apart, so that Adam meets each afresh
        baselines = start.new_zeros(len(recording.rounds), count, requires_grad=True)
        free = ~torch.tensor(share_a_layer(shapes_of(recording)), device=start.device)
        baselines.register_hook(lambda slope: slope * free[:, None])
        optimiser = torch.optim.Adam([*logits, baselines], self.settings.learning_rate)
        lagrangian = Lagrangian(self.settings, (count,)).to(start.device)

        def total(values: Tensor) -> Tensor:
            return scatter(values.float(), owners, -1, count)

        best, best_baselines, fewest = start.clamp(min=1), baselines.detach().clone(), total(sent).sum(0)
        steps = self.settings.steps * layers if sent.any() else 0
        for step in range(steps):
            lowest = layers - concrete.unfrozen(layers, step, steps)
            with differentiating(self.name):
                training = torch.stack(logits[lowest:])
                gates = torch.cat(
                    [sent[:lowest], concrete.draw_gates(training, next(noise)[lowest:]) * sent[lowest:]]
                )
                shares = total(concrete.chance_open(training) * sent[lowest:]) / total(sent[lowest:]).clamp(
                    min=1
                )
                optimiser.zero_grad()
                masked = self._run(instances, baselines, gates)
                terms = lagrangian(shares.sum(0), original, masked, masked)
                terms["loss"].sum().backward(inputs=[*logits[lowest:], baselines])
                optimiser.step()
            if (steps - step) % STEPS_BETWEEN_CHECKS == 1:
                now = torch.cat([start[:lowest].clamp(min=1), torch.stack(logits[lowest:]).detach()])
                gates = concrete.is_open(now) & sent
                kept = total(gates).sum(0)
                better = original.agrees(self._run(instances, baselines.detach(), gates)) & (kept <= fewest)
                best, fewest = now.where(better[owners], best), kept.where(better, fewest)
                best_baselines = baselines.detach().where(better, best_baselines)
        run = partial(self._run, instances, best_baselines)
        return Mask(strongest(instances, best, sent), concrete.is_open(best) & sent, sent, run)

    def _run(self, instances: Instances, baselines: Tensor, gates: Tensor) -> Tensor:
        def of_receivers(scalars: Tensor, messages: Tensor, receivers: Tensor) -> Tensor:
            return scalars[instances.graph.batch[receivers]].view(-1, *[1] * (messages.dim() - 1))

        each = [partial(of_receivers, scalars) for scalars in baselines]
        return self.target.replace(instances, gates.float(), each, weighted=True)
