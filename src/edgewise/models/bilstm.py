"""A bidirectional LSTM over the nodes of each graph, in their order."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import to_dense_batch


class BiLSTM(nn.Module):
    """torch's own needs packed sequences to ignore padding, and on a CPU those are slow."""

    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.onward, self.back = (
            nn.ModuleList(nn.LSTM(width if d else inputs, width // 2, batch_first=True) for d in range(depth))
            for _ in range(2)
        )

    def forward(self, x: Tensor, batch: Tensor) -> Tensor:
        counts = batch.bincount()
        mirrored = (2 * counts.cumsum(0) - counts - 1)[batch] - torch.arange(len(x), device=x.device)

        def read(lstm: nn.Module, rows: Tensor) -> Tensor:
            padded, present = to_dense_batch(rows, batch)
            return lstm(padded)[0][present]

        for onward, back in zip(self.onward, self.back, strict=True):
            x = torch.cat([read(onward, x), read(back, x[mirrored])[mirrored]], dim=1)
        return x
