"""Theorem 1 of the EGIB paper, with exact information, on all 64 graphs of four nodes."""

import math
from collections import defaultdict
from itertools import combinations, product

import numpy as np
import pytest
import torch
import zoo
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import edgewise as ew

PAIRS = list(combinations(range(4), 2))
SUBSETS = list(product((False, True), repeat=len(PAIRS)))  # each is a graph, and also a rule for a subgraph
# Deleting an edge takes its ends' features out of the sum, so only the edge between the last two is idle.
FEATURES = torch.tensor([[1.0, 0], [0, 1], [0, 0], [0, 0]])
HEADS = {"one degree": lambda z: z[0] > 1, "sum": sum, "parity": lambda z: sum(z) % 2, "none": lambda z: 0}


@pytest.fixture(scope="module")
def embeddings():
    edges = [to_undirected(torch.tensor(PAIRS)[torch.tensor(present)].T) for present in SUBSETS]
    found = ew.Target(zoo.Sums(), readout="sum").predict([Data(FEATURES, own) for own in edges])
    return list(map(tuple, found.tolist()))


def information(chances, first, second, given):
    def entropy(*variables):
        joint = defaultdict(float)
        for chance, *values in zip(chances, *variables, strict=True):
            joint[tuple(values)] += chance
        return -sum(chance * math.log(chance) for chance in joint.values())

    return entropy(first, given) + entropy(second, given) - entropy(first, second, given) - entropy(given)


def subgraphs(rule):
    return [tuple(np.logical_and(graph, rule)) for graph in SUBSETS]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("head", HEADS)
def test_a_subgraph_that_explains_the_embedding_explains_every_task(embeddings, head, seed):
    chances = np.random.default_rng(seed).dirichlet(np.ones(len(SUBSETS)))
    predictions = list(map(HEADS[head], embeddings))
    sufficient = [
        rule for rule in SUBSETS if information(chances, embeddings, SUBSETS, subgraphs(rule)) < 1e-9
    ]
    assert sufficient == [(True,) * 5 + (False,), (True,) * 6]
    slack = information(chances, SUBSETS, embeddings, predictions)
    assert slack > 0.1
    for kept in map(subgraphs, sufficient):
        assert information(chances, predictions, SUBSETS, kept) == pytest.approx(0, abs=1e-9)
        epsilon = information(chances, kept, SUBSETS, embeddings)
        assert information(chances, kept, SUBSETS, predictions) == pytest.approx(epsilon + slack)


def test_a_subgraph_that_explains_one_task_need_not_explain_the_embedding(embeddings):
    chances, kept = np.full(64, 1 / 64), subgraphs([0 in pair for pair in PAIRS])
    predictions = list(map(HEADS["one degree"], embeddings))
    assert information(chances, predictions, SUBSETS, kept) == pytest.approx(0, abs=1e-9)
    # What is left is the number of heads in two tosses.
    assert information(chances, embeddings, SUBSETS, kept) == pytest.approx(1.5 * math.log(2))
