"""Random scores that depend on the instance and the seed, and on nothing else in the batch."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from edgewise.core.instances import Instances


def edge_noise(instances: Instances, seed: int, draw: int = 0) -> Tensor:
    """A uniform number in [0, 1) for each covered edge, the same for both directions."""
    units = instances.units.cpu().numpy()
    firsts = np.unique(units, return_index=True)[1]
    return _uniform(_edge_keys(instances, seed, draw)[firsts][units]).to(instances.owners.device)


def message_noise(instances: Instances, seed: int, layers: int) -> Iterator[Tensor]:
    """Endless draws of a uniform number in [0, 1) for each layer and covered edge."""
    keys = _edge_keys(instances, seed, 0) + _mix(np.arange(layers, dtype=np.uint64))[:, None]
    while True:
        keys = _mix(keys)
        yield _uniform(keys).to(instances.owners.device)


def _edge_keys(instances: Instances, seed: int, draw: int) -> np.ndarray:
    owners = instances.owners.cpu().numpy()
    senders, receivers = instances.node_ids[instances.edge_index].cpu().numpy().astype(np.uint64)
    ids = instances.edge_ids.cpu().numpy().astype(np.uint64)
    # An instance is known by its edges and its centre, so that instances get independent numbers.
    identities = np.full(len(instances), draw, dtype=np.uint64)
    np.add.at(identities, owners, _mix(_mix(senders) + receivers))
    for ends in () if instances.centres is None else instances.node_ids[instances.centres].cpu().numpy():
        identities = _mix(identities) + ends.astype(np.uint64)
    return _mix(_mix(_mix(identities) + np.uint64(seed))[owners] + ids)


def _uniform(keys: np.ndarray) -> Tensor:
    return torch.from_numpy((keys >> np.uint64(40)).astype(np.float32) / 2**24)


def set_keys(items: Tensor) -> Tensor:
    """A large number for each item. A set of items is known by the sum of its keys, which may wrap round."""
    keys = _mix(np.arange(len(items), dtype=np.uint64)).view(np.int64)
    return torch.from_numpy(keys).to(items.device)


def _mix(values: np.ndarray) -> np.ndarray:
    """The SplitMix64 hash."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
