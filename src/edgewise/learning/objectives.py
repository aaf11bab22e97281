"""Loss terms."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

from edgewise.core.tasks import Task

LABEL_FORMS = ("log", "soft")
PROBABILITY_FLOOR = 5e-6  # bounds a log-probability that is being pushed down


def similarities(first: Tensor, second: Tensor, kind: str) -> Tensor:
    """Every row of `first` against every row of `second`."""
    if kind == "cosine":
        first, second = normalize(first, eps=1e-3), normalize(second, eps=1e-3)
    return first @ second.T


def info_nce(anchors: Tensor, others: Tensor, similarity: str, temperature: float) -> Tensor:
    """mean_i [−c_ii + log Σ_{j≠i} exp c_ij]: low when each anchor picks out its own partner."""
    logits = similarities(anchors, others, similarity) / temperature
    own = torch.eye(len(logits), dtype=torch.bool, device=logits.device)
    return (logits.masked_fill(own, -torch.inf).logsumexp(1) - logits.diagonal()).mean()


def jensen_shannon(anchors: Tensor, others: Tensor) -> Tensor:
    """Low when the inner products of partners are positive, and the rest negative. Chance is 0."""
    products = similarities(anchors, others, "inner")
    own = torch.eye(len(products), dtype=torch.bool, device=products.device)
    return softplus(-products[own]).mean() + softplus(products[~own]).mean() - 2 * math.log(2)


def class_contrast(embeddings: Tensor, classes: Tensor) -> Tensor:
    """−logsumexp_i(10 × the share of i's positive cosines that is with its own class)."""
    alike = similarities(embeddings, embeddings, "cosine").relu()
    shares = (alike * (classes[:, None] == classes)).sum(1) / alike.sum(1).clamp(min=1e-6)
    return -(10 * shares).logsumexp(0)


def mask_entropy(mask: Tensor) -> Tensor:
    """Of each weight, moved a little from 0 and 1, where the gradient would be infinite."""
    inside = 0.99 * mask + 0.005
    return torch.special.entr(inside) + torch.special.entr(1 - inside)


def label_loss(task: Task, intact: Tensor, kept: Tensor, residual: Tensor, form: str) -> Tensor:
    """Low when the subgraph keeps the prediction and, in the "log" form, the residual loses it."""
    if not task.has_classes:
        spread = 1 if task.tags else intact[:, task.column].std() + 1e-6
        near, far = (task.distance(intact, other) / spread for other in (kept, residual))
        return near.square().mean() if form == "soft" else (near.log1p() - far.log1p()).mean()
    if form == "soft":
        return -(task.log_probabilities(intact).exp() * task.log_probabilities(kept)).sum(1).mean()
    classes = task.predicted_classes(intact)[:, None]
    with_subgraph, without = (
        task.log_probabilities(other).gather(1, classes).exp() for other in (kept, residual)
    )
    return ((without + PROBABILITY_FLOOR).log() - (with_subgraph + PROBABILITY_FLOOR).log()).mean()
