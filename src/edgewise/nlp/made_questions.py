"""Generated questions whose needed edges are known. A hop is one edge between mentions."""

import random
from itertools import product

from edgewise.nlp.questions import Question, Span

# A relation's phrase, and the word that names of its kind end in.
RELATIONS = {
    "place_of_birth": ("was born in", "Town"),
    "employer": ("works for", "Company"),
    "educated_at": ("studied at", "College"),
    "award_received": ("won", "Prize"),
    "member_of": ("belongs to", "Society"),
}
NAMES = ["".join(parts).title() for parts in product("bdfgklmnprstv", "aeiou", "lmnrs", "aio")]
CHAINS, MOST_ASIDES = (4, 5), 5


def generate_questions(count: int, seed: int) -> list[Question]:
    generator = random.Random(seed)
    return [_question(generator, hops=2 + number % 2) for number in range(count)]


def _question(generator: random.Random, hops: int) -> Question:
    """Every chain has the same shape, and only the first begins at the subject.

    Two hops: "Bala is a painter." "That person won Gira Prize and met Suli.", tied by coreference.
    Three: "Bala knows Demo." "Demo won Gira Prize and met Suli.", tied by a match or by coreference.
    """
    names, asked = iter(generator.sample(NAMES, 4 * max(CHAINS))), generator.choice([*RELATIONS])
    verb, kind = f" {RELATIONS[asked][0]} ", RELATIONS[asked][1]
    count, asides = generator.randint(*CHAINS), generator.randint(0, MOST_ASIDES)
    places = generator.sample(range(2 * count + asides), 2 * count + asides)
    documents, entities, chains, paths = [""] * len(places), [], [], []

    def write(*parts: str) -> list[Span]:
        """A document of mentions, each followed by other words."""
        documents[place := places.pop()] = "".join(parts)
        ends = [len("".join(parts[:n])) for n in range(len(parts) + 1)]
        return [Span(place, ends[n], ends[n + 1]) for n in range(0, len(parts), 2)]

    for _ in range(count):
        people, answer, friend = [next(names) for _ in range(hops - 1)], f"{next(names)} {kind}", next(names)
        entities += [*people, answer, friend]
        opening = [people[0], " is a painter."] if hops == 2 else [people[0], " knows ", people[1], "."]
        path, unnamed = write(*opening), hops == 2 or generator.random() < 0.5
        referent = "That person" if unnamed else people[-1]
        holder, fact = write(referent, verb, answer, " and met ", friend, ".")[:2]
        if unnamed:
            chains.append((path[-1], holder))
        paths.append((*path, holder, fact))
    subject, *candidates = entities
    for name in generator.choices(candidates, k=asides):
        write(name, " is often in the news.")
    generator.shuffle(candidates)
    document, start, end = paths[0][-1]
    query, answer = f"{asked} {subject}", documents[document][start:end]
    return Question(query, subject, tuple(documents), tuple(candidates), answer, tuple(chains), paths[0])
