import numpy as np
import pytest
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

from edgewise.chem.splits import identity, split_molecules
from edgewise.core.errors import InputError

RINGS = [f"C1{'C' * size}{atom}1" for size in range(1, 11) for atom in "CNOS"]
FAMILIES = [side + ring for ring in RINGS for side in ("C", "O", "NC")]
BENZENES = ["C" * length + "c1ccccc1" for length in range(1, 31)]


def part_of(split):
    return {position: name for name, part in split.parts.items() for position in part}


@pytest.mark.parametrize("seed", range(3))
def test_parts_cover_the_rows_and_share_no_scaffold(seed):
    split = split_molecules(FAMILIES, None, seed)
    assert split.method == "scaffold"
    assert [len(part) for part in split.parts.values()] == [96, 12, 12]
    assert sorted(part_of(split)) == list(range(120))
    scaffolds = [{MurckoScaffoldSmiles(FAMILIES[row]) for row in part} for part in split.parts.values()]
    assert sum(map(len, scaffolds)) == len(set.union(*scaffolds)) == len(RINGS)


def test_the_seed_decides():
    first, again, other = (split_molecules(FAMILIES, None, seed) for seed in (0, 0, 1))
    assert first == again != other


def test_a_large_family_is_never_held_out():
    parts = part_of(split_molecules(BENZENES + FAMILIES, None, 0))
    assert {parts[row] for row in range(len(BENZENES))} == {"train"}


def test_one_scaffold_falls_back_to_a_random_split():
    split = split_molecules(BENZENES, None, 0)
    assert split.method == "random"
    assert [len(part) for part in split.parts.values()] == [24, 3, 3]


def test_molecules_without_rings_are_not_one_family():
    split = split_molecules(["C" * length for length in range(1, 21)], None, 0)
    assert [len(part) for part in split.parts.values()] == [16, 2, 2]


@pytest.mark.parametrize("core", ["c1ccccc1", "CC", None], ids=["one scaffold", "no rings", "many scaffolds"])
def test_copies_stay_together_however_they_are_written(core):
    forms = [
        "NC(F){}",
        "FC(N){}",
        "N[C@H](F){}",
        "N[C@@H](F){}",
        "[H]N([H])C(F){}",
        "NC([2H])(F){}",
        "[15NH2]C(F){}",
        "[NH2:1]C(F){}",
        "[Cl-].[NH3+]C(F){}",
        "c1ccoc1.NC(F){}",
    ]
    rests = ["CC" + "C" * i + (core or RINGS[i]) for i in range(12)]
    parts = part_of(split_molecules([form.format(rest) for rest in rests for form in forms], None, 0))
    places = [{parts[len(forms) * i + j] for j in range(len(forms))} for i in range(12)]
    assert sorted(map(tuple, places)) == [("test",), *[("train",)] * 10, ("validation",)]


def test_isomers_are_not_copies():
    assert len({identity(smiles) for smiles in ("CCCO", "CC(C)O", "CCOC", "C=CCO")}) == 4


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_is_trained_on_first_and_tested_next(seed):
    classes = np.zeros(len(RINGS))
    classes[[3, 17]], classes[20] = 1, 2
    parts = part_of(split_molecules(RINGS, classes, seed))
    assert parts[20] == "train"
    assert {parts[3], parts[17]} == {"train", "test"}


def test_many_classes_of_one_molecule_all_stay_in_training():
    classes = np.maximum(np.arange(len(RINGS)), 11)
    split = split_molecules(RINGS, classes, 0)
    assert [len(part) for part in split.parts.values()] == [32, 4, 4]
    assert set(classes[split.parts["train"]]) == set(classes)


def test_refusals_name_the_cause():
    with pytest.raises(InputError, match=r"at least 10 different molecules.* has 9"):
        split_molecules(RINGS[:9] * 5, None, 0)
    with pytest.raises(InputError, match="every class has only one"):
        split_molecules(RINGS, np.arange(len(RINGS)), 0)
