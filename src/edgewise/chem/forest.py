"""The baseline: a random forest on counted Morgan fingerprints."""

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

TREES = 300
MOST_FOR_A_TREE = 50_000  # molecules, so that the time stays bounded


def forest_predictions(
    training: csr_matrix, labels: np.ndarray, test: csr_matrix, classes: int, seed: int
) -> np.ndarray:
    """A column of probabilities per class or, with no classes, the values."""
    kind, features = (RandomForestClassifier, "sqrt") if classes else (RandomForestRegressor, 1 / 3)
    drawn = min(len(labels), MOST_FOR_A_TREE)
    forest = kind(TREES, max_features=features, max_samples=drawn, n_jobs=-1, random_state=seed)
    forest.fit(training, labels if classes else _standard(labels))
    forest.set_params(n_jobs=1)  # threads would add the trees up in any order
    if not classes:
        return forest.predict(test) * labels.std() + labels.mean()
    probabilities = np.zeros((test.shape[0], classes))
    probabilities[:, forest.classes_.astype(int)] = forest.predict_proba(test)
    return probabilities


def _standard(labels: np.ndarray) -> np.ndarray:
    """A tree takes a variance under 1e-16 for none, as that of molar concentrations can be."""
    return (labels - labels.mean()) / (labels.std() or 1)
