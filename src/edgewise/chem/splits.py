"""Splitting molecules so that the held-out ones are unlike those trained on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem.Scaffolds import MurckoScaffold

from edgewise.chem.molecules import parse
from edgewise.core.errors import InputError

PARTS = ("train", "validation", "test")
HELD_OUT_SHARE = 0.1  # each, for validation and for test
FEWEST_MOLECULES = 10
SHUFFLES = 50


@dataclass(frozen=True)
class Split:
    method: str  # "scaffold", or "random" where the scaffolds are too few
    parts: dict[str, list[int]]


def split_molecules(smiles: Sequence[str], classes: np.ndarray | None, seed: int) -> Split:
    """80/10/10 by Bemis–Murcko scaffold. Copies of a molecule always stay together."""
    identities, scaffolds = zip(*map(_keys, smiles), strict=True) if smiles else ((), ())
    if len(set(identities)) < FEWEST_MOLECULES:
        raise InputError(
            f"Training needs at least {FEWEST_MOLECULES} different molecules with a valid SMILES and a "
            f"label, and the table has {len(set(identities))}. Add more."
        )
    classes = np.zeros(len(smiles)) if classes is None else classes
    generator = np.random.default_rng(seed)
    for method, keys in (("scaffold", scaffolds), ("random", identities)):
        groups = defaultdict(list)
        for position, key in enumerate(keys):
            groups[key].append(position)
        deals = [_deal(list(groups.values()), len(smiles), generator) for _ in range(SHUFFLES)]
        # Only the presence of classes is looked at, so that no split is chosen for being easy.
        if usable := [parts for parts in deals if _usable(parts, classes)]:
            return Split(
                method, max(usable, key=lambda parts: sum(len(set(classes[p])) for p in parts.values()))
            )
    raise InputError(
        "The molecules cannot be split for training and testing: nearly all rows are copies of a few. "
        "Keep one row for each molecule."
    )


def _keys(smiles: str) -> tuple[str, str]:
    """The molecule and its scaffold, without stereochemistry, which the model does not see."""
    molecule = parse(smiles)
    Chem.RemoveStereochemistry(molecule)
    with rdBase.BlockLogs():
        identity = Chem.MolToSmiles(molecule, isomericSmiles=False)
        scaffold = Chem.MolToSmiles(MurckoScaffold.GetScaffoldForMol(molecule), isomericSmiles=False)
    return identity, scaffold or identity  # molecules without rings have no scaffold in common


def _deal(groups: list[list[int]], count: int, generator: np.random.Generator) -> dict[str, list[int]]:
    room = max(1, round(HELD_OUT_SHARE * count))
    parts: dict[str, list[int]] = {name: [] for name in PARTS}
    for number in generator.permutation(len(groups)):
        group = groups[number]
        # A large family would make the held-out score a score on that family alone.
        small = len(group) <= max(room // 2, 3)
        open_parts = [name for name in ("test", "validation") if small and len(parts[name]) < room]
        parts[open_parts[0] if open_parts else "train"] += group
    return {name: sorted(positions) for name, positions in parts.items()}


def _usable(parts: dict[str, list[int]], classes: np.ndarray) -> bool:
    filled = all(len(positions) >= HELD_OUT_SHARE * len(classes) / 2 for positions in parts.values())
    return filled and len(set(classes[parts["train"]])) == len(set(classes))
