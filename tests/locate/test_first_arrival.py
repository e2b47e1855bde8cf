import math

import numpy as np
import pytest
import soxr
from msgspec.structs import replace

from edge.capture.layouts import VECTOR_LAYOUTS
from edge.geometry import bearing_of, orientation
from edge.simulate.hall import Hall
from edge.site import Site
from edge.site.room import Room
from tests.rigs.bearings import ONSET_S, SENSOR_M, dry, error_deg, hear, locate, record, surveyed
from tools.bearings.trials import PyroomSensor

SITE = surveyed(rate_hz=16_000)
A_FORMAT = surveyed(layout="a-format")
PLACES_M = np.random.default_rng(0).uniform((5, 3, 1.5), (15, 7, 1.5), (24, 3))
DOOR, COUNTER = (6.0, 4.0, 1.5), (13.0, 5.0, 1.5)


def in_hall(site, name, peak):
    bearings = [
        hear(site, dry(name, peak, seed), place_m, hall=Hall(), seed=seed)
        for seed, place_m in enumerate(PLACES_M)
    ]
    return bearings, np.array(
        [error_deg(site, *pair) for pair in zip(bearings, PLACES_M, strict=True)]
    )


@pytest.mark.parametrize(
    ("name", "peak", "median_deg"), [("gunshot", 2, 1), ("scream", 0.5, 4), ("speech", 0.1, 5)]
)
def test_a_reverberant_hall_gives_good_bearings_and_honest_radii(name, peak, median_deg):
    bearings, errors_deg = in_hall(SITE, name, peak)
    radii_deg = [bearing.error_deg for bearing in bearings]
    assert np.median(errors_deg) < median_deg
    assert np.mean(errors_deg <= radii_deg) > 0.7
    assert np.median(radii_deg) < 3 * median_deg


def test_a_shot_is_placed_within_15_cm():
    bearings, _ = in_hall(SITE, "gunshot", 2)
    misses_m = [math.dist(f.position_m, p[:2]) for f, p in zip(bearings, PLACES_M, strict=True)]
    assert np.median(misses_m) < 0.15


def test_knowing_the_ceiling_and_the_wall_helps_a_scream():
    _, unaided_deg = in_hall(surveyed(rate_hz=16_000, reflection_correction=False), "scream", 0.5)
    assert np.median(in_hall(SITE, "scream", 0.5)[1]) < 0.8 * np.median(unaided_deg)


def test_a_gentle_scream_is_not_drawn_along_the_wall():
    places_m = np.random.default_rng(0).uniform((14, 2.5, 1.5), (18, 6, 1.5), (24, 3))
    fade, drifts_deg = np.minimum(np.arange(8000) / 1600, 1), []
    for seed, place_m in enumerate(places_m):
        bearing = hear(SITE, fade * dry("scream", 0.5, seed), place_m, hall=Hall(), seed=seed)
        drifts_deg.append(bearing.azimuth_deg - bearing_of(place_m - SENSOR_M)[0])
    assert abs(np.mean(drifts_deg)) < 2.5


def test_an_independent_simulator_agrees():
    sensor = PyroomSensor(SITE.sensor)
    for place_m in PLACES_M[:3]:
        samples = sensor.record(0.5, [(ONSET_S, dry("gunshot"), place_m)])
        assert error_deg(SITE, locate(SITE, samples), place_m) < 1


@pytest.mark.parametrize(("hall", "limit_deg"), [(None, 1), (Hall(), 3)])
def test_a_shot_20_db_over_full_scale_keeps_its_bearing(hall, limit_deg):
    samples = record(surveyed(), (ONSET_S, dry("gunshot", 50), COUNTER), hall=hall)
    assert (np.abs(samples) == 1).sum() > 1000
    assert error_deg(SITE, locate(surveyed(), samples), COUNTER) < limit_deg


@pytest.mark.parametrize(("peak", "median_deg"), [(20, 2), (300, 25)])
def test_a_shot_whose_first_sample_clips_keeps_a_bearing_and_an_honest_radius(peak, median_deg):
    bearings, errors_deg = in_hall(SITE, "gunshot", peak)  # at 16 kHz its edge is one sample long
    assert np.median(errors_deg) < median_deg
    assert np.mean(errors_deg <= [bearing.error_deg for bearing in bearings]) > 0.7


def test_clipping_ahead_of_the_converters_filter_leaves_the_radius_honest():
    held = []
    for seed, place_m in enumerate(PLACES_M):
        cue = ONSET_S, dry("gunshot", 40, seed), place_m
        clipped = record(surveyed(), cue, hall=Hall(), seed=seed)
        bearing = locate(SITE, soxr.resample(clipped, 3, 1).clip(-1, 1))
        held.append(error_deg(SITE, bearing, place_m) <= bearing.error_deg)
    assert np.mean(held) > 0.7


def overloaded_capsules(**acoustics):
    for seed, place_m in enumerate(PLACES_M[:12]):
        cue = ONSET_S, dry("gunshot", 100, seed), place_m
        yield place_m, record(A_FORMAT, cue, hall=Hall(), seed=seed, **acoustics)


def test_overloaded_capsules_keep_a_shots_bearing():
    for place_m, samples in overloaded_capsules():
        assert error_deg(SITE, locate(A_FORMAT, samples), place_m) < 3


@pytest.mark.parametrize(("gain", "capsule_radius_m"), [(1, 0), (0.3, 0), (1, 0.015)])
def test_b_format_mixed_from_overloaded_capsules_has_an_honest_radius(gain, capsule_radius_m):
    to_ambix, held = gain * VECTOR_LAYOUTS["a-format"] @ VECTOR_LAYOUTS["ambix"].T, []
    for place_m, samples in overloaded_capsules(capsule_radius_m=capsule_radius_m):
        bearing = locate(surveyed(), (samples @ to_ambix).clip(-1, 1))
        held.append(error_deg(SITE, bearing, place_m) <= bearing.error_deg)
    assert np.mean(held) > 0.8


def test_overloaded_capsules_that_are_apart_give_the_bearing_by_their_delays():
    shots = overloaded_capsules(capsule_radius_m=0.015)
    errors_deg = [error_deg(SITE, locate(A_FORMAT, samples), place_m) for place_m, samples in shots]
    assert np.median(errors_deg) < 8


def test_capsules_that_are_apart_do_not_bend_a_bearing():
    for place_m in PLACES_M[:6]:
        bearing = hear(A_FORMAT, dry("clap"), place_m, capsule_radius_m=0.02)
        assert error_deg(SITE, bearing, place_m) < 1


def test_a_turned_room_gives_the_turned_bearing():
    samples = record(SITE, (ONSET_S, dry("scream"), COUNTER), hall=Hall())
    turn = orientation(30)
    corners_m = [tuple(turn[:2, :2] @ corner_m) for corner_m in SITE.room.outline_m[::-1]]
    sensor = replace(SITE.sensor, position_m=tuple(turn @ SENSOR_M), heading_deg=120)
    turned = locate(Site(sensor=sensor, room=Room(corners_m=corners_m, height_m=3.5)), samples)
    square = locate(SITE, samples)
    assert turned.azimuth_deg == pytest.approx(square.azimuth_deg + 30, abs=0.05)
    assert turned.elevation_deg == pytest.approx(square.elevation_deg, abs=0.05)


def test_a_second_shot_150_ms_later_has_its_own_bearing():
    errors_deg = []
    for seed, (first_m, second_m) in enumerate(PLACES_M.reshape(-1, 2, 3)):
        cues = (0.2, dry("gunshot", 2, seed), first_m), (0.35, dry("gunshot", 2, seed), second_m)
        samples = record(SITE, *cues, hall=Hall(), seed=seed)
        errors_deg.append(error_deg(SITE, locate(SITE, samples, onset_s=0.35), second_m))
    assert np.percentile(errors_deg, 90) < 8


@pytest.mark.parametrize("seed", range(4))
def test_a_clipping_shot_inside_a_scream_has_its_own_bearing(seed):
    cues = (0.1, dry("scream", 0.5, seed), DOOR), (0.45, dry("gunshot", 10, seed), COUNTER)
    samples = record(surveyed(), *cues, hall=Hall())
    assert error_deg(SITE, locate(surveyed(), samples, onset_s=0.45), COUNTER) < 6


def test_a_loud_fan_elsewhere_does_not_draw_a_scream():
    errors_deg = []
    for seed in range(20):
        fan = 0.02 * np.random.default_rng(seed).standard_normal(12_000)
        cues = (0, fan, DOOR), (ONSET_S, dry("scream", seed=seed), COUNTER)
        errors_deg.append(error_deg(SITE, locate(SITE, record(SITE, *cues, seed=seed)), COUNTER))
    assert np.median(errors_deg) < 2
    assert max(errors_deg) < 4


def test_a_sound_from_every_side_has_a_wide_radius():
    samples = record(SITE)
    samples[3200:] *= np.geomspace(1, 30, len(samples) - 3200, dtype=np.float32)[:, None]
    bearing = locate(SITE, samples)
    assert bearing.error_deg > 45
    assert bearing.position_m is None
