"""The one training loop, for explainers and predictors alike."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from edgewise.core.errors import InputError, ModelError
from edgewise.core.numbers import seeded
from edgewise.core.progress import progress
from edgewise.learning import parallel
from edgewise.learning.checkpoints import Checkpoint, History, State
from edgewise.learning.optimisers import Muon

MAX_GRADIENT_NORM = 5.0
WARM_UP = 0.05

# Given a batch's items, the named terms of the loss. "loss" is descended.
Objective = Callable[[Tensor], dict[str, Tensor]]
# The validation loss, or figures to record and to rank the epoch by.
Validation = Callable[[], float | dict[str, float]]


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int
    patience: int | None = None  # epochs without a better validation loss before stopping
    brief: bool = False  # make the most of few steps: Muon, at a rate that rises briefly and then falls to 0
    most_steps: int | None = None  # in one epoch, which then sees only a sample of the items


def train(
    module: nn.Module,
    items: Tensor,
    objective: Objective,
    schedule: Schedule,
    description: str,
    *,
    validate: Validation | None = None,
    rank: Callable[[History], float] | None = None,
    begin_epoch: Callable[[int], None] | None = None,
    checkpoint: Path | None = None,
    identity: Mapping[str, object] | None = None,
) -> History:
    """Train `module` in place, and return each epoch's mean terms.

    With `validate`, the epoch with the lowest validation loss is kept. `rank` can make that loss from the
    history so far. With `checkpoint`, the state is saved after each epoch, and a run with the same `identity`
    carries on from it with the same result. Inside `parallel.together()`, each process takes a share of
    every batch.
    """
    gradients = differentiating(description)
    device = next(module.parameters()).device
    optimiser = Muon if schedule.brief else torch.optim.Adam
    state = State(module, optimiser(module.parameters(), lr=schedule.learning_rate))
    store = None
    if checkpoint is not None:
        # If all epochs are alike, a run can go on for more than were first asked for.
        alike = not schedule.brief and begin_epoch is None
        own = {"items": len(items), **asdict(replace(schedule, epochs=0) if alike else schedule)}
        store = Checkpoint(checkpoint, {**own, **(identity or {})})
        store.restore(state, schedule.epochs)
    parallel.copy_from_first(module.state_dict().values())
    batches = max(1, len(items) // schedule.batch_size)  # the remainder is spread out, so no batch is tiny
    steps = min(batches, schedule.most_steps or batches)
    with progress(description, schedule.epochs * steps) as bar, gradients:
        bar.update(len(state.history) * steps)
        while len(state.history) < schedule.epochs and not _stalled(state.history, schedule.patience):
            epoch = len(state.history)
            record: dict[str, float] = defaultdict(float)
            module.train()
            if begin_epoch is not None:
                begin_epoch(epoch)
            with seeded(_epoch_seed(schedule.seed, epoch), device):
                for step, batch in enumerate(items[torch.randperm(len(items))].tensor_split(batches)[:steps]):
                    if schedule.brief:
                        done = (epoch * steps + step + 0.5) / (schedule.epochs * steps)
                        share = min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
                        state.optimizer.param_groups[0]["lr"] = schedule.learning_rate * share
                    terms = objective(parallel.share(batch))
                    _descend(state, terms["loss"], description)
                    for name, value in terms.items():
                        record[name] += value.item() / steps
                    bar.update()
            module.eval()
            parallel.average(list(module.buffers()))
            if validate is not None:
                record |= _validate(state, validate, rank)
            state.history.append(dict(record))
            bar.set_postfix(loss=f"{record['loss']:.3f}", refresh=False)
            if store is not None:
                store.save(state)
    if state.best:
        module.load_state_dict(state.best)
    module.eval().zero_grad()
    return state.history


def differentiating(who: str) -> torch.enable_grad:
    if torch.is_inference_mode_enabled():
        raise InputError(f"{who} needs gradients. Call it outside torch.inference_mode().")
    return torch.enable_grad()


def _descend(state: State, loss: Tensor, description: str) -> None:
    state.optimizer.zero_grad()
    # Naming the inputs keeps gradients off any tensor of the user's that the loss passed through.
    loss.backward(inputs=[weight for weight in state.module.parameters() if weight.requires_grad])
    parallel.average_gradients(state.module)
    norm = nn.utils.clip_grad_norm_(state.module.parameters(), MAX_GRADIENT_NORM)
    if not (loss.isfinite() and norm.isfinite()):
        raise ModelError(f"{description}: the loss or its gradient is not finite. Lower the learning rate.")
    state.optimizer.step()


def _validate(
    state: State, validate: Validation, rank: Callable[[History], float] | None
) -> dict[str, float]:
    found = parallel.of_the_first(validate())  # so that all keep the same epoch
    figures = found if isinstance(found, dict) else {"validation": found}
    if rank is not None:
        figures["validation"] = rank([*state.history, figures])
    if figures["validation"] < min((record["validation"] for record in state.history), default=math.inf):
        state.best = {name: value.clone() for name, value in state.module.state_dict().items()}
    return figures


def _epoch_seed(seed: int, epoch: int) -> int:
    return int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])


def _stalled(history: History, patience: int | None) -> bool:
    if patience is None or not history:
        return False
    return len(history) - 1 - int(np.argmin([record["validation"] for record in history])) >= patience
