"""A question's complete graph of mentions, and what its kept edges say."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import multimode

import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import Data

from edgewise.models.entity_gcn import PADDING
from edgewise.nlp.questions import WORD, Question, Span, words_of
from edgewise.nlp.vocabulary import Vocabulary

RELATIONS = ("MATCH", "DOC-BASED", "COREF", "COMPLEMENT")
SUBJECT, ARTICLE = -1, re.compile(r"(the|an?) +(?=\w)", re.IGNORECASE)
Name = tuple[str, ...]
MOST_MENTIONS, MENTION_WORDS, QUERY_WORDS = 500, 8, 32


@dataclass(frozen=True)
class Mentions:
    """Entities are numbered as `candidates`, which are those of the question that are mentioned."""

    question: Question
    candidates: list[Name]
    entities: dict[Span, int]
    chains: list[set[Span]]

    @property
    def usable(self) -> bool:
        return len(self.entities) <= MOST_MENTIONS and bool(self.candidates)

    @property
    def answer(self) -> int | None:
        """Its number, if it is mentioned."""
        wanted = words_of(self.question.answer)
        return self.candidates.index(wanted) if wanted in self.candidates else None

    @property
    def texts(self) -> list[str]:
        return [self.question.documents[document][start:end] for document, start, end in self.entities]

    @property
    def words(self) -> list[str]:
        return [word for text in (self.question.query, *self.texts) for word in words_of(text)]

    def most_mentioned_is_right(self) -> float:
        """The chance of it, if ties are broken at random."""
        tied = multimode(entity for entity in self.entities.values() if entity != SUBJECT)
        return (self.answer in tied) / max(len(tied), 1)

    def graph(self, vocabulary: Vocabulary) -> Data:
        entities, spans = torch.tensor([*self.entities.values()]), list(self.entities)
        documents = torch.tensor([span.document for span in spans])
        members = torch.tensor([[span in chain for chain in self.chains] for span in spans]).float()
        chained, together = members @ members.T > 0, documents[:, None] == documents
        matched = (entities[:, None] == entities) & ~together & ~chained
        joined = torch.stack([matched, together, chained, ~(matched | together | chained)])
        edges = (joined & ~torch.eye(len(spans), dtype=torch.bool)).nonzero().T
        subject = words_of(self.question.subject)
        return Data(
            x=torch.stack([_numbers(text, vocabulary, MENTION_WORDS) for text in self.texts]),
            edge_index=edges[1:].contiguous(),
            edge_type=edges[0].clone(),
            query=_numbers(self.question.query, vocabulary, QUERY_WORDS)[None],
            in_query=torch.tensor([words_of(text) == subject for text in self.texts]),
            candidate=entities,
        )

    def needed_edges(self, graph: Data) -> Tensor:
        places = [list(self.entities).index(span) for span in self.question.needed]
        steps = torch.tensor([*pairwise(places)], dtype=torch.long).view(-1, 2, 1)
        return (graph.edge_index == steps).all(1).any(0)


def find_mentions(question: Question) -> Mentions:
    """Every match of a name's words, in any letter case, and the rest of each chain tied to one entity."""
    subject = words_of(question.subject)
    names = {name for name in map(words_of, question.candidates) if not set(name) <= ENGLISH_STOP_WORDS}
    named, chains = _matches(question.documents, names | {subject}), []
    claims: defaultdict[Span, set[Name]] = defaultdict(set)
    for chain in question.chains:
        spans = {span if span in named else _without_article(span, question.documents) for span in chain}
        if len(tied := {named[span] for span in spans if span in named}) == 1:
            chains.append(spans)
            for span in spans:
                claims[span] |= tied
    named |= {span: own.pop() for span, own in claims.items() if len(own) == 1}
    candidates = sorted(set(named.values()) - {subject})
    numbers = {name: number for number, name in enumerate(candidates)} | {subject: SUBJECT}
    return Mentions(question, candidates, {span: numbers[named[span]] for span in sorted(named)}, chains)


def _matches(documents: Sequence[str], names: set[Name]) -> dict[Span, Name]:
    by_first_word, matches = defaultdict(list), {}
    for name in names:
        by_first_word[name[:1]].append(name)
    for document, text in enumerate(documents):
        found, words = list(WORD.finditer(text)), words_of(text)
        for place in range(len(words)):
            for name in by_first_word.get(words[place : place + 1], ()):
                if words[place : place + len(name)] == name:
                    matches[Span(document, found[place].start(), found[place + len(name) - 1].end())] = name
    return matches


def _without_article(span: Span, documents: Sequence[str]) -> Span:
    article = ARTICLE.match(documents[span.document], span.start, span.end)
    return span._replace(start=article.end()) if article else span


def from_the_subject(graph: Data, gates: Tensor) -> Tensor:
    """[layers, edges]: kept edges whose sender a path of kept edges from the subject has reached."""
    reached, (senders, receivers), rows = graph.in_query.clone(), graph.edge_index, []
    for kept in gates:
        rows.append(kept & reached[senders])
        reached[receivers[rows[-1]]] = True
    return torch.stack(rows)


def _numbers(text: str, vocabulary: Vocabulary, length: int) -> Tensor:
    numbers = vocabulary(words_of(text)[:length] or [""])
    return pad(numbers, (0, length - len(numbers)), value=PADDING)
