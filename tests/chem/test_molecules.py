import pytest
from rdkit import Chem

from edgewise.chem.features import ATOM_SIZES, BOND_SIZES
from edgewise.chem.molecules import MOST_ATOMS, parse, parse_all, to_graph
from edgewise.core.errors import InputError


def graph(smiles):
    return to_graph(parse(smiles))


@pytest.mark.parametrize(
    ("smiles", "atoms", "bonds"),
    [
        ("CC(=O)Oc1ccccc1C(=O)O", 13, 13),
        ("C1CC2CC1C2", 6, 7),
        ("CC(=O)[O-].[Na+]", 5, 3),
        ("C", 1, 0),
        ("[Na+].[Cl-]", 2, 0),
        ("N->[Pt](<-N)(Cl)Cl", 5, 4),
        ("[H]OC([H])([H])C", 3, 2),
        ("[2H]O[13CH3]", 3, 2),
        ("[H][H]", 2, 1),
        ("*[Mo]$[Mo]", 3, 2),
        ("C[C@H](N)C(=O)O |&1:1|", 6, 5),
    ],
)
def test_bond_i_is_columns_2i_and_2i_plus_1(smiles, atoms, bonds):
    made, molecule = graph(smiles), Chem.MolFromSmiles(smiles)
    assert made.x.shape == (atoms, len(ATOM_SIZES))
    assert made.edge_index.shape == (2, 2 * bonds)
    assert made.edge_attr.shape == (2 * bonds, len(BOND_SIZES))
    for bond in molecule.GetBonds():
        i, ends = bond.GetIdx(), [bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()]
        assert made.edge_index[:, 2 * i : 2 * i + 2].T.tolist() == [ends, ends[::-1]]
        assert made.edge_attr[2 * i].equal(made.edge_attr[2 * i + 1])
    assert (made.x < made.x.new_tensor(ATOM_SIZES)).all()
    assert (made.edge_attr < made.x.new_tensor(BOND_SIZES)).all()


def test_bonds_of_each_kind_differ():
    kinds = [
        graph(smiles).edge_attr[0].tolist() for smiles in ("CC", "C=C", "C#C", "c1ccccc1", "C1CC1", "N->[Pt]")
    ]
    assert len(set(map(tuple, kinds))) == len(kinds)


def test_atoms_of_each_kind_differ():
    kinds = [graph(smiles).x[0].tolist() for smiles in ("C", "CC", "C=C", "N", "[NH4+]", "O", "[OH-]", "[U]")]
    assert len(set(map(tuple, kinds))) == len(kinds)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("C[C@H](N)O", "C[C@@H](N)O"),
        ("F/C=C/F", "F/C=C\\F"),
        ("C1=CC=CC=C1", "c1ccccc1"),
        ("[13CH3]O", "CO"),
        ("[H]C([H])([H])O", "CO"),
    ],
)
def test_what_the_model_cannot_tell_apart(one, other):
    assert all(graph(one)[key].equal(graph(other)[key]) for key in ("x", "edge_index", "edge_attr"))


@pytest.mark.parametrize(
    ("smiles", "reason"),
    [
        ("", "empty"),
        ("C1CC", "Not valid SMILES"),
        ("CC>>CO", "Not valid SMILES"),
        ("C(C)(C)(C)(C)C", "valence"),
        ("c1cccc1", "kekulize"),
        ("CC O", "space"),
        ("CC\tO", "space"),
        ("CCé", "character"),
        ("CC\nO", "character"),
        ("C" * (MOST_ATOMS + 1), "1,000 heavy atoms"),
        ("C" * 10_001, "10,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_gives_its_reason_and_rdkit_stays_quiet(smiles, reason, capfd):
    with pytest.raises(InputError, match=reason):
        parse(smiles)
    assert capfd.readouterr() == ("", "")


def test_every_position_has_a_graph_or_a_reason():
    graphs, errors = parse_all(["CC", "?", "C", "", "CCC"])
    assert {row: made.num_nodes for row, made in graphs.items()} == {0: 2, 2: 1, 4: 3}
    assert list(errors) == [1, 3]
