"""Runs the bearing network, which `tools.bearings.network` defines."""

import numpy as np

from edge.geometry import Vector
from edge.locate.arrivals import CELLS
from edge.locate.features import BINS
from edge.locate.image_sources import GEOMETRY, Guess
from edge.locate.intensity import FEATURES, RESIDUALS, IntensityVectors, residuals
from edge.recognise.bundle import SHIPPED_BEARINGS
from edge.recognise.model import Network
from edge.records import Samples

# The input has a row for each cell: its features, its bin (one-hot), its residuals, and the
# geometry. The output is each cell's weight, then a step along three axes, then the error radius.
COLUMNS = (FEATURES, BINS, RESIDUALS, GEOMETRY)


class BearingNetwork:
    def __init__(self, weights: bytes | None = None) -> None:
        self.load(weights)
        self._input = np.zeros((CELLS, sum(COLUMNS)), np.float32)
        self._parts = np.split(self._input, np.cumsum(COLUMNS)[:-1], axis=1)

    def load(self, weights: bytes | None) -> None:
        self._network = Network(weights or SHIPPED_BEARINGS.read_bytes())

    def weigh(self, vectors: IntensityVectors) -> Samples:
        """Each cell's share of the vote."""
        return self._run(vectors, 0, 0)[:CELLS]

    def refine(self, vectors: IntensityVectors, guess: Guess) -> tuple[Vector, float]:
        """The step toward the source along the guess's axes, and the error radius after it."""
        *step, radius_deg = self._run(vectors, residuals(vectors, guess), guess.geometry)[CELLS:]
        return np.array(step, float), float(radius_deg)

    def _run(self, vectors: IntensityVectors, *of_guess: Samples | float) -> Samples:
        columns = vectors.features, one_hot_bins(vectors), *of_guess
        for part, values in zip(self._parts, columns, strict=True):
            part[:] = values
        return self._network.logits(self._input)


def one_hot_bins(vectors: IntensityVectors) -> Samples:
    return np.eye(BINS, dtype=np.float32)[vectors.bins - 1]
