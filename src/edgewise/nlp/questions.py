"""Questions over several documents, from files in WikiHop's format or 2WikiMultihopQA's."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from edgewise.core.errors import InputError
from edgewise.nlp.files import read_text

WORD = re.compile(r"[^\W_]+")
CHAINED_TYPES = ("compositional", "inference")  # 2WikiMultihopQA's other questions compare two things
FROM_A_PARAGRAPH = 7
_MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
_DATE = re.compile(rf"\b(?:\d{{1,2}} {_MONTH},? |{_MONTH} \d{{1,2}}, ?|{_MONTH} )?\d{{3,4}}\b")
_ASKS_A_DATE = re.compile(r"\b(when|date|birthday)\b", re.IGNORECASE)
_NAME_LINKS = ("of", "de", "von", "van", "the")


class Span(NamedTuple):
    """Characters of a document, from `start` and up to `end`."""

    document: int
    start: int
    end: int


@dataclass(frozen=True)
class Question:
    query: str
    subject: str
    documents: tuple[str, ...]
    candidates: tuple[str, ...]
    answer: str
    chains: tuple[tuple[Span, ...], ...] = ()  # of coreference
    needed: tuple[Span, ...] = ()  # if known, the mentions that lead from the subject to the answer


def words_of(text: str) -> tuple[str, ...]:
    return tuple(word.casefold() for word in WORD.findall(text))


def read_questions(path: Path) -> list[Question]:
    """A JSON list. Of 2WikiMultihopQA's records, only those that follow a chain are taken."""
    try:
        records = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}. It must be one JSON list.") from error
    questions = []
    for number, record in enumerate(records if isinstance(records, list) else [], 1):
        try:
            if not (isinstance(record, dict) and "context" in record):
                questions.append(from_wikihop(record))
            elif record.get("type") in CHAINED_TYPES:
                questions.append(from_two_wiki(record))
        except InputError as error:
            raise InputError(f"{path}, question {number}: {error}") from error
    if not questions:
        raise InputError(f"{path} has no questions. It must be a JSON list in WikiHop's format.")
    return questions


def from_wikihop(record: Any) -> Question:
    """`coreference` is our addition: chains, each a list of [document, start, end] in characters."""
    query, documents = _field(record, "query", str), _field(record, "supports", [str])
    if len(parts := query.split(maxsplit=1)) < 2 or not words_of(parts[1]):
        raise InputError(f"the query is {query!r}. It must be a relation, a space, and the subject.")
    chains = _field({"coreference": []} | record, "coreference", [[[int]]])
    for span in (span for chain in chains for span in chain):
        inside = len(span) == 3 and 0 <= span[0] < len(documents)
        if not (inside and 0 <= span[1] < span[2] <= len(documents[span[0]])):
            raise InputError(f"{span} is not in the documents. Write [document, start, end], counted from 0.")
    return Question(
        query,
        parts[1],
        tuple(documents),
        tuple(_field(record, "candidates", [str])),
        _field(record, "answer", str),
        tuple(tuple(Span(*span) for span in chain) for chain in chains),
    )


def from_two_wiki(record: Any) -> Question:
    """Each paragraph gives as candidates its title and, as the question asks, its first dates or names.

    Neither the evidence nor the answer is read for that, so the answer may not be among them.
    """
    query, context = _field(record, "question", str), _field(record, "context", [list])
    if not all(len(own) == 2 and _fits(own[0], str) and _fits(own[1], [str]) for own in context):
        raise InputError("each entry of 'context' must be a title and a list of sentences.")
    titles = [title.partition(" (")[0] for title, _ in context]
    paragraphs, asked = [" ".join(sentences) for _, sentences in context], f" {' '.join(words_of(query))} "
    subject = max((own for own in titles if f" {' '.join(words_of(own))} " in asked), key=len, default="")
    find = _DATE.findall if _ASKS_A_DATE.search(query.replace(subject, "")) else _names
    found = (own for text in paragraphs for own in list(dict.fromkeys(find(text)))[:FROM_A_PARAGRAPH])
    documents = tuple(f"{title}: {text}" for title, text in zip(titles, paragraphs, strict=True))
    return Question(query, subject, documents, (*titles, *found), _field(record, "answer", str))


def _names(text: str) -> list[str]:
    """Runs of capitalised words, which words such as "of" may join."""
    words = list(WORD.finditer(text))
    kinds = "".join(
        (" " if re.fullmatch(r"[ -]*", text[words[n - 1].end() : own.start()]) and n else "|")
        + ("N" if own[0][0].isupper() else "l" if own[0] in _NAME_LINKS else "x")
        for n, own in enumerate(words)
    )
    runs = re.finditer(r"N(?:(?: l)* N)*", kinds)
    return [text[words[run.start() // 2].start() : words[(run.end() - 1) // 2].end()] for run in runs]


def _field(record: Any, key: str, shape: Any) -> Any:
    if not (isinstance(record, dict) and _fits(record.get(key), shape)):
        raise InputError(f"{key!r} is missing, or is not {_describe(shape)}. Add it, or correct it.")
    return record[key]


def _fits(value: object, shape: Any) -> bool:
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(own, shape[0]) for own in value)
    return isinstance(value, shape)


def _describe(shape: Any) -> str:
    return f"a list, each entry {_describe(shape[0])}" if isinstance(shape, list) else _KINDS[shape]


_KINDS = {str: "text", int: "a whole number", list: "a list"}
