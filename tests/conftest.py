import matplotlib
import torch
from hypothesis import settings

# The tests run in parallel, on tensors too small to gain from threads.
torch.set_num_threads(1)
matplotlib.use("agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
