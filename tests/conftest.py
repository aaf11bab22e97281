import os

import matplotlib
import torch
from hypothesis import settings

# The tests run in parallel, on tensors too small to gain from threads.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"  # for the processes that they start
matplotlib.use("agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """Files with few and slow tests go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/test_", "tests/experiments", "tests/cli")))
