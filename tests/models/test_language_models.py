import pytest
import torch
from torch_geometric.data import Batch

import edgewise as ew
from edgewise.core.numbers import seeded
from edgewise.models.bilstm import BiLSTM
from edgewise.models.entity_gcn import IMPOSSIBLE, EntityGCN, GatedRelationalConv
from edgewise.models.role_labeller import RoleLabeller, Sizes, SyntacticConv
from edgewise.nlp.made_questions import generate_questions
from edgewise.nlp.mention_graphs import find_mentions
from edgewise.nlp.role_graphs import Lexicon, examples_of
from edgewise.nlp.sentences import Sentence
from edgewise.nlp.vocabulary import Vocabulary

WIDTH = 4
EDGES = torch.tensor([[0, 1, 2, 2, 1], [1, 0, 0, 0, 2]])


@pytest.fixture(autouse=True)
def seed():
    with seeded(0):
        yield


def test_the_syntactic_layer_is_its_formula():
    conv, x = SyntacticConv(WIDTH, labels=3), torch.randn(3, WIDTH)
    conv.biases.data.normal_()
    labels, directions = torch.tensor([0, 0, 1, 2, 1]), torch.tensor([0, 1, 1, 0, 1])
    totals = conv.own(x)[:, :-1] * conv.own(x)[:, -1:].sigmoid()
    for (u, v), label, way in zip(EDGES.T, labels, directions, strict=True):
        both = conv.directed.weight.view(2, -1, WIDTH)[way] @ x[u] + conv.biases.view(3, 2, -1)[label, way]
        totals[v] += both[-1].sigmoid() * both[:-1]
    torch.testing.assert_close(conv(x, EDGES, labels, directions), totals.relu())


def test_the_bilstm_is_torchs_on_each_sentence_alone():
    ours, theirs = BiLSTM(3, WIDTH, 2), torch.nn.LSTM(3, WIDTH // 2, 2, bidirectional=True)
    theirs.load_state_dict(
        {
            f"{name[:-1]}{depth}{suffix}": weight
            for suffix, layers in (("", ours.onward), ("_reverse", ours.back))
            for depth, layer in enumerate(layers)
            for name, weight in layer.state_dict().items()
        }
    )
    x, lengths = torch.randn(8, 3), [2, 5, 1]
    expected = torch.cat([theirs(own)[0] for own in x.split(lengths)])
    torch.testing.assert_close(ours(x, torch.repeat_interleave(torch.tensor(lengths))), expected)


def test_the_relational_layer_is_its_formula():
    conv, x, relations = GatedRelationalConv(WIDTH, 2), torch.randn(3, WIDTH), torch.tensor([0, 1, 1, 0, 1])
    sent = conv.sent(x).view(3, 2, WIDTH)
    update = conv.own(x) + torch.stack([(sent[1, 1] + sent[2, 1]) / 2 + sent[2, 0], sent[0, 0], sent[1, 1]])
    gate = conv.gate(torch.cat([x, update], dim=1)).sigmoid()
    torch.testing.assert_close(conv(x, EDGES, relations), gate * update.tanh() + (1 - gate) * x)


@pytest.mark.parametrize(("lstm_layers", "layers"), [(2, 1), (0, 2)])
@pytest.mark.parametrize("pretrained", [False, True])
def test_a_labeller_reads_each_sentence_apart_and_its_messages_can_be_reached(
    lstm_layers, layers, pretrained
):
    def sentence(n):
        words = tuple("abcde"[:n])
        return Sentence(words, words, words, tuple(range(-1, n - 1)), words, {n - 1: words})

    lexicon = Lexicon(sentences := [sentence(n) for n in (3, 5, 1, 4)])
    vectors = torch.randn(len(lexicon.all_words), 3) if pretrained else None
    model = RoleLabeller(Sizes(lexicon.words.counts, 6, 6, 6, 6), WIDTH, 8, lstm_layers, vectors)
    target, graphs = ew.Target(model, task="tagging"), list(map(lexicon.graph, examples_of(sentences)))
    for graph, rows in zip(graphs, target.predict(graphs), strict=True):
        torch.testing.assert_close(rows[: graph.num_nodes], target.predict(graph)[0])
    assert not target.runner.alone
    assert ew.IntegratedGradients(target, steps=2).explain(graphs)[0].sent.tolist() == [[True] * 4] * layers


@pytest.mark.parametrize("pretrained", [False, True])
def test_a_candidate_scores_as_its_best_mention_and_three_layers_share_weights(pretrained):
    found = list(map(find_mentions, generate_questions(3, 0)))
    words = Vocabulary(word for own in found for word in own.words)
    model = EntityGCN(torch.randn(len(words), 5) if pretrained else len(words), 30, 4, 8).eval()
    target, graphs, scores = ew.Target(model, task="multiclass"), [own.graph(words) for own in found], []
    with model.score.register_forward_hook(lambda _, __, output: scores.append(output[:, 0])):
        output = model(**target.runner.call.fill(batch := Batch.from_data_list(graphs)))
    for number, (mentions, row) in enumerate(zip(found, output, strict=True)):
        count, own = len(mentions.candidates), batch.batch == number
        best = torch.stack([scores[0][own & (batch.candidate == n)].max() for n in range(count)])
        torch.testing.assert_close(row[:count], best.log_softmax(0))
        assert (row[count:] == IMPOSSIBLE).all()
    assert ew.IntegratedGradients(target, steps=2).explain(graphs)[0].sent.shape == (3, graphs[0].num_edges)
    assert not target.runner.alone
