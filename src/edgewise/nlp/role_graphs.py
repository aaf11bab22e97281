"""A graph for each predicate of a sentence, and what its kept edges say about the tree."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data

from edgewise.nlp.sentences import NO_ROLE, ROOT, Sentence
from edgewise.nlp.vocabulary import UNKNOWN, Vocabulary

DIRECTIONS = ("to the head", "to the dependent")
LONG_PATH = 3


class Example(NamedTuple):
    sentence: Sentence
    predicate: int


def examples_of(sentences: Iterable[Sentence]) -> list[Example]:
    return [Example(sentence, predicate) for sentence in sentences for predicate in sentence.roles]


def dependents(sentence: Sentence) -> list[int]:
    """Edge i runs from the ith of these to its head. The second half of the edges run back."""
    return [word for word, head in enumerate(sentence.heads) if head != ROOT]


class Lexicon:
    """What the training sentences hold. Pretrained vectors need no labels, so `others` get them too."""

    def __init__(self, training: Sequence[Sentence], others: Sequence[Sentence] = ()) -> None:
        self.words = Vocabulary(word.lower() for own in training for word in own.words)
        self.all_words = Vocabulary(word.lower() for own in (*training, *others) for word in own.words)
        self.lemmas = Vocabulary(own.lemmas[place].lower() for own in training for place in own.roles)
        self.tags = Vocabulary(tag for own in training for tag in own.tags)
        self.labels = Vocabulary(label for own in training for label in own.labels)
        roles = (role for own in training for column in own.roles.values() for role in column)
        self.roles = Vocabulary(role for role in roles if role != NO_ROLE)  # so 0 is no role

    def graph(self, example: Example) -> Data:
        """`x` has each word, its row of pretrained vectors, its tag, its lemma if a predicate, and a flag."""
        sentence, predicate = example
        words, places = [word.lower() for word in sentence.words], torch.arange(len(sentence.words))
        lemmas = [lemma.lower() if n in sentence.roles else "" for n, lemma in enumerate(sentence.lemmas)]
        columns = self.words(words), self.all_words(words), self.tags(sentence.tags), self.lemmas(lemmas)
        below = torch.tensor(dependents(sentence), dtype=torch.long)
        upward = torch.stack([below, torch.tensor(sentence.heads)[below]])
        return Data(
            x=torch.stack([*columns, places == predicate], dim=1),
            edge_index=torch.cat([upward, upward.flip(0)], dim=1),
            edge_type=self.labels(sentence.labels)[below].repeat(2),
            edge_direction=torch.arange(2).repeat_interleave(len(below)),
            y=self.roles(sentence.roles[predicate]),
        )

    def decode(self, examples: Sequence[Example], classes: Tensor) -> list[list[str]]:
        """From each example's padded row of classes to its words' roles."""
        return [
            [NO_ROLE if role == UNKNOWN else self.roles.entries[role] for role in row[: len(sentence.words)]]
            for (sentence, _), row in zip(examples, classes.tolist(), strict=True)
        ]


def labelled_f1(examples: Sequence[Example], predicted: Sequence[Sequence[str]]) -> float:
    """An argument is right if its word and role are. Predicates are given, and senses are not scored."""
    right = found = wanted = 0
    for (sentence, predicate), roles in zip(examples, predicted, strict=True):
        for truth, role in zip(sentence.roles[predicate], roles, strict=True):
            right += role == truth != NO_ROLE
            found += role != NO_ROLE
            wanted += truth != NO_ROLE
    return 2 * right / max(found + wanted, 1)


def kept_on_paths(
    examples: Sequence[Example], predicted: Sequence[Sequence[str]], gates: Sequence[Tensor]
) -> list[dict[str, Any]]:
    """For the predicted arguments, the share of the arcs to the predicate that any layer keeps either way."""
    shares = defaultdict(list)
    for (sentence, predicate), roles, own in zip(examples, predicted, gates, strict=True):
        arcs = dependents(sentence)
        kept = dict(zip(arcs, own.any(0).view(2, len(arcs)).any(0).tolist(), strict=True))
        for word, role in enumerate(roles):
            path = sentence.path(predicate, word) if role != NO_ROLE else set()
            if path and path <= kept.keys():  # two trees of one sentence have no path between them
                shares[sentence.kind(predicate), min(len(path), LONG_PATH)].append(
                    fmean(map(kept.__getitem__, path))
                )
    return [
        {"predicate": kind, "length": length, "arguments": len(own), "kept": fmean(own)}
        for (kind, length), own in sorted(shares.items())
    ]
