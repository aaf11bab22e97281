"""Sentences with dependency trees and semantic roles, from CoNLL-2009 or Universal Propositions files."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from edgewise.core.errors import InputError
from edgewise.nlp.files import read_text

NO_ROLE, ROOT, MOST_WORDS = "_", -1, 1_000


@dataclass(frozen=True)
class Sentence:
    words: tuple[str, ...]
    lemmas: tuple[str, ...]
    tags: tuple[str, ...]
    heads: tuple[int, ...]  # counted from 0
    labels: tuple[str, ...]
    roles: dict[int, tuple[str, ...]]  # for each predicate's place, every word's role

    def kind(self, predicate: int) -> str:
        tag = self.tags[predicate].upper()
        if tag.startswith(("V", "AUX", "MD")):
            return "verbal"
        return "nominal" if tag.startswith(("NN", "NOUN", "PROPN")) else "other"

    def path(self, first: int, second: int) -> set[int]:
        """The arcs between two words, each named by its dependent."""
        return self._above(first) ^ self._above(second)

    def _above(self, word: int) -> set[int]:
        found = set()
        while word != ROOT and word not in found:
            found.add(word)
            word = self.heads[word]
        return found


class Token(NamedTuple):
    word: str
    lemma: str
    tag: str
    head: str
    label: str
    is_predicate: bool


class Format(NamedTuple):
    name: str
    columns: int  # before those of the predicates
    token: Callable[[list[str]], Token]


def _either(preferred: str, other: str) -> str:
    return other if preferred == "_" else preferred


def _of_propositions(cells: list[str]) -> Token:
    return Token(cells[1], cells[2], _either(cells[4], cells[3]), cells[6], cells[7], cells[10] != "_")


def _of_2009(cells: list[str]) -> Token:
    """The parser's columns where they are filled, as in the shared task, and else the gold ones."""
    lemma, tag, head, label = (_either(cells[gold + 1], cells[gold]) for gold in (2, 4, 8, 10))
    return Token(cells[1], lemma, tag, head, label, cells[12].upper() == "Y")


PROPOSITIONS = Format("Universal Propositions", 11, _of_propositions)
CONLL_2009 = Format("CoNLL-2009", 14, _of_2009)


def read_sentences(path: Path) -> list[Sentence]:
    """The format is told by the seventh column, which is a head's number only in Universal Propositions."""
    lines = enumerate((line.strip() for line in read_text(path).split("\n")), 1)
    sentences, form = [], None
    for filled, group in groupby(lines, key=lambda own: bool(own[1])):
        block = list(group)
        rows = {n: [cell.strip() for cell in line.split("\t")] for n, line in block if line[:1] != "#"}
        # Contractions such as 3-4 and empty nodes such as 8.1 are not in the tree.
        rows = {n: cells for n, cells in rows.items() if not _spans_or_fills(cells[0])}
        if filled and rows:
            form = form or (PROPOSITIONS if "".join(rows[min(rows)][6:7]).isdecimal() else CONLL_2009)
            if any(line.startswith("# propbank =") for _, line in block):  # it was not annotated
                rows = {n: [*cells[:10], "_"] for n, cells in rows.items()}
            sentences.append(_sentence(rows, form, path))
    if not any(sentence.roles for sentence in sentences):
        raise InputError(f"{path} has no predicate. Give a CoNLL-2009 or Universal Propositions file.")
    return sentences


def _spans_or_fills(number: str) -> bool:
    parts = number.replace("-", ".").split(".")
    return len(parts) == 2 and all(map(str.isdecimal, parts))


def _sentence(rows: dict[int, list[str]], form: Format, path: Path) -> Sentence:
    def require(holds: bool, line: int, problem: str) -> None:
        if not holds:
            raise InputError(f"{path}, line {line}: {problem}")

    require(len(rows) <= MOST_WORDS, min(rows), f"the sentence is past {MOST_WORDS:,} words. Split it.")
    tokens = []
    for place, (line, cells) in enumerate(rows.items(), 1):
        require(
            len(cells) >= form.columns,
            line,
            f"there are {len(cells)} columns. Universal Propositions has at least {PROPOSITIONS.columns}, "
            f"and CoNLL-2009 {CONLL_2009.columns}. Separate them with tabs.",
        )
        require(all(cells), line, "a cell is empty. Write _ for no value.")
        require(
            cells[0] == str(place),
            line,
            f"word {place} is numbered {cells[0]!r}. Count from 1, and end each sentence with an empty line.",
        )
        tokens.append(token := form.token(cells))
        require(
            token.head.isdecimal() and len(token.head) < 6 and int(token.head) <= len(rows),
            line,
            f"read as {form.name}, the head is {token.head!r}. It must be from 0 to {len(rows)}.",
        )
    words, lemmas, tags, heads, labels, marks = zip(*tokens, strict=True)
    predicates, columns = [place for place, mark in enumerate(marks) if mark], []
    for line, cells in rows.items():
        columns.append(own := cells[form.columns :])
        require(
            len(own) == len(predicates) or (not predicates and own == [NO_ROLE]),
            line,
            f"there are {len(own)} columns of roles for {len(predicates)} predicates. Give one for each.",
        )
    # V marks the predicate itself, and C-V its particle. Neither is an argument.
    roles = {
        predicate: tuple(NO_ROLE if own[column].upper() in ("V", "C-V") else own[column] for own in columns)
        for column, predicate in enumerate(predicates)
    }
    sentence = Sentence(words, lemmas, tags, tuple(int(head) - 1 for head in heads), labels, roles)
    for word, line in enumerate(rows):
        rooted = any(sentence.heads[above] == ROOT for above in sentence._above(word))
        require(rooted, line, "the heads above this word run in a circle. Give one of them the head 0.")
    return sentence
