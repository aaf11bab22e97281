"""Semantic role labelling over a dependency tree (Marcheggiani and Titov, EMNLP 2017)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import to_dense_batch

from edgewise.models.bilstm import BiLSTM

TAG_WIDTH, WORD_DROPOUT = 16, 0.25


@dataclass(frozen=True)
class Sizes:
    word_counts: Tensor
    tags: int
    lemmas: int
    labels: int
    roles: int


class SyntacticConv(MessagePassing):
    """Matrices depend on an edge's direction, and biases on its label too. Each message has its own gate."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(aggr="sum")
        # Each map's last column is the gate's logit.
        self.directed, self.own = nn.Linear(width, 2 * (width + 1), bias=False), nn.Linear(width, width + 1)
        self.biases = nn.Parameter(torch.zeros(2 * labels, width + 1))

    def forward(self, x: Tensor, edge_index: Tensor, labels: Tensor, directions: Tensor) -> Tensor:
        sent = self.directed(x).view(2 * len(x), -1).index_select(0, 2 * edge_index[0] + directions)
        sent = _gated(sent + self.biases.index_select(0, 2 * labels + directions))
        received = self.propagate(edge_index, x=x, sent=sent, size=(len(x), len(x)))
        return (received + _gated(self.own(x))).relu()

    def message(self, sent: Tensor, x: Tensor) -> Tensor:
        return sent


def _gated(rows: Tensor) -> Tensor:
    return rows[:, :-1] * rows[:, -1:].sigmoid()


class RoleLabeller(nn.Module):
    """Gives each word a logit for each role: [h_word; h_predicate] · ReLU(U [lemma; role]).

    With `lstm_layers`, a BiLSTM and one GCN layer make the states h. Without, two GCN layers do.
    """

    forgetting: Tensor
    vectors: Tensor

    def __init__(
        self, sizes: Sizes, words: int, width: int, lstm_layers: int, vectors: Tensor | None = None
    ) -> None:
        super().__init__()
        self.register_buffer("forgetting", WORD_DROPOUT / (WORD_DROPOUT + sizes.word_counts), False)
        self.register_buffer("vectors", torch.empty(0, 0) if vectors is None else vectors, False)
        self.words, self.lemmas = (
            nn.Embedding(len(sizes.word_counts), words),
            nn.Embedding(sizes.lemmas, words),
        )
        self.tags = nn.Embedding(sizes.tags, TAG_WIDTH)
        self.frames, self.roles = nn.Embedding(sizes.lemmas, words), nn.Embedding(sizes.roles, words)
        for table in (self.words, self.lemmas, self.frames):  # rare entries then stay near 0
            nn.init.normal_(table.weight, std=0.1)
        inputs = 2 * words + self.vectors.size(1) + TAG_WIDTH + 1
        self.reader = (
            BiLSTM(inputs, width, lstm_layers)
            if lstm_layers
            else nn.Sequential(nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU())
        )
        self.convs = nn.ModuleList(SyntacticConv(width, sizes.labels) for _ in range(1 if lstm_layers else 2))
        self.of_frame, self.of_role = nn.Linear(words, 2 * width), nn.Linear(words, 2 * width, bias=False)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_type: Tensor, edge_direction: Tensor, batch: Tensor
    ) -> Tensor:
        states, is_predicate = self._read(x, batch), x[:, -1].bool()
        for conv in self.convs:
            states = conv(states, edge_index, edge_type, edge_direction)
        frames = self.of_frame(self.frames(x[is_predicate, 3]))
        weights = (frames[:, None] + self.of_role(self.roles.weight)).relu()
        pairs, present = to_dense_batch(torch.cat([states, states[is_predicate][batch]], dim=1), batch)
        return (pairs @ weights.mT)[present]

    def _read(self, x: Tensor, batch: Tensor) -> Tensor:
        words, rows, tags, lemmas, flags = x.T
        if self.training:
            remembered = torch.rand(len(x), device=x.device) >= self.forgetting[words]
            words, rows = words * remembered, rows * remembered
        parts = [self.words(words), self.tags(tags), self.lemmas(lemmas), flags[:, None]]
        inputs = torch.cat([*parts, self.vectors[rows]] if len(self.vectors) else parts, dim=1)
        return self.reader(inputs, batch) if isinstance(self.reader, BiLSTM) else self.reader(inputs)
