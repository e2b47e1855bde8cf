"""The orientation and wiring that explain claps from known directions.

What a channel measures of a clap is the clap's direction, dotted with an axis of that channel's:
for a velocity channel the way it points, and for a microphone its place in the array. Each way
of wiring the channels is tried, and the rotation and gains that suit it are fitted.
"""

import math
from collections.abc import Iterator
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from edge.capture.layouts import CAPSULE_AXES, CAPSULES, VECTOR_LAYOUTS, Layout
from edge.errors import EarshotError
from edge.geometry import Vector, angle_between_deg
from edge.install.claps import Clap, array_radius_m

LEAST_SPREAD = 0.1  # the smallest singular value of the directions
WORST_MISFIT_DEG = 6.0
AS_GOOD_DEG = 1.0
MATCHED_DB = 0.3  # claps cannot measure a smaller mismatch
DEAD_RATIO = 0.02
LIKELY_ORDERS = 48
CAPSULE_STEPS = 100
# Several wirings fit equally, since swapping two axes and inverting one is a quarter turn. They
# give the same bearings, so take the likeliest, weighing one fault against degrees of tilt.
FAULT_DEG, UPSIDE_DOWN_DEG = 40.0, 60.0


class SensorFit(NamedTuple):
    order: tuple[int, ...]  # where each of the layout's channels is found at present
    gains: Vector  # that correct them, relative to the pressure, first microphone or median capsule
    to_room: Vector
    misfit_deg: float
    axes: Vector  # in the room, of each channel as at present; equivalent fits share them


def check_directions(directions: Vector) -> None:
    if len(directions) < 3:
        raise EarshotError("calibration needs claps from three or more spots")
    if np.linalg.svd(directions, compute_uv=False)[-1] < LEAST_SPREAD:
        raise EarshotError(
            "these spots lie too nearly in one plane with the sensor to tell it from its mirror "
            "image: spread them to its left and right, and add one off their line, close below it"
        )


def fit_sensor(layout: Layout, directions: Vector, claps: list[list[Clap]]) -> SensorFit:
    """`directions` are unit vectors in the room, and `claps` holds those heard from each."""
    loudest = np.abs([clap.strengths for spot in claps for clap in spot]).max(axis=0)
    if loudest.min() < DEAD_RATIO * loudest.max():
        raise EarshotError(
            f"channel {layout.used[loudest.argmin()]} is dead, or its gain is far too low"
        )
    wirings = {"array": _array_fits, "a-format": _capsule_fits}.get(str(layout.name), _vector_fits)
    fits = list(wirings(layout, directions, claps))
    least_deg = min(fit.misfit_deg for fit in fits)
    if least_deg > WORST_MISFIT_DEG:
        raise EarshotError(
            f"the claps miss the spots by {least_deg:.0f}° however the sensor is turned or wired: "
            "check the spots and their order, `position_m` and `layout`, and keep clear of walls"
        )
    good = [fit for fit in fits if fit.misfit_deg < 1.5 * least_deg + AS_GOOD_DEG]
    best = min(good, key=lambda fit: _unlikeliness(fit, layout))
    if _wiring_faults(best) and any(np.abs(fit.axes - best.axes).max() > 0.5 for fit in good):
        raise EarshotError("more than one wiring fits these claps: add a spot far from the others")
    mismatches_db = np.abs(20 * np.log10(np.abs(best.gains)))
    matched = np.where(mismatches_db < MATCHED_DB, np.sign(best.gains), best.gains)
    return best._replace(gains=matched)


def _vector_fits(
    layout: Layout, directions: Vector, claps: list[list[Clap]]
) -> Iterator[SensorFit]:
    matrix = VECTOR_LAYOUTS[str(layout.name)]
    for order in permutations(range(4)):
        ratios = [_strengths(spot, order[0])[list(order[1:])] for spot in claps]
        for signs in product((1.0, -1.0), repeat=3):
            measured = np.array(ratios) * signs / matrix[0, 0]
            to_room, gains, misfit_deg = _fit_rotation(
                measured, directions, matrix[1:, 1:], scale=True
            )
            axes = np.zeros((4, 3))
            axes[list(order[1:])] = np.array(signs)[:, None] * matrix[1:, 1:] @ to_room.T
            yield SensorFit(order, _mostly_positive([1, *gains * signs]), to_room, misfit_deg, axes)


def _capsule_fits(
    layout: Layout, directions: Vector, claps: list[list[Clap]]
) -> Iterator[SensorFit]:
    """No capsule hears the pressure alone, so the rotation and the gains are fitted by turns."""
    loudest = [int(np.abs(spot[0].strengths).argmax()) for spot in claps]
    heard = np.array([_strengths(*each) for each in zip(claps, loudest, strict=True)])
    signs = np.sign(np.linalg.svd(heard)[2][0])  # cardioids all hear a clap the same way up
    for order in permutations(range(4)):
        capsules, gains = (heard * signs)[:, order], np.ones(4)
        for _ in range(CAPSULE_STEPS):
            signals = capsules * gains @ VECTOR_LAYOUTS["a-format"]
            measured = signals[:, 1:] / signals[:, :1]
            to_room = _nearest_rotation(directions.T @ measured)
            expected = signals[:, :1] * (CAPSULES[0] + directions @ to_room @ CAPSULES[1:])
            gains = (capsules * expected).sum(axis=0) / (capsules**2).sum(axis=0)
            gains /= np.median(gains)
        misfit_deg = _misfit_deg(measured - directions @ to_room)
        axes = (CAPSULE_AXES @ to_room.T)[np.argsort(order)]
        yield SensorFit(
            order, _mostly_positive(gains * signs[list(order)]), to_room, misfit_deg, axes
        )


def _strengths(claps: list[Clap], over: int) -> Vector:
    return np.median([_relative_to(clap.strengths, over) for clap in claps], axis=0)


def _array_fits(layout: Layout, directions: Vector, claps: list[list[Clap]]) -> Iterator[SensorFit]:
    places = (layout.microphones_m - layout.microphones_m.mean(axis=0)) / array_radius_m(layout)
    leads = np.array([np.median([clap.leads for clap in spot], axis=0) for spot in claps])
    strengths = _strengths([clap for spot in claps for clap in spot], 0)
    # Eight microphones have 40,320 orders, so fit only those that keep the array's shape.
    found = np.linalg.lstsq(directions, leads)[0].T
    orders = np.array(list(permutations(range(len(places)))))
    distortions = ((found[orders] @ found[orders].mT - places @ places.T) ** 2).sum(axis=(1, 2))
    for order in orders[np.argsort(distortions)[:LIKELY_ORDERS]]:
        to_room, _, misfit_deg = _fit_rotation(leads[:, order], directions, places, scale=False)
        gains = _mostly_positive(_relative_to(1 / (strengths[order] + 1e-9), 0))
        axes = (places @ to_room.T)[np.argsort(order)]
        yield SensorFit(tuple(order.tolist()), gains, to_room, misfit_deg, axes)


def _fit_rotation(
    measured: Vector, directions: Vector, axes: Vector, *, scale: bool
) -> tuple[Vector, Vector, float]:
    """Solve `measured * gains = directions @ to_room @ axes.T` by Gauss-Newton steps."""
    found = np.linalg.lstsq(directions, measured)[0]
    gains = 1 / (np.linalg.norm(found, axis=0) + 1e-9) if scale else np.ones(len(axes))
    to_room = _nearest_rotation(found * gains @ axes)
    spins = np.cross(np.eye(3)[:, None], np.eye(3))
    for _ in range(8):
        slopes = [directions @ to_room @ spin @ axes.T for spin in spins]
        slopes += [-measured * gains * one for one in np.eye(len(axes)) if scale]
        errors = measured * gains - directions @ to_room @ axes.T
        step = np.linalg.lstsq(np.reshape(slopes, (len(slopes), -1)).T, errors.ravel())[0]
        step = step.clip(-0.5, 0.5)
        to_room = _nearest_rotation(to_room @ (np.eye(3) + np.tensordot(step[:3], spins, 1)))
        gains = gains * np.exp(step[3:] if scale else 0)
    return to_room, gains, _misfit_deg(measured * gains - directions @ to_room @ axes.T)


def _misfit_deg(errors: Vector) -> float:
    return math.degrees(np.linalg.norm(errors) / math.sqrt(len(errors)))


def _nearest_rotation(matrix: Vector) -> Vector:
    left, _, right = np.linalg.svd(matrix)
    return left * [1, 1, np.linalg.det(left @ right)] @ right


def _relative_to(values: Vector, index: int) -> Vector:
    return values / (values[index] or 1e-9)


def _mostly_positive(gains: list[float] | Vector) -> Vector:
    """Inverting every channel changes nothing."""
    return np.array(gains) * (-1 if np.sign(gains).sum() < 0 else 1)


def _wiring_faults(fit: SensorFit) -> int:
    moved = sum(place != found for place, found in enumerate(fit.order))
    return math.ceil(moved / 2) + int((fit.gains < 0).sum())


def _unlikeliness(fit: SensorFit, layout: Layout) -> float:
    forward_deg, _, up_deg = map(angle_between_deg, fit.to_room.T, layout.to_room.T)
    tilt_deg = min(up_deg, 180 - up_deg + UPSIDE_DOWN_DEG)
    return FAULT_DEG * _wiring_faults(fit) + tilt_deg + forward_deg / 10
