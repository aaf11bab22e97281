import gzip

import pytest
import torch
from corpora import SALE, conll_2009, propositions

from edgewise.core.errors import InputError
from edgewise.nlp.files import find_splits
from edgewise.nlp.role_graphs import Lexicon, examples_of, kept_on_paths, labelled_f1
from edgewise.nlp.sentences import MOST_WORDS, Sentence, read_sentences

EXPECTED = Sentence(
    ("The", "sale", "of", "cafés", "surprised", "us"),
    ("the", "sale", "of", "cafés", "surprised", "us"),
    ("DT", "NN", "IN", "NNS", "VBD", "PRP"),
    (1, 4, 3, 1, -1, 4),
    ("det", "nsubj", "case", "nmod", "root", "obj"),
    {1: ("_", "_", "_", "ARG1", "_", "_"), 4: ("_", "ARG0", "_", "_", "_", "ARG1")},
)
CLEAN = propositions(SALE, SALE)


@pytest.fixture
def read(tmp_path):
    def read(text, name="own.conllu", encoding="utf-8"):
        data = text.encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return read_sentences(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        f"{conll_2009(SALE)}\n{conll_2009(SALE)}",
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n\n" + CLEAN.replace("\n\n", "\n \t\n\n").rstrip(),
        CLEAN.replace("\t", " \t").replace("\n", "\t\n"),
        CLEAN.replace("3\tof", "2.1\tgap" + "\t_" * 8 + "\n3-4\tdes" + "\t_" * 8 + "\n3\tof"),
    ],
)
@pytest.mark.parametrize("name", ["own.txt", "own.txt.gz"])
def test_both_formats_read_alike_however_they_were_saved(read, text, name):
    assert read(text, name) == [EXPECTED] * 2


def test_sentences_without_predicates_or_without_annotation_keep_their_places(read):
    plain = propositions([("Hi", "UH", 0, "root", "_", "")])
    found = read(plain + "# propbank = no-up\n" + CLEAN)
    assert [len(own.roles) for own in found] == [0, 0, 2]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("3\tof\tof\t", "3 of of ", 4, "with tabs"),
        ("3\tof", "7\tof", 4, "numbered '7'"),
        ("3\tof\tof", "3\t\tof", 4, "empty"),
        ("\t4\tcase", "\t9\tcase", 4, "head is '9'"),
        ("\t4\tcase", "\tfour\tcase", 4, "head is 'four'"),
        ("\t4\tcase", "\t3\tcase", 4, "circle"),
        ("ARG1\t_\n", "ARG1\n", 5, "1 columns of roles for 2 predicates"),
        ("\n\n", "\n", 9, "empty line"),
    ],
)
def test_a_malformed_line_is_named_with_its_file(read, old, new, line, cause):
    with pytest.raises(InputError, match=rf"own\.conllu, line {line}: .*{cause}"):
        read(CLEAN.replace(old, new, 1))


def test_unusable_files_are_refused(read, tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        read(CLEAN, encoding="cp1252")
    with pytest.raises(InputError, match="has no predicate"):
        read("")
    with pytest.raises(InputError, match="past 1,000 words"):
        read(propositions(SALE[:1] * (MOST_WORDS + 1)))
    with pytest.raises(InputError, match="Cannot read"):
        read_sentences(tmp_path / "absent")


def test_splits_are_found_by_their_names(tmp_path):
    names = [f"CoNLL2009-ST-{part}.txt" for part in ("English-train", "English-development", "evaluation")]
    for name in (*names, "latest.md"):
        (tmp_path / name).touch()
    assert [own.name for own in find_splits(tmp_path, ("train",)).values()] == names
    (tmp_path / "TEST.txt").touch()
    with pytest.raises(InputError, match=r"evaluation\.txt, TEST\.txt"):
        find_splits(tmp_path, ("train",))


def test_one_file_is_never_two_splits(tmp_path):
    (tmp_path / "train_dev.json").touch()
    with pytest.raises(InputError, match="two splits"):
        find_splits(tmp_path, ("train", "dev"))


def test_each_arc_but_the_roots_gives_an_edge_each_way():
    lexicon = Lexicon([EXPECTED])
    graph = lexicon.graph(examples_of([EXPECTED])[1])
    labels = [lexicon.labels.entries[label] for label in graph.edge_type]
    upward = {(0, 1, "det"), (1, 4, "nsubj"), (2, 3, "case"), (3, 1, "nmod"), (5, 4, "obj")}
    assert set(zip(*graph.edge_index.tolist(), labels, graph.edge_direction.tolist(), strict=True)) == {
        edge for u, v, label in upward for edge in ((u, v, label, 0), (v, u, label, 1))
    }
    assert (graph.x[:, 3] > 0).nonzero().flatten().tolist() == [1, 4]
    assert graph.x[:, 4].tolist() == [0, 0, 0, 0, 1, 0]
    assert lexicon.decode(examples_of([EXPECTED])[1:], graph.y[None]) == [list(EXPECTED.roles[4])]


def test_f1_and_the_arcs_kept_on_paths_by_hand():
    examples = examples_of([EXPECTED])
    predicted = [["_", "_", "_", "ARG1", "_", "ARG2"], ["_", "ARG1", "_", "ARG1", "_", "ARG1"]]
    assert labelled_f1(examples, predicted) == 2 * 2 / (5 + 3)
    gates = torch.zeros(2, 10, dtype=torch.bool)
    gates[0, 1] = gates[1, 5 + 4] = True  # nsubj upward, and obj downward
    found = kept_on_paths(examples, predicted, [gates] * 2)
    assert [tuple(own.values()) for own in found] == [
        ("nominal", 1, 1, 0),
        ("nominal", 2, 1, 1),
        ("verbal", 1, 2, 1),
        ("verbal", 2, 1, 0.5),
    ]
