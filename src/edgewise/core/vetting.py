"""Checks on the user's model that turn a silently wrong explanation into an error."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from edgewise.core.errors import ModelError
from edgewise.core.instances import Instances, Source
from edgewise.core.messages import STILL_APPLY
from edgewise.core.numbers import agree
from edgewise.core.tasks import Task

_TRIES = 8  # dropout on a few outputs can agree with itself once or twice


def check_rows(output: object, rows: int, each: str, who: str) -> Tensor:
    """The output as [rows, columns]. It may have been squeezed."""
    if isinstance(output, Tensor) and output.is_floating_point() and output.dim() <= 2:
        if output.dim() < 2 and rows in (1, output.numel()):
            return output.reshape(rows, -1)
        if output.dim() == 2 and len(output) == rows:
            return output
    found = (
        f"{output.dtype} of shape {list(output.shape)}"
        if isinstance(output, Tensor)
        else type(output).__name__
    )
    cure = {
        "node": "If it pools over the graph itself, use level='graph' and no readout.",
        "graph": "If it returns node embeddings, pass readout='mean' or level='node'. "
        "If it pools, it must use `batch`.",
    }.get(each, "")
    raise ModelError(
        f"{who} returned {found}. Expected floats with one row per {each}: [{rows}, columns]. {cure}"
    )


class _Squashes(TorchFunctionMode):
    """Keeps the result of the latest sigmoid or softmax."""

    latest: Tensor | None = None

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(func, "__name__", "") in ("sigmoid", "sigmoid_", "special_expit", "softmax"):
            self.latest = result
        return result


def check_logits(task: Task, run: Callable[[], Tensor]) -> None:
    """Refuse probabilities: read as logits, they would make every fidelity wrong."""
    if not task.has_classes:
        return
    with _Squashes() as squashes:
        output = run()
    squashed = squashes.latest is not None and torch.isin(output, squashes.latest).all()
    if squashed or _is_distribution(output):
        raise ModelError(
            "The model returns probabilities, and logits were expected. Leave out its last sigmoid or "
            "softmax, or undo it: head=lambda p: p.logit(1e-6), or head=lambda p: (p + 1e-12).log()."
        )
    if task.kind == "binary" and _is_distribution(output.exp()):
        raise ModelError("The model returns a log-probability for each class. Use task='multiclass'.")


def _is_distribution(rows: Tensor) -> bool:
    return rows.size(1) > 1 and bool((rows >= 0).all() and ((rows.sum(1) - 1).abs() < 1e-6).all())


def check_independent(
    source: Source,
    index: Tensor,
    run: Callable[[Instances], Tensor],
    delete: Callable[[Instances, Tensor], Tensor],
) -> None:
    """An instance must give the same output alone as after a copy of itself that has no edges."""
    copies = source.take(index.repeat(1 + _TRIES))
    if not agree(delete(copies, copies.owners == 0)[1:], run(source.take(index)).expand(_TRIES, -1)):
        raise ModelError(
            "The model's output for one instance depends on the others in its batch, or on chance. Look "
            "for dropout that ignores eval(), and for normalisation or pooling that ignores `batch`."
        )


def check_scaling(
    like: Tensor, scale: Callable[[Tensor], Tensor], delete: Callable[[Tensor], Tensor]
) -> None:
    """Weights of 1 must change nothing. Weights of 0 must change something, if deletion does."""
    ones = torch.ones_like(like)
    with torch.no_grad():
        intact = delete(ones == 0)
        if not agree(scale(ones), intact):
            raise ModelError(f"Weights of 1 on all edges change the model's output. {STILL_APPLY}")
        if torch.equal(scale(0 * ones), intact) and not agree(delete(ones == 1), intact):
            raise ModelError(f"The model uses edges outside its layers' messages. {STILL_APPLY}")
