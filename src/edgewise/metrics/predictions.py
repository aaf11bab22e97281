"""How good a predictor is, and whether that is more than chance."""

from typing import Any

import numpy as np

from edgewise.metrics.intervals import FEWEST_FOR_A_VERDICT, bootstrap


def roc_auc(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """From a column of probabilities per class: each class present against the rest, averaged."""

    def against_the_rest(own: int) -> float:
        others, inside = np.sort(probabilities[labels != own, own]), probabilities[labels == own, own]
        below = others.searchsorted(inside, "left") + others.searchsorted(inside, "right")
        return below.mean() / (2 * len(others))

    present = np.unique(labels).astype(int)
    scored = present[1:] if probabilities.shape[1] == 2 else present
    return float(np.mean(list(map(against_the_rest, scored)))) if len(present) > 1 else np.nan


def lead(labels: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
    """The 95% interval of how much better one predictor is than another, on the same instances."""

    def merit(rows: np.ndarray, predictions: np.ndarray) -> float:
        if predictions.ndim == 2:
            return roc_auc(labels[rows], predictions[rows])
        return -(((predictions - labels)[rows] ** 2).mean() ** 0.5)

    return bootstrap(lambda rows: merit(rows, ours) - merit(rows, theirs), len(labels))


def score_classifier(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
    def auc(rows: np.ndarray) -> float:
        return roc_auc(labels[rows], probabilities[rows])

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
        "accuracy": float((probabilities.argmax(1) == labels).mean()) if len(labels) else None,
    }


def score_regressor(labels: np.ndarray, predictions: np.ndarray, training_mean: float) -> dict[str, Any]:
    """RMSE, beside that of always answering the training mean."""
    errors, blind = (predictions - labels) ** 2, (training_mean - labels) ** 2
    decidable = len(labels) >= FEWEST_FOR_A_VERDICT
    return {
        "metric": "RMSE",
        "count": len(labels),
        "value": float(errors.mean() ** 0.5) if len(labels) else None,
        "interval": bootstrap(lambda rows: errors[rows].mean() ** 0.5, len(labels)) if decidable else None,
        "chance": float(blind.mean() ** 0.5) if len(labels) else None,
        "beats_chance": bootstrap(lambda rows: (blind - errors)[rows].mean(), len(labels))[0] > 0
        if decidable
        else None,
    }
