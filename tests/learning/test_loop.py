import itertools

import pytest
import torch
from torch import nn

import edgewise as ew
from edgewise.core.numbers import seeded
from edgewise.learning.loop import Schedule, train

with seeded(0):
    INPUTS = torch.randn(50, 2)
WANTED = INPUTS @ torch.tensor([2.0, -1.0]) + 0.5


def regress(schedule, noise=0.0, stop_at=None, **options):
    with seeded(1):
        module = nn.Linear(2, 1)
    steps = itertools.count()

    def objective(items):
        if next(steps) == stop_at:
            raise KeyboardInterrupt
        errors = module(INPUTS[items])[:, 0] - WANTED[items] + noise * torch.randn(len(items))
        return {"loss": errors.square().mean(), "size": torch.tensor(float(len(items)))}

    history = train(module, torch.arange(50), objective, schedule, "Testing", **options)
    return [*module.weight[0].tolist(), module.bias.item()], history


def test_it_finds_the_least_squares_solution_and_records_each_epoch():
    weights, history = regress(Schedule(60, 16, 0.1, seed=0))
    assert weights == pytest.approx([2, -1, 0.5], abs=0.01)
    assert [record["size"] for record in history] == pytest.approx([50 / 3] * 60)
    assert history[-1]["loss"] < 1e-3 < history[0]["loss"]


def test_the_seed_decides_the_order_and_the_noise():
    first, again, other = (regress(Schedule(2, 16, 0.1, seed), noise=1) for seed in (0, 0, 1))
    assert first == again != other


def test_an_interrupted_run_resumes_to_the_same_result(tmp_path):
    schedule, path = Schedule(6, 16, 0.1, seed=0), tmp_path / "checkpoint"
    with pytest.raises(KeyboardInterrupt):
        regress(schedule, noise=1, stop_at=10, checkpoint=path)
    # Three epochs of three steps are left, so starting afresh would be stopped again.
    assert regress(schedule, noise=1, stop_at=10, checkpoint=path) == regress(schedule, noise=1)


def test_a_checkpoint_of_another_run_is_refused_and_kept(tmp_path):
    path = tmp_path / "checkpoint"
    regress(Schedule(2, 16, 0.1, seed=0), checkpoint=path)
    saved = path.read_bytes()
    with pytest.raises(ew.EdgewiseError, match="other settings"):
        regress(Schedule(2, 16, 0.2, seed=0), checkpoint=path)
    assert path.read_bytes() == saved


def test_a_checkpoint_outlives_the_adding_of_a_setting(tmp_path):
    schedule, path = Schedule(2, 16, 0.1, seed=0), tmp_path / "checkpoint"
    before = regress(schedule, checkpoint=path, identity={"old": 1})
    assert regress(schedule, stop_at=0, checkpoint=path, identity={"old": 1, "new": 2}) == before


def test_the_best_epoch_is_kept_and_patience_ends_the_run():
    losses = iter([3.0, 1.0, 2.0, 2.0, 0.0])
    weights, history = regress(Schedule(9, 16, 0.1, seed=0, patience=2), validate=lambda: next(losses))
    assert len(history) == 4
    assert weights == regress(Schedule(2, 16, 0.1, seed=0))[0]


def test_a_loss_that_is_not_finite_is_an_error():
    with pytest.raises(ew.EdgewiseError, match="not finite"):
        regress(Schedule(1, 16, 0.1, seed=0), noise=float("inf"))
