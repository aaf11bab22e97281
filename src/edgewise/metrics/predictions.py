"""How good a predictor is, and whether that is more than chance."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from edgewise.metrics.intervals import FEWEST_FOR_A_VERDICT, bootstrap


def score_classifier(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
    """ROC-AUC from a column of probabilities per class: each class present against the rest, averaged."""

    def auc(rows: np.ndarray) -> float:
        present = np.unique(labels[rows]).astype(int)
        if len(present) < 2:
            return np.nan
        scored = present[1:] if probabilities.shape[1] == 2 else present
        return float(np.mean([roc_auc_score(labels[rows] == c, probabilities[rows, c]) for c in scored]))

    counts = np.sort(np.bincount(labels.astype(int), minlength=2))
    decidable = bool(counts[-2] >= FEWEST_FOR_A_VERDICT)
    interval = bootstrap(auc, len(labels)) if decidable else None
    return {
        "metric": "ROC-AUC",
        "count": len(labels),
        "value": auc(np.arange(len(labels))) if counts[-2] else None,
        "interval": interval,
        "chance": 0.5,
        "beats_chance": None if interval is None else interval[0] > 0.5,
        "accuracy": float((probabilities.argmax(1) == labels).mean()),
    }


def score_regressor(labels: np.ndarray, predictions: np.ndarray, training_mean: float) -> dict[str, Any]:
    """RMSE, beside that of always answering the training mean."""
    errors, blind = (predictions - labels) ** 2, (training_mean - labels) ** 2
    decidable = len(labels) >= FEWEST_FOR_A_VERDICT
    return {
        "metric": "RMSE",
        "count": len(labels),
        "value": float(errors.mean() ** 0.5),
        "interval": bootstrap(lambda rows: errors[rows].mean() ** 0.5, len(labels)) if decidable else None,
        "chance": float(blind.mean() ** 0.5),
        "beats_chance": bootstrap(lambda rows: (blind - errors)[rows].mean(), len(labels))[0] > 0
        if decidable
        else None,
    }
