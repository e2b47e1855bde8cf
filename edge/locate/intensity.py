"""The intensity vector of each first arrival, and the direction that most of them agree on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.geometry import Vector
from edge.locate.array import ARRAY_FEATURES, Array
from edge.locate.arrivals import CELLS, Arrivals
from edge.locate.features import CELL_FEATURES, Spectra
from edge.locate.image_sources import Guess
from edge.records import Samples

FEATURES = 4 + CELL_FEATURES + ARRAY_FEATURES
RESIDUALS = 12
SEEDS, SHIFTS = 12, 2
AGREEMENT = 10.0  # votes within about 1 / sqrt(this) radians support one another


class IntensityVectors(NamedTuple):
    """A row for each cell, in the room's frame."""

    field: NDArray[np.complex128]  # pressure, then velocity toward the source; of unit power
    exponents: Spectra
    votes: Vector  # unit vectors, or the parts of them that lie in a flat array's plane
    features: Samples  # logarithms; 0 where one does not apply
    bins: NDArray[np.intp]


def intensity_vectors(arrivals: Arrivals, array: Array | None) -> IntensityVectors:
    field, array_features = arrivals.spectra.astype(complex), np.ones((CELLS, ARRAY_FEATURES))
    if array:
        field, array_features = array.field(arrivals)
    intensities = field[:, :1].conj() * field[:, 1:]
    powers = np.vecdot(field, field).real + 1e-30
    energies, kinetic = powers / 2, np.vecdot(field[:, 1:], field[:, 1:]).real
    active = np.sqrt(np.vecdot(intensities.real, intensities.real))
    reactive = np.vecdot(intensities.imag, intensities.imag)
    # The part of a unit vector that lies in a plane may have any length up to one.
    lengths = np.maximum(active, 1.0 if array and array.normal is not None else energies / 1000)
    features = [
        1e-5 + arrivals.scores / (arrivals.scores.max() + 1e-30),
        1.0002 - active / energies,  # these three tell how unlike a plane wave it is
        0.1 + kinetic / energies,
        0.0002 + reactive / energies**2,
        arrivals.features,
        array_features,
    ]
    return IntensityVectors(
        field / np.sqrt(powers)[:, None],
        arrivals.exponents,
        intensities.real / lengths[:, None],
        np.log(np.column_stack(features), dtype=np.float32),
        arrivals.bins,
    )


def mode(votes: Vector, weights: Samples) -> Vector:
    """The centre of the heaviest cluster, by mean shift from the heaviest votes."""
    centres, squares = votes[weights.argpartition(-SEEDS)[-SEEDS:]], np.vecdot(votes, votes)
    for _ in range(1 + SHIFTS):
        distances = squares - 2 * centres @ votes.T + np.vecdot(centres, centres)[:, None]
        pulls = weights / (1 + AGREEMENT / 4 * distances) ** 2
        best = pulls[pulls.sum(axis=1).argmax()]
        centres = best[None] @ votes / best.sum()
    return centres[0]


def residuals(vectors: IntensityVectors, guess: Guess) -> Samples:
    """What is left of each cell's velocity once a plane wave from the guess is taken out.

    Along each of the guess's axes: the part in phase with the wave, the part in quadrature, and
    the logarithm of its power. Last, the size and phase that the ceiling's echo would have.
    """
    pressure, left = vectors.field[:, 0], vectors.field[:, 1:] @ guess.axes.T
    wave = pressure + guess.length * left[:, 0]
    left[:, 0] -= guess.length * pressure
    left *= wave.conj()[:, None]
    echo = np.exp(-guess.ceiling_lag_s * vectors.exponents.conj()) * bool(guess.ceiling_lag_s)
    powers = np.log(0.01 + 100 * np.abs(left) ** 2)
    columns = left.real, left.imag, powers, np.abs(echo), echo.real, echo.imag
    return np.column_stack(columns).astype(np.float32)
