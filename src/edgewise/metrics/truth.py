"""Agreement with edges that are known to matter."""

from collections.abc import Sequence

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor


def pooled_auc(scores: Sequence[Tensor], truth: Sequence[Tensor]) -> float:
    """One ROC-AUC over the edges of all graphs together, so scores must be comparable between graphs."""
    return float(roc_auc_score(torch.cat(list(truth)).numpy(), torch.cat(list(scores)).numpy()))
