"""Agreement with edges that are known to matter."""

from collections.abc import Sequence

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor


def pooled_auc(scores: Sequence[Tensor], truth: Sequence[Tensor]) -> float:
    """One ROC-AUC over the edges of all graphs together, so scores must be comparable between graphs."""
    return float(roc_auc_score(torch.cat(list(truth)).numpy(), torch.cat(list(scores)).numpy()))


def precision_recall_f1(chosen: Tensor, truth: Tensor) -> tuple[float, float, float]:
    """Pooled over all edges. Choosing nothing has precision 0, and nothing to find has recall 1."""
    hits, picks, wanted = (int(bits.sum()) for bits in (chosen & truth, chosen, truth))
    return hits / max(picks, 1), hits / wanted if wanted else 1.0, 2 * hits / max(picks + wanted, 1)
