import json
from dataclasses import replace
from statistics import fmean

import networkx
import pytest
import torch
from corpora import wikihop

from edgewise.core.errors import InputError
from edgewise.datasets.files import data_folder
from edgewise.nlp.made_questions import generate_questions
from edgewise.nlp.mention_graphs import MOST_MENTIONS, RELATIONS, find_mentions, from_the_subject
from edgewise.nlp.questions import Question, Span, from_two_wiki, read_questions
from edgewise.nlp.vocabulary import Vocabulary

NO_WORDS = Vocabulary([])
PARK = Question(
    "country hanging gardens",
    "hanging gardens",
    ("The Hanging Gardens are in Mumbai. They are old.", "MUMBAI is in India, not Indiana."),
    ("india", "mumbai", "the", "iran"),
    "India",
    chains=((Span(0, 4, 19), Span(0, 35, 39)),),
)
FILM = {
    "type": "compositional",
    "question": "Who is the father of the director of film Red Sky (1950 Film)?",
    "context": [
        ["Red Sky (1950 film)", ["Red Sky is a film by Ann Lee, made in May 1950."]],
        ["Ann Lee", ["Ann Lee( 3 June 1901) was a child of Otto von Berg.", "Her home was Oslo, Norway."]],
    ],
    "answer": "Otto von Berg",
}


@pytest.fixture
def read(tmp_path):
    def read(records):
        text = records if isinstance(records, str) else json.dumps(records, indent=1)
        (tmp_path / "own.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
        return read_questions(tmp_path / "own.json")

    return read


def pairs(graph, relation):
    own = graph.edge_index[:, graph.edge_type == RELATIONS.index(relation)].T.tolist()
    assert sorted(own) == sorted(edge[::-1] for edge in own)
    return {(u, v) for u, v in own if u < v}


def test_mentions_and_their_four_relations_by_hand():
    mentions = find_mentions(PARK)
    graph = mentions.graph(NO_WORDS)
    assert mentions.texts == ["Hanging Gardens", "Mumbai", "They", "MUMBAI", "India"]
    assert (graph.candidate.tolist(), mentions.answer) == ([-1, 1, -1, 1, 0], 0)
    assert graph.in_query.tolist() == [True, False, False, False, False]
    assert pairs(graph, "MATCH") == {(1, 3)}
    assert pairs(graph, "DOC-BASED") == {(0, 1), (0, 2), (1, 2), (3, 4)}
    assert pairs(graph, "COREF") == {(0, 2)}
    assert pairs(graph, "COMPLEMENT") == {(0, 3), (0, 4), (1, 4), (2, 3), (2, 4)}
    assert mentions.most_mentioned_is_right() == 0
    assert find_mentions(replace(PARK, answer="mumbai")).most_mentioned_is_right() == 1


def test_the_answer_is_numbered_among_the_candidates_that_are_scored():
    mentions = find_mentions(replace(PARK, candidates=("the", "India", "india", "mumbai"), answer="Mumbai"))
    assert mentions.candidates[mentions.answer] == ("mumbai",)
    assert find_mentions(replace(PARK, answer="iran")).answer is None


def test_a_chain_may_name_its_entity_with_an_article():
    found = find_mentions(replace(PARK, chains=((Span(0, 0, 19), Span(0, 35, 39)),)))
    assert (found.entities, found.chains) == (find_mentions(PARK).entities, [set(PARK.chains[0])])


def test_a_chain_tied_to_two_entities_adds_nothing():
    ambiguous = replace(PARK, chains=((*PARK.chains[0], Span(0, 27, 33)),))
    assert "They" not in find_mentions(ambiguous).texts
    assert not pairs(find_mentions(ambiguous).graph(NO_WORDS), "COREF")


def test_a_question_past_the_limit_has_no_graph():
    sizes = (MOST_MENTIONS, MOST_MENTIONS + 1, 0)
    assert [find_mentions(replace(PARK, documents=("India " * n,), chains=())).usable for n in sizes] == [
        1,
        0,
        0,
    ]


def test_paths_from_the_subject_follow_the_layers_in_order():
    graph = find_mentions(PARK).graph(NO_WORDS)

    def edges(*wanted):
        return torch.tensor([tuple(edge) in wanted for edge in graph.edge_index.T.tolist()])

    gates = torch.stack([edges((0, 1), (1, 3)), edges((1, 3), (4, 3)), edges((3, 4), (4, 1))])
    assert torch.equal(
        from_the_subject(graph, gates), torch.stack([edges((0, 1)), edges((1, 3)), edges((3, 4))])
    )


def test_generated_questions_have_one_shortest_path_and_no_favourite():
    found = list(map(find_mentions, generate_questions(200, 0)))
    for number, mentions in enumerate(found):
        graph = mentions.graph(NO_WORDS)
        real = graph.edge_index[:, graph.edge_type != RELATIONS.index("COMPLEMENT")]
        network, (start,) = networkx.Graph(real.T.tolist()), graph.in_query.nonzero()[:, 0].tolist()
        reached, kind = networkx.node_connected_component(network, start), mentions.question.answer.split()[1]
        assert {mentions.texts[n] for n in reached if kind in mentions.texts[n]} == {mentions.question.answer}
        path = networkx.shortest_path(
            network, start, list(mentions.entities).index(mentions.question.needed[-1])
        )
        needed = graph.edge_index[:, mentions.needed_edges(graph)].T.tolist()
        assert sorted(needed) == sorted(path[n : n + 2] for n in range(2 + number % 2))
    assert fmean(own.most_mentioned_is_right() for own in found) < 0.15


def test_wikihops_format_gives_back_what_was_written(read):
    assert read(wikihop(6, 0)) == [replace(own, needed=()) for own in generate_questions(6, 0)]


@pytest.mark.skipif(not data_folder(), reason="the real sample is in the data folder")
def test_the_real_wikihop_sample_has_its_answers_mentioned():
    files = sorted((data_folder() / "nlp/wikihop_sample").iterdir())
    found = [find_mentions(own) for file in files for own in read_questions(file)]
    assert (len(found), found[0].question.subject) == (50, "sms braunschweig")
    assert all(own.answer is not None for own in found)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"answer": None}, "'answer' is missing"),
        ({"supports": "one text"}, "'supports' is missing, or is not a list"),
        ({"query": "country"}, "a relation, a space, and the subject"),
        ({"coreference": [[[0, 5, 900]]]}, "not in the documents"),
        ({"coreference": [[0, 1, 2]]}, "'coreference'"),
    ],
)
def test_a_malformed_question_is_named_with_its_file(read, change, cause):
    first, second = wikihop(2, 0)
    with pytest.raises(InputError, match=rf"own\.json, question 2: .*{cause}"):
        read([first, second | change])


@pytest.mark.parametrize(
    ("text", "cause"), [("[\n{]", "line 2"), ("{}", "no questions"), ("[3]", "question 1")]
)
def test_other_json_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_two_wikis_candidates_come_from_the_text_alone(read):
    (question,) = read([FILM, FILM | {"type": "comparison"}])
    assert question.subject == "Red Sky"
    assert set(question.candidates) == {
        "Red Sky",
        "Ann Lee",
        "May",
        "June",
        "Otto von Berg",
        "Her",
        "Oslo",
        "Norway",
    }
    told = FILM | {"answer": "Nobody", "evidences": [["Red Sky", "director", "Zed"]], "supporting_facts": []}
    assert from_two_wiki(told) == replace(question, answer="Nobody")
    dated = from_two_wiki(FILM | {"question": "When was the director of Red Sky born?"})
    assert dated.candidates == ("Red Sky", "Ann Lee", "May 1950", "3 June 1901")
