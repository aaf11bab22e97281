import json

import pytest

from edgewise.chem.depiction import depict, depict_fragment
from edgewise.chem.fragments import find_fragments
from edgewise.chem.molecules import parse


@pytest.mark.parametrize(
    ("smiles", "fragments"),
    [
        ("CCC(=O)NC1CC1", {"*CC": [0, 1], "*NC(*)=O": [1, 2, 3, 4], "*C1CC1": [4, 5, 6, 7]}),
        ("FC(F)(F)c1ccncc1", {"*C(F)(F)F": [0, 1, 2, 3], "*c1ccncc1": [3, 4, 5, 6, 7, 8, 9]}),
        ("ClC1(Cl)CC1=O.[Na+]", {"*Cl": [0, 1], "*C1(*)CC1=O": [0, 1, 2, 3, 4, 5]}),
        ("[Na+].[Cl-]", {}),
    ],
)
def test_a_molecule_is_cut_into_rings_groups_and_chains(smiles, fragments):
    assert find_fragments(parse(smiles)) == fragments


def test_a_fragment_has_one_name_wherever_it_is():
    assert all("*[N+](=O)[O-]" in find_fragments(parse(own)) for own in ("O=N(=O)CC", "c1ccsc1[N+]([O-])=O"))


@pytest.mark.parametrize(
    "smiles", ["N#C[C@H]1C[C@@H]1C(=O)[O-].[Na+]", "[2H]c1cc[nH]c1", "N->[Pt](<-N)(Cl)Cl"]
)
def test_a_drawing_keeps_rdkits_bond_indices(smiles):
    molecule = parse(smiles)
    atoms, bonds = json.loads(depict(molecule))
    assert [set(own[:2]) for own in bonds] == [
        {b.GetBeginAtomIdx(), b.GetEndAtomIdx()} for b in molecule.GetBonds()
    ]
    assert len({tuple(own[:2]) for own in atoms}) == molecule.GetNumAtoms()


def test_a_drawing_labels_all_but_plain_carbons():
    atoms, bonds = json.loads(depict_fragment("*C#C[13CH2][NH3+]"))
    assert [own[2:] for own in atoms] == [["*", 0, 0], [], [], ["13C", 2, 0], ["N", 3, 1]]
    assert [own[2] for own in bonds] == ["-", "#", "-", "-"]
