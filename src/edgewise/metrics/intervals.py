"""Bootstrap intervals."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

DRAWS = 1000
FEWEST_FOR_A_VERDICT = 5  # resampling fewer values gives intervals that are far too narrow


def bootstrap(statistic: Callable[[np.ndarray], float], count: int, seed: int = 0) -> tuple[float, float]:
    """The 95% interval of a statistic of resampled row numbers. Draws on which it is NaN are left out."""
    generator = np.random.default_rng(seed)
    values = np.array([statistic(generator.integers(count, size=count)) for _ in range(DRAWS)])
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return float(low), float(high)


def mean_with_interval(values: Tensor) -> tuple[float, float, float]:
    numbers = values.double().numpy()
    return (float(numbers.mean()), *bootstrap(lambda rows: numbers[rows].mean(), len(numbers)))
