"""Context prediction (Hu et al., ICLR 2020): does this ring of atoms surround that neighbourhood?"""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from torch_geometric.data import Data
from torch_geometric.utils import scatter, subgraph

from edgewise.core.edges import rank_within

NEIGHBOURHOOD, OUTERMOST = 5, 7  # hops. The context begins at the neighbourhood's last.
TEMPERATURE = 0.1


def distances(edge_index: Tensor, centres: Tensor, most: int) -> Tensor:
    """Each node's hops from a marked one, or `most` + 1 if it is further."""
    hops = torch.where(centres, 0, most + 1)
    for _ in range(most):
        hops = hops.scatter_reduce(0, edge_index[1], hops[edge_index[0]] + 1, "amin")
    return hops


def context_loss(encoder: nn.Module, context_encoder: nn.Module, graphs: Data) -> dict[str, Tensor]:
    """A random atom's state should pick out, from the batch, the mean state of its own context's anchors.

    The anchors are the atoms that the neighbourhood and the context share. Hu et al. take one negative and
    a plain inner product, from which a short training learns only to shrink the states.
    """
    centres = rank_within(graphs.batch, torch.rand_like(graphs.batch, dtype=torch.float)) == 0
    hops = distances(graphs.edge_index, centres, OUTERMOST)
    anchors = hops == NEIGHBOURHOOD
    usable = torch.isin(graphs.batch, graphs.batch[anchors])

    def encode(network: nn.Module, part: Tensor, wanted: Tensor) -> Tensor:
        edges = subgraph(part, graphs.edge_index, graphs.edge_attr, relabel_nodes=True)
        return network(graphs.x[part], *edges)[wanted[part]]

    states = encode(encoder, usable & (hops <= NEIGHBOURHOOD), centres)
    around = encode(context_encoder, (hops >= NEIGHBOURHOOD) & (hops <= OUTERMOST), anchors)
    contexts = scatter(around, graphs.batch[anchors].unique(return_inverse=True)[1], reduce="mean")
    logits, own = normalize(states) @ normalize(contexts).T / TEMPERATURE, torch.arange(len(states))
    ahead = (logits.diagonal()[:, None] > logits).sum() / max(1, len(own) * (len(own) - 1))
    return {"loss": cross_entropy(logits, own.to(logits.device)), "accuracy": ahead}
