"""Seeded noise, a regression and a classifier: all the statistics that the demo's world needs."""

import numpy as np
import pandas as pd


class Noise:
    """Draws with a mean of 0 and a variance of 1."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def independent(self, size: int) -> pd.Series:
        return pd.Series(self._random.standard_normal(size))

    def persistent(self, size: int, autocorrelation: float) -> pd.Series:
        """An autoregression, as a filter cut off where its weights vanish."""
        weights = autocorrelation ** np.arange(100)
        shocks = self.independent(size + len(weights) - 1)
        return pd.Series(np.convolve(shocks, weights, "valid") / np.linalg.norm(weights))


def regression(features: pd.DataFrame, actual: pd.Series, training: pd.Series) -> pd.Series:
    """Each row's prediction by least squares on the training rows."""
    weights = np.linalg.lstsq(features[training], actual[training])[0]
    return pd.Series(features.to_numpy() @ weights, features.index)


def class_probabilities(feature: pd.Series, label: pd.Series, training: pd.Series) -> pd.DataFrame:
    """A column for each class, by linear discriminant analysis of the training rows."""
    by_class = feature[training].groupby(label)
    variance = np.var(feature[training] - by_class.transform("mean"))
    distances = np.subtract.outer(feature.to_numpy(), by_class.mean().to_numpy())
    odds = pd.DataFrame(np.exp(-(distances**2) / (2 * variance)), columns=by_class.size().index)
    odds *= by_class.size()
    return odds.div(odds.sum(axis=1), axis=0)
