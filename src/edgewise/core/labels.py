"""The user's own grouping of edges."""

import numpy as np
from torch import Tensor

from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation


def as_labels(values: object) -> np.ndarray:
    labels = np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values)
    return labels.astype(str) if labels.dtype == object else labels  # mixed kinds cannot be sorted


def edge_labels(explanation: Explanation, labels: np.ndarray) -> np.ndarray:
    """From a label for each column of the input's `edge_index` to those of the covered edges."""
    ids = explanation.edge_ids.numpy()
    enough = labels.ndim == 1 and len(labels) > ids.max(initial=-1)
    if not enough or (explanation.level == "graph" and len(labels) != len(ids)):
        raise InputError(
            f"groups has the shape {list(labels.shape)}. Give one name or number for each column of the "
            "graph's edge_index, both directions included."
        )
    return labels[ids]
