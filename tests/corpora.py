"""Small corpora in the public formats."""

import random

from edgewise.nlp.made_questions import generate_questions

# Each row is a word, its tag, head and label, its sense if it is a predicate, and its role for each of those.
SALE = [
    ("The", "DT", 2, "det", "_", "_", "_"),
    ("sale", "NN", 5, "nsubj", "sale.01", "V", "ARG0"),
    ("of", "IN", 4, "case", "_", "_", "_"),
    ("cafés", "NNS", 2, "nmod", "_", "ARG1", "_"),
    ("surprised", "VBD", 0, "root", "surprise.01", "_", "V"),
    ("us", "PRP", 5, "obj", "_", "_", "ARG1"),
]


def propositions(*sentences):
    def line(number, word, tag, head, label, *rest):
        return "\t".join(map(str, [number, word, word.lower(), "X", tag, "_", head, label, "_", "_", *rest]))

    return "".join(
        "# text = …\n" + "".join(line(n, *row) + "\n" for n, row in enumerate(own, 1)) + "\n"
        for own in sentences
    )


def conll_2009(sentence):
    """Its gold columns are wrong, since the parser's are to be read."""

    def line(number, word, tag, head, label, sense, *roles):
        cells = [number, word, "?", word.lower(), "?", tag, "_", "_", 0, head, "?", label]
        return "\t".join(map(str, [*cells, "_" if sense == "_" else "Y", sense, *roles])).replace(
            "\tV\t", "\t_\t"
        )

    return "".join(line(n, *row) + "\n" for n, row in enumerate(sentence, 1))


def planted_sentences(count, seed):
    """Nouns in random order, whose roles only their own arcs' labels give away."""
    generator = random.Random(seed)
    for _ in range(count):
        labels = generator.sample(["nsubj", "obj", "dep", "dep", "dep"], 5)
        roles = {"nsubj": "ARG0", "obj": "ARG1", "dep": "_"}
        nouns = [(generator.choice(["cat", "dog", "$x^$"]), "NN", 1, own, "_", roles[own]) for own in labels]
        yield [("sees", "VB", 0, "root", "see.01", "V"), *nouns]


def wikihop(count, seed, chains=True):
    return [
        {"query": own.query, "supports": own.documents, "candidates": own.candidates, "answer": own.answer}
        | ({"coreference": own.chains} if chains else {})
        for own in generate_questions(count, seed)
    ]
