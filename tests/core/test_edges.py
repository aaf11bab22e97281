from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from edgewise.core.edges import budget, match, pair_directions, rank_within

pairs = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=14)


def index(edges):
    return torch.tensor(edges, dtype=torch.long).reshape(-1, 2).T


@given(pairs, pairs)
def test_match_pairs_the_kth_copy_with_the_kth_copy(edges, reference):
    free, expected = dict(enumerate(reference)), []
    for edge in edges:
        column = next((column for column, other in free.items() if other == edge), -1)
        free.pop(column, None)
        expected.append(column)
    assert match(index(edges), index(reference)).tolist() == expected


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-2, 2))))
def test_ranks_count_the_better_and_the_earlier_equals(items):
    expected = [
        sum(g == group and (s > score or (s == score and j < i)) for j, (g, s) in enumerate(items))
        for i, (group, score) in enumerate(items)
    ]
    groups, scores = index(items)
    assert rank_within(groups, scores).tolist() == expected


@given(pairs, st.booleans())
def test_units_pair_directions_only_in_undirected_graphs(edges, mirrored):
    edges = edges + [(v, u) for u, v in edges] * mirrored
    units = pair_directions(index(edges), torch.zeros(len(edges), dtype=torch.long)).tolist()
    undirected = Counter(edges) == Counter((v, u) for u, v in edges)
    for edge, unit in zip(edges, units, strict=True):
        members = sorted(other for other, own in zip(edges, units, strict=True) if own == unit)
        assert members == (sorted({edge, edge[::-1]}) if undirected else [edge])


def test_a_directed_graph_does_not_change_its_neighbours_units():
    edges = index([(0, 1), (1, 0), (2, 3), (3, 2), (3, 4)])
    assert pair_directions(edges, torch.tensor([0, 0, 1, 1, 1])).tolist() == [0, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("count", "ratio", "rounding", "expected"),
    [
        (100, 0.29, "floor", 29),
        (30, 0.1, "ceil", 3),
        (25, 0.1, "round", 2),
        (3, 0.01, "round", 1),
        (0, 1, "ceil", 0),
    ],
)
def test_budget(count, ratio, rounding, expected):
    assert budget(torch.tensor([count]), ratio, rounding).item() == expected
