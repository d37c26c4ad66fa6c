"""Gaussian mixtures with diagonal covariances, one for each HMM state."""

from dataclasses import dataclass

import numpy as np

from fragdec.errors import FragdecError


@dataclass(frozen=True, eq=False)
class GMMs:
    """One Gaussian mixture for each state. Indexing by states gives the mixtures of those states.

    Attributes:
        weights: The mixture weights, as (states, gaussians). A state that needs fewer Gaussians gives the rest none.
        means: The Gaussians' means, as (states, gaussians, features).
        variances: The diagonals of their covariances, in the same shape.
    """

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def __post_init__(self) -> None:
        if (
            self.means.ndim != 3
            or self.variances.shape != self.means.shape
            or self.weights.shape != self.means.shape[:2]
        ):
            raise FragdecError("the mixtures' weights, means and variances do not have matching shapes")
        if not all(np.isfinite(array).all() for array in (self.weights, self.means, self.variances)):
            raise FragdecError("the mixtures hold values that are not finite")
        if (self.variances <= 0).any() or (self.weights < 0).any() or (abs(self.weights.sum(axis=1) - 1) > 1e-5).any():
            raise FragdecError("the mixtures need positive variances, and weights that sum to 1")

    def __getitem__(self, states: slice | np.ndarray) -> "GMMs":
        return GMMs(self.weights[states], self.means[states], self.variances[states])

    @property
    def log_weights(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.weights)

    def polynomial(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each weighted Gaussian's log density as `constant + linear @ x + quadratic @ x**2`."""
        spread = np.log(2 * np.pi * self.variances) + self.means**2 / self.variances
        return self.log_weights - 0.5 * spread.sum(axis=2), self.means / self.variances, -0.5 / self.variances
