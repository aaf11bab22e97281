"""Checks on the user's model that turn a silently wrong explanation into an error."""

from collections.abc import Callable

import torch
from torch import Tensor

from edgewise.core.errors import ModelError
from edgewise.core.instances import Instances, Source
from edgewise.core.messages import STILL_APPLY
from edgewise.core.numbers import agree
from edgewise.core.tasks import Task

_TRIES = 8  # dropout on a few outputs can agree with itself once or twice
_RESHAPES = ("View", "Squeeze", "Unsqueeze", "Index", "Select", "Slice", "Clone", "Alias", "Reshape")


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


def check_logits(task: Task, output: Tensor) -> None:
    """Refuse probabilities: read as logits, they would make every fidelity wrong."""
    step = output.grad_fn
    while step is not None and step.name().startswith(_RESHAPES):
        step = step.next_functions[0][0]
    squashed = step is not None and step.name().startswith(("Sigmoid", "Softmax"))
    adds_to_one = (
        task.kind == "multiclass" and (output >= 0).all() and ((output.sum(1) - 1).abs() < 1e-6).all()
    )
    if task.has_classes and (squashed or adds_to_one):
        raise ModelError(
            "The model returns probabilities, and logits were expected. Leave out its last sigmoid or "
            "softmax, or pass a head that undoes it: torch.logit or torch.log."
        )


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
