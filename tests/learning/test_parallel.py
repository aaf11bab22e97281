import os
import socket
import subprocess
import sys

import psutil
import torch
from torch import nn

from edgewise.core.numbers import seeded
from edgewise.learning import parallel
from edgewise.learning.loop import Schedule, train


def fit(seed):
    with seeded(0):
        inputs, wanted = torch.randn(32, 3), torch.randn(32, 1)
    with seeded(seed):
        model, seen = nn.Linear(3, 1), []

    def loss(rows):
        seen.extend(rows.tolist())
        return {"loss": (model(inputs[rows]) - wanted[rows]).square().mean()}

    train(model, torch.arange(32), loss, Schedule(1, 8, 0.1, 0), "Fitting")
    return model.state_dict(), seen


def test_two_processes_each_see_half_and_learn_what_one_does(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    place["GLOO_SOCKET_IFNAME"] = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
    command = [sys.executable, __file__]
    both = [subprocess.Popen(command, cwd=tmp_path, env=os.environ | place | {"RANK": rank}) for rank in "01"]
    assert [process.wait() for process in both] == [0, 0]
    (first, own), (second, other) = (torch.load(tmp_path / rank) for rank in "01")
    assert sorted(own + other) == list(range(32)) and len(own) == 16
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    torch.testing.assert_close(first, fit(seed=0)[0])


if __name__ == "__main__":
    with parallel.together():
        torch.save(fit(seed=parallel.rank()), os.environ["RANK"])
