"""Splitting molecules so that the held-out ones are unlike those trained on."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem.MolStandardize import rdMolStandardize
from rdkit.Chem.Scaffolds import MurckoScaffold

from edgewise.chem.molecules import parse
from edgewise.chem.tables import Table
from edgewise.chem.tables.text import excerpt
from edgewise.core.errors import InputError
from edgewise.core.progress import tracked

PARTS = ("train", "validation", "test")
HELD_OUT_SHARE = 0.1  # each, for validation and for test
FEWEST_MOLECULES = 10
SHUFFLES = 50
_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}

Keys = tuple[str, str]  # a molecule's identity and its scaffold


@dataclass(frozen=True)
class Split:
    method: str  # "scaffold", "random" where the scaffolds are too few, or "given"
    parts: dict[str, list[int]]


@dataclass
class _Group:
    """Rows that go to the same part."""

    positions: list[int] = field(default_factory=list)
    molecules: set[str] = field(default_factory=set)
    classes: set[tuple[int, float]] = field(default_factory=set)


def split_molecules(smiles: Sequence[str], classes: np.ndarray | None, seed: int) -> Split:
    """80/10/10 of the distinct molecules, by Bemis–Murcko scaffold. Copies always stay together."""
    return split_by_keys(find_keys(smiles), [] if classes is None else [classes], seed)


def find_keys(smiles: Sequence[str]) -> list[Keys]:
    return [_keys(text) for text in tracked(smiles, "Finding scaffolds")]


def split_by_keys(keys: Sequence[Keys], classes: Sequence[np.ndarray], seed: int) -> Split:
    """`classes` has those of each task that has any, with NaN for a gap."""
    identities, scaffolds = [key[0] for key in keys], [key[1] for key in keys]
    distinct = len(set(identities))
    if distinct < FEWEST_MOLECULES:
        raise InputError(
            f"Training needs at least {FEWEST_MOLECULES} different molecules with a valid SMILES and a "
            f"label, and the table has {distinct}. Add more."
        )
    table = np.column_stack(classes or [np.zeros(len(keys))])
    held = [{(task, own) for task, own in enumerate(row) if not math.isnan(own)} for row in table.tolist()]
    room, generator = round(HELD_OUT_SHARE * distinct), np.random.default_rng(seed)
    for method, names in (("scaffold", scaffolds), ("random", identities)):
        groups: dict[str, _Group] = defaultdict(_Group)
        for position, name in enumerate(names):
            groups[name].positions.append(position)
            groups[name].molecules.add(identities[position])
            groups[name].classes |= held[position]
        deals = (_deal(list(groups.values()), room, generator) for _ in range(SHUFFLES))
        # Only the presence of classes is looked at, so that no split is chosen for being easy.
        if best := max(
            filter(None, deals),
            key=lambda parts: [len({c for row in parts[name] for c in held[row]}) for name in PARTS[:0:-1]],
            default=None,
        ):
            return Split(method, best)
    raise InputError(
        "No molecules can be held out for testing: nearly every class has only one. "
        "Merge rare classes, or choose another --label or --task."
    )


def read_parts(table: Table, column: str) -> list[str | None]:
    """Each row's part, by the user's own column."""
    for row, cell in enumerate(table.columns[column], 1):
        if cell and cell.casefold() not in _SPELLINGS:
            raise InputError(
                f"In column {column!r} of {table.path}, {excerpt(cell)} in data row {row} is not a part of "
                "a split. Write train, validation or test, or empty the cell."
            )
    return [_SPELLINGS.get(cell.casefold()) for cell in table.columns[column]]


def split_as_given(
    names: Sequence[str | None], keys: Sequence[Keys], classes: Sequence[np.ndarray], seed: int
) -> Split:
    """If the user has no validation rows, a tenth of the training ones are taken, by scaffold."""
    parts = {part: [row for row, name in enumerate(names) if name == part] for part in PARTS}
    if len(parts["train"]) < FEWEST_MOLECULES or not parts["test"]:
        raise InputError(
            f"--split marks {len(parts['train'])} labelled molecules as train, and {len(parts['test'])} as "
            f"test. Mark at least {FEWEST_MOLECULES} and 1, or leave it out."
        )
    if not parts["validation"]:
        rows = parts["train"]
        places = split_by_keys([keys[row] for row in rows], [own[rows] for own in classes], seed).parts[
            "validation"
        ]
        parts["validation"] = [parts["train"][place] for place in places]
        parts["train"] = np.delete(parts["train"], places).tolist()
    return Split("given", parts)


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


def _keys(smiles: str) -> Keys:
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
