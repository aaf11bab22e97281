"""The star task of Schlichtkrull et al., ICLR 2021: are there more edges of colour x than of colour y?"""

import torch
from torch_geometric.data import Data

from edgewise.core.numbers import seeded

COLOURS = 6
FEWEST_LEAVES, MOST_LEAVES = 6, 12


def make_stars(count: int, seed: int) -> list[Data]:
    """Only leaves know the query, and only edges have colours. `edge_truth` marks those of x and y."""
    with seeded(seed):
        return [_star(int(leaves)) for leaves in torch.randint(FEWEST_LEAVES, MOST_LEAVES + 1, (count,))]


def _star(leaves: int) -> Data:
    colours, query = torch.randint(COLOURS, (leaves,)), torch.randperm(COLOURS)[:2]
    features = torch.eye(COLOURS)[query].flatten().repeat(1 + leaves, 1)
    features[0] = -1
    asked = colours == query[:, None]
    return Data(
        x=features,
        edge_index=torch.stack([torch.arange(1, 1 + leaves), torch.zeros_like(colours)]),
        edge_type=colours,
        edge_truth=asked.any(0),
        y=(asked[0].sum() > asked[1].sum()).long().view(1),
    )
