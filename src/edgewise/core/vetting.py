"""Checks on the model's outputs that turn a silently wrong explanation into an error."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from edgewise.core.errors import InputError, ModelError
from edgewise.core.instances import Source
from edgewise.core.numbers import agree
from edgewise.core.outputs import AmbiguousOutputError
from edgewise.core.runner import Runner
from edgewise.core.tasks import MOST_TAGGED, Task

_TRIES = 8  # dropout on a few outputs can agree with itself once or twice
_LARGEST_TRIAL = 200_000  # edges in one pass, unless two instances have more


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
    if not (task.has_classes or task.tags):
        return
    with _Squashes() as squashes:
        output = run()[:, 0] if task.tags else run()
    squashed = squashes.latest is not None and torch.isin(output, squashes.latest).all()
    if squashed or _is_distribution(output):
        raise ModelError(
            "The model returns probabilities, and logits were expected. Leave out its last sigmoid or "
            "softmax, or undo it: head=lambda p: p.logit(1e-6), or head=lambda p: (p + 1e-12).log()."
        )
    if task.kind == "binary" and _is_distribution(output.exp()):
        raise ModelError("The model returns a log-probability for each class. Use task='multiclass'.")


def check_tagging(task: Task, source: Source) -> None:
    if task.tags and len(source) and (source.most_nodes > MOST_TAGGED or source.schema(0)):
        raise InputError(
            f"Tagging takes graphs with one type of node, and {MOST_TAGGED:,} nodes at most. For others, use "
            "level='node' with task='multiclass'."
        )


def _is_distribution(rows: Tensor) -> bool:
    return rows.size(1) > 1 and bool((rows >= 0).all() and ((rows.sum(1) - 1).abs() < 1e-6).all())


def is_independent(source: Source, sample: Tensor, runner: Runner) -> bool:
    """Whether instances give the same outputs alone as with each other, and beside a copy with no edges."""

    def beside_a_bare_copy(places: Tensor) -> Tensor:
        copies = source.take(torch.cat([sample[:1], sample[places]]))
        return runner.output(copies, copies.without(copies.owners == 0))[1:]

    places = torch.cat([torch.zeros(_TRIES - 1, dtype=torch.long), torch.arange(len(sample))])
    at_once = max(2, _LARGEST_TRIAL // (int(source.take(sample).edge_counts.max()) + 1))
    together = torch.cat(list(map(beside_a_bare_copy, places.split(at_once))))
    singles = [runner.output(source.take(index)) for index in sample.split(1)]
    if any(single.size(1) != together.size(1) for single in singles):
        raise ModelError(f"{runner.call.name} returns other columns for a batch than for one graph.")
    return agree(together, torch.cat(singles)[places])


def settle_batching(source: Source, sample: Tensor, runner: Runner) -> None:
    """A model that fails on a batch, or cannot tell its graphs apart, is called on one at a time."""
    try:
        if is_independent(source, sample, runner):
            return
        single_only = not runner.call.sees_batch
    except ModelError as error:
        if isinstance(error, AmbiguousOutputError) or runner.is_alone(source):
            raise
        single_only = True
    if single_only and not runner.is_alone(source):
        runner.alone = True
        if is_independent(source, sample, runner):
            return
    raise ModelError(
        "The model's output for one instance depends on the others in its batch, or on chance. Look for "
        "dropout that ignores eval(). If it normalises, pools or attends without `batch`, or keeps the best "
        "nodes among ties, pass batched=False."
    )
