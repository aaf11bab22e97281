"""Networks that turn node states into edge scores."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, one_hot

from edgewise.core.embeddings import check_width
from edgewise.core.instances import Instances

DEPTHS = 4  # distances from the centre that are told apart


class Standardiser(nn.Module):
    """Centres and scales columns by the statistics of a sample, so that one learning rate suits any model."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def adapt(self, sample: Tensor) -> None:
        spread = sample.std(0, correction=0)
        self.mean.copy_(sample.mean(0))
        # The floor keeps a column that is nearly constant in the sample from being blown up.
        self.scale.copy_(spread + 0.1 * spread.mean() if spread.any() else torch.ones_like(spread))

    def forward(self, values: Tensor) -> Tensor:
        return (values.to(self.mean.dtype) - self.mean) / self.scale


class EdgeAttributor(nn.Module):
    """w_uv = MLP([z_u; z_v]). At node level it also sees the centre's state and both ends' depths."""

    def __init__(self, state_width: int, width: int, centred: bool) -> None:
        super().__init__()
        self.standardise = Standardiser(state_width)
        self.ends = nn.Linear(state_width + DEPTHS * centred, 2 * width)
        self.centre = nn.Linear(state_width, width, bias=False) if centred else None
        self.out = nn.Linear(width, 1)

    def forward(self, states: Tensor, instances: Instances, gates: Sequence[Tensor] = ()) -> Tensor:
        """`gates` have a row per instance, and multiply the states of sender, receiver and centre."""
        states = self.standardise(check_width(states, len(self.standardise.mean)))
        # The first layer is applied per node, which costs far less than per edge.
        if gates:
            as_sender, as_receiver = (
                linear(_with_depths(states * gate.index_select(0, instances.graph.batch), instances), *half)
                for gate, *half in zip(
                    gates[:2], self.ends.weight.chunk(2), self.ends.bias.chunk(2), strict=True
                )
            )
        else:
            as_sender, as_receiver = self.ends(_with_depths(states, instances)).chunk(2, dim=1)
        senders, receivers = instances.edge_index
        hidden = as_sender.index_select(0, senders) + as_receiver.index_select(0, receivers)
        if self.centre is not None:
            centres = instances.at_centres(states) * (gates[2] if gates else 1)
            hidden = hidden + self.centre(centres).index_select(0, instances.owners)
        return self.out(hidden.relu()).squeeze(1)


def _with_depths(states: Tensor, instances: Instances) -> Tensor:
    if instances.depths is None:
        return states
    return torch.cat([states, one_hot(instances.depths.clamp(max=DEPTHS - 1), DEPTHS)], dim=1)
