"""Entity-GCN (De Cao, Aziz and Titov, NAACL 2019): questions answered over a graph of mentions."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding
from torch.nn.utils.rnn import pack_padded_sequence
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import scatter

PADDING, DEPTH, DROPOUT = -1, 3, 0.2
IMPOSSIBLE = -30.0  # the log-probability of a candidate that is absent


class GatedRelationalConv(MessagePassing):
    """u = W h + Σ_r mean over r's senders of (W_r h + b_r), and a vector gate mixes tanh(u) with h."""

    def __init__(self, width: int, relations: int) -> None:
        super().__init__(aggr="sum")
        self.relations = relations
        self.own, self.sent = nn.Linear(width, width), nn.Linear(width, relations * width)
        self.gate = nn.Linear(2 * width, width)

    def forward(self, x: Tensor, edge_index: Tensor, relations: Tensor) -> Tensor:
        rows = self.relations * edge_index + relations
        update = self.own(x) + self.propagate(edge_index, x=x, rows=rows[0], slots=rows[1])
        return torch.lerp(x, update.tanh(), self.gate(torch.cat([x, update], dim=1)).sigmoid())

    def message(self, x: Tensor, rows: Tensor) -> Tensor:
        return self.sent(x).view(self.relations * len(x), -1).index_select(0, rows)

    def aggregate(self, inputs: Tensor, slots: Tensor, x: Tensor) -> Tensor:
        means = scatter(inputs, slots, 0, self.relations * len(x), "mean")
        return means.view(len(x), self.relations, -1).sum(1)


class EntityGCN(nn.Module):
    """Returns each candidate's log-probability, from the best of its mentions.

    `x` has a mention's words, `query` the question's, and `candidate` the column that a mention stands for,
    or −1. `in_query` says that its words are the question's subject. `words` is the size of a vocabulary to
    learn vectors for, or frozen vectors.
    """

    words: Tensor

    def __init__(self, words: int | Tensor, candidates: int, relations: int, width: int) -> None:
        super().__init__()
        self.candidates, half = candidates, width // 2
        if isinstance(words, int):
            self.words = nn.Parameter(0.1 * torch.randn(words, half))  # rare words then stay near 0
        else:
            self.register_buffer("words", words, persistent=False)
        inputs = self.words.size(1)
        self.first_reader = nn.LSTM(inputs, half, bidirectional=True)
        self.second_reader = nn.LSTM(width, half // 2, bidirectional=True)
        self.mention = _dense(inputs, half)
        self.joint = nn.Sequential(_dense(width + 1, 2 * width), _dense(2 * width, width))
        self.conv, self.dropout = GatedRelationalConv(width, relations), nn.Dropout(DROPOUT)
        self.score = nn.Sequential(nn.Linear(half + width, half // 2), nn.Tanh(), nn.Linear(half // 2, 1))

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_type: Tensor,
        query: Tensor,
        in_query: Tensor,
        candidate: Tensor,
        batch: Tensor,
    ) -> Tensor:
        asked, present = self._read(query)[batch], (x != PADDING)[..., None]
        mentions = self.mention((embedding(x.clamp(min=0), self.words) * present).sum(1) / present.sum(1))
        states = self.joint(torch.cat([asked, mentions, in_query[:, None]], dim=1))
        for _ in range(DEPTH):
            states = self.dropout(self.conv(states, edge_index, edge_type))
        scores, scored = self.score(torch.cat([asked, states], dim=1))[:, 0], candidate >= 0
        best = scores.new_full((len(query) * self.candidates,), -1e4).scatter_reduce(
            0, (self.candidates * batch + candidate)[scored], scores[scored], "amax"
        )
        return best.view(len(query), -1).log_softmax(1).clamp(min=IMPOSSIBLE)

    def _read(self, query: Tensor) -> Tensor:
        lengths = (query != PADDING).sum(1).cpu()
        vectors = embedding(query.clamp(min=0), self.words)
        words = pack_padded_sequence(vectors, lengths, batch_first=True, enforce_sorted=False)
        _, (last, _) = self.second_reader(self.first_reader(words)[0])
        return self.dropout(torch.cat([*last], dim=1))


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.Tanh(), nn.Dropout(DROPOUT))
