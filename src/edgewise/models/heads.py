"""Heads that turn an embedding into a task's output."""

import torch
from torch import Tensor, nn


class Head(nn.Module):
    """Two layers. It learns standardised values, and `shift` and `scale` put them in the label's units."""

    shift: Tensor
    scale: Tensor

    def __init__(self, width: int, columns: int, dropout: float = 0.2) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, columns)
        )
        self.register_buffer("shift", torch.zeros(columns))
        self.register_buffer("scale", torch.ones(columns))

    def adapt(self, values: Tensor) -> None:
        """Take the units from training values of shape [rows, columns]."""
        spread = values.std(0, correction=0)
        self.shift.copy_(values.mean(0))
        self.scale.copy_(torch.where(spread > 0, spread, 1))

    def forward(self, embedding: Tensor) -> Tensor:
        return self.layers(embedding) * self.scale + self.shift
