"""What explainers share that keep or shut each message, and so define a masked model."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation
from edgewise.core.graphs import Graphs
from edgewise.core.instances import Instances
from edgewise.core.subjects import Links, Nodes
from edgewise.core.target import Target
from edgewise.explainers.base import Explainer, split


@dataclass(frozen=True)
class Mask:
    """Of a batch. A method that treats all layers alike has one row of gates."""

    scores: Tensor
    gates: Tensor  # [layers, covered edges], and false wherever `sent` is
    sent: Tensor
    run: Callable[[Tensor], Tensor]  # from gates like these to the masked model's output
    diagnostics: Mapping[str, Tensor] = field(default_factory=dict)  # each has a value per instance


class GatedExplainer(Explainer):
    @abstractmethod
    def mask(self, instances: Instances) -> Mask:
        """The batch may have no edges."""

    def score(self, instances: Instances) -> Tensor:
        return self.mask(instances).scores

    def predict_masked(
        self,
        graphs: Graphs,
        nodes: Nodes | None = None,
        gates: Sequence[Tensor] | None = None,
        links: Links | None = None,
    ) -> Tensor:
        """What `Target.predict` gives once the shut messages are replaced.

        Args:
            gates: For each graph, node or link, booleans to use in place of its explanation's `gates`.
        """
        self._check_fitted()
        source, outputs = self.target.source(graphs, nodes, links), []
        if gates is not None and len(gates) != len(source):
            raise InputError(f"There are {len(source)} instances and {len(gates)} gates. Give one for each.")
        if gates is not None and not all(isinstance(g, Tensor) and g.dtype == torch.bool for g in gates):
            raise InputError(
                "gates must be boolean tensors, as in [explanation.gates for explanation in ...]."
            )
        for batch in source.batches("Predicting"):
            with torch.no_grad():
                mask = self.mask(batch)
                outputs.append(mask.run(mask.gates if gates is None else _joined(gates, batch, mask)).cpu())
        return self.target.meaning.prediction(torch.cat(outputs)) if outputs else torch.empty(0)

    def _explain(self, batch: Instances) -> list[Explanation]:
        mask = self.mask(batch)
        return split(batch, mask.scores, {"gates": mask.gates, "sent": mask.sent}, mask.diagnostics)


def deleting(target: Target, instances: Instances, scores: Tensor, kept: Tensor) -> Mask:
    """The mask of a method that keeps an edge in every layer, or deletes it."""
    sent = torch.ones_like(kept[None])
    return Mask(scores, kept[None], sent, lambda gates: target.delete(instances, ~gates[0]))


def strongest(instances: Instances, logits: Tensor, sent: Tensor) -> Tensor:
    """Each edge's highest logit in any layer, averaged over directions that send. Idle edges come last."""
    sends = sent.any(0)
    best = logits.masked_fill(~sent, -torch.inf).amax(0).where(sends, 0)
    share = instances.symmetrise(sends.to(best.dtype))
    return (instances.symmetrise(best) / share).where(share > 0, -1e3)


def _joined(gates: Sequence[Tensor], batch: Instances, mask: Mask) -> Tensor:
    own = [gates[index].to(mask.gates.device) for index in batch.indices.tolist()]
    for index, bits, count in zip(batch.indices.tolist(), own, batch.edge_counts.tolist(), strict=True):
        if bits.shape != (len(mask.gates), count):
            raise InputError(
                f"gates[{index}] has the shape {list(bits.shape)}. It needs [{len(mask.gates)}, {count}], "
                "like its explanation's gates."
            )
    return torch.cat(own, dim=1)
