"""From whatever a model returns to one tensor of the right shape."""

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.core.errors import ModelError

Returns = int | str | Callable[[Any], Any] | None
_TELLING_KEYS = ("logits", "logit", "prediction", "pred", "output", "out")
_CURES = {
    "node": "If it pools over the graph itself, use level='graph' and no readout.",
    "graph": "If it returns node embeddings, pass readout='mean' or level='node'. If it pools, it must use "
    "`batch`.",
    "link": "If it returns node embeddings, pass readout='dot', or a function of them and the links. "
    "Otherwise it must score the links in `edge_label_index`.",
}


class AmbiguousOutputError(ModelError):
    pass


class Picker:
    """Takes the part of a tuple or dict that `returns` names or else the only one that can be meant."""

    def __init__(self, returns: Returns) -> None:
        self.returns = returns
        self.found: object = None

    def named(self, returned: Any) -> Any:
        if self.returns is None:
            return returned
        if callable(self.returns):
            return self.returns(returned)
        parts = _parts(returned)
        key = (
            len(parts) + self.returns if isinstance(self.returns, int) and self.returns < 0 else self.returns
        )
        if key not in parts:
            raise ModelError(f"returns={self.returns!r} is not in the model's output: {describe(returned)}.")
        return parts[key]

    def tensor(self, returned: Any, rows: int, each: str) -> Tensor:
        if parts := _parts(returned):
            returned = parts[self.found if self.found in parts else self._choose(returned, rows, each)]
        return check_rows(returned, rows, each, "The model")

    def _choose(self, returned: Any, rows: int, each: str) -> object:
        floats = {
            k: v for k, v in _parts(returned).items() if isinstance(v, Tensor) and v.is_floating_point()
        }
        fitting = [key for key, value in floats.items() if value.shape[:1] == (rows,)] or list(floats)
        fitting = [key for key in _TELLING_KEYS if key in fitting][:1] or fitting
        if len(fitting) != 1:
            raise AmbiguousOutputError(
                f"The model returned {describe(returned)}, and one tensor with a row per {each} was "
                f"expected. Say which part to explain, as in returns={next(iter(fitting), 0)!r}."
            )
        if rows > 1:  # with one row, too much fits by accident
            self.found = fitting[0]
        return fitting[0]


def check_rows(output: object, rows: int, each: str, who: str) -> Tensor:
    """The output as [rows, columns]. It may have been squeezed, or be a padded batch of one graph."""
    if isinstance(output, float | np.ndarray | np.floating):
        output = torch.tensor(output)
    if isinstance(output, Tensor) and output.is_floating_point():
        if output.dim() < 2 and rows in (1, output.numel()):
            return output.reshape(rows, -1)
        if output.dim() == 2 and len(output) == rows:
            return output
        if output.dim() == 3 and output.shape[:2] in ((1, rows), (rows, 1)):
            return output.flatten(0, 1)
    raise ModelError(
        f"{who} returned {describe(output)}. Expected floats with one row per {each}: [{rows}, columns]. "
        + _CURES.get(each, "")
    )


def describe(output: object) -> str:
    if isinstance(output, Tensor):
        return f"{output.dtype} of shape {list(output.shape)}"
    parts = ", ".join(f"{key!r}: {describe(part)}" for key, part in list(_parts(output).items())[:8])
    return f"a {type(output).__name__}" + (f" ({parts})" if parts else "")


def _parts(returned: Any) -> dict:
    if isinstance(returned, Mapping):
        return dict(returned)
    if isinstance(returned, tuple | list):
        return dict(enumerate(returned))
    return vars(returned) if is_dataclass(returned) else {}
