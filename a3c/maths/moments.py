"""Running statistics, as float64 arrays [3, D] of count, mean and variance.

Means and variances are kept rather than sums: they lose no precision on large values, and a
reader that meets a half-written array still finds usable numbers in it.
"""

import numpy as np


def moments_of(samples: np.ndarray) -> np.ndarray:  # [N, D] -> [3, D]
    moments = np.zeros((3, samples.shape[1]))
    if len(samples):
        samples = samples.astype(np.float64)
        moments[:] = np.full(samples.shape[1], len(samples)), samples.mean(0), samples.var(0)
    return moments


def pooled(groups: np.ndarray) -> np.ndarray:  # [G, 3, D] -> [3, D]
    """The moments of several groups' samples taken together (the law of total variance)."""
    counts, means, variances = groups.transpose(1, 0, 2)
    count = counts.sum(0)
    shares = counts / np.maximum(count, 1)
    mean = (shares * means).sum(0)
    return np.array([count, mean, (shares * (variances + (means - mean) ** 2)).sum(0)])


def to_sums(moments: np.ndarray, centre: np.ndarray) -> np.ndarray:  # [3, D] and [D] -> [3, D]
    """The sums of 1, x - centre and its square. Those of several groups simply add up."""
    count, mean, variance = moments
    return count * np.array([np.ones_like(mean), mean - centre, variance + (mean - centre) ** 2])


def from_sums(sums: np.ndarray, centre: np.ndarray) -> np.ndarray:  # the inverse of `to_sums`
    offset, square = sums[1:] / np.maximum(sums[0], 1)
    return np.array([sums[0], centre + offset, np.maximum(square - offset**2, 0)])
