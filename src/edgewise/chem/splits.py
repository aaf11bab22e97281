"""Splitting molecules so that the held-out ones are unlike those trained on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem.MolStandardize import rdMolStandardize
from rdkit.Chem.Scaffolds import MurckoScaffold

from edgewise.chem.molecules import parse
from edgewise.core.errors import InputError
from edgewise.core.progress import tracked

PARTS = ("train", "validation", "test")
HELD_OUT_SHARE = 0.1  # each, for validation and for test
FEWEST_MOLECULES = 10
SHUFFLES = 50


@dataclass(frozen=True)
class Split:
    method: str  # "scaffold", or "random" where the scaffolds are too few
    parts: dict[str, list[int]]


@dataclass
class _Group:
    """Rows that go to the same part."""

    positions: list[int] = field(default_factory=list)
    molecules: set[str] = field(default_factory=set)
    classes: set[float] = field(default_factory=set)


def split_molecules(smiles: Sequence[str], classes: np.ndarray | None, seed: int) -> Split:
    """80/10/10 of the distinct molecules, by Bemis–Murcko scaffold. Copies always stay together."""
    keys = [_keys(text) for text in tracked(smiles, "Finding scaffolds")]
    identities, scaffolds = [key[0] for key in keys], [key[1] for key in keys]
    distinct = len(set(identities))
    if distinct < FEWEST_MOLECULES:
        raise InputError(
            f"Training needs at least {FEWEST_MOLECULES} different molecules with a valid SMILES and a "
            f"label, and the table has {distinct}. Add more."
        )
    classes = np.zeros(len(smiles)) if classes is None else classes
    room, generator = round(HELD_OUT_SHARE * distinct), np.random.default_rng(seed)
    for method, names in (("scaffold", scaffolds), ("random", identities)):
        groups: dict[str, _Group] = defaultdict(_Group)
        for position, name in enumerate(names):
            groups[name].positions.append(position)
            groups[name].molecules.add(identities[position])
            groups[name].classes.add(classes[position])
        deals = (_deal(list(groups.values()), room, generator) for _ in range(SHUFFLES))
        # Only the presence of classes is looked at, so that no split is chosen for being easy.
        if best := max(
            filter(None, deals),
            key=lambda parts: [len(np.unique(classes[parts[name]])) for name in ("test", "validation")],
            default=None,
        ):
            return Split(method, best)
    raise InputError(
        "No molecules can be held out for testing: nearly every class has only one. "
        "Merge rare classes, or choose another --label or --task."
    )


def identity(smiles: str) -> str:
    """The same text for all spellings, stereoisomers, isotopes and salts of a molecule."""
    return Chem.MolToSmiles(_parent(smiles), isomericSmiles=False)


def _parent(smiles: str) -> Chem.Mol:
    with rdBase.BlockLogs():
        largest = rdMolStandardize.LargestFragmentChooser().choose(parse(smiles))
        parent = rdMolStandardize.Uncharger().uncharge(Chem.RemoveAllHs(largest))
    for atom in parent.GetAtoms():
        atom.SetAtomMapNum(0)
    Chem.RemoveStereochemistry(parent)
    return parent


def _keys(smiles: str) -> tuple[str, str]:
    """A molecule's identity and its scaffold."""
    parent = _parent(smiles)
    with rdBase.BlockLogs():
        whole = Chem.MolToSmiles(parent, isomericSmiles=False)
        scaffold = Chem.MolToSmiles(MurckoScaffold.GetScaffoldForMol(parent), isomericSmiles=False)
    return whole, scaffold or whole  # molecules without rings have no scaffold in common


def _deal(groups: list[_Group], room: int, generator: np.random.Generator) -> dict[str, list[int]] | None:
    """Hold out about `room` molecules twice over. None if either part stays under half full."""
    parts: dict[str, list[int]] = {name: [] for name in PARTS}
    sizes: Counter[str] = Counter()
    left = Counter(name for group in groups for name in group.classes)
    for number in generator.permutation(len(groups)):
        group = groups[number]
        part = "test" if sizes["test"] < room else "validation" if sizes["validation"] < room else "train"
        if part != "train":
            # A large family would make the held-out score a score on that family alone.
            large = len(group.molecules) > max(room // 2, 3)
            if large or any(left[name] == 1 for name in group.classes):
                part = "train"  # which also keeps every class in training
            else:
                left.subtract(group.classes)
        parts[part] += group.positions
        sizes[part] += len(group.molecules)
    if min(sizes[name] for name in PARTS) < room / 2:
        return None
    return {name: sorted(positions) for name, positions in parts.items()}
