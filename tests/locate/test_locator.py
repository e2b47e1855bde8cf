import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.capture.layouts import Layout
from edge.capture.ring import Ring
from edge.geometry import bearing_of, unit_vector, wrap_deg
from edge.locate import Locator
from edge.records import Bearing
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from tests.rigs.bearings import (
    ONSET_S,
    SQUARE,
    TETRAHEDRON,
    VECTOR_SENSORS,
    bare,
    dry,
    error_deg,
    hear,
    locate,
    record,
    surveyed,
)

AZIMUTHS, ELEVATIONS = st.floats(-180, 180), st.floats(-80, 80)
SOURCE_M = (13.0, 5.0, 1.5)
SHOT = [(ONSET_S, dry("gunshot"), SOURCE_M)]
METHODS = ["first-arrival", "histogram"]


def ringed(samples):
    ring = Ring(*samples.shape)
    ring.write(samples)
    return ring


@pytest.mark.parametrize("keys", [*VECTOR_SENSORS, TETRAHEDRON, {"bearing_method": "histogram"}])
@settings(max_examples=10)
@given(AZIMUTHS, ELEVATIONS, st.sampled_from(["gunshot", "scream", "clap"]))
def test_free_field_bearings_are_within_a_degree(keys, azimuth_deg, elevation_deg, sound):
    site, source_m = bare(**keys), 3 * unit_vector(azimuth_deg, elevation_deg)
    assert error_deg(site, hear(site, dry(sound), source_m), source_m) < 1


@given(AZIMUTHS, ELEVATIONS, st.sampled_from(["gunshot", "scream"]))
def test_a_ceiling_that_gives_no_echo_moves_no_bearing(azimuth_deg, elevation_deg, sound):
    site = surveyed()
    source_m = site.sensor.position_m + 3 * unit_vector(azimuth_deg, elevation_deg)
    assert error_deg(site, hear(site, dry(sound), source_m), source_m) < 1


@pytest.mark.parametrize("keys", [*VECTOR_SENSORS, TETRAHEDRON, SQUARE])
@settings(max_examples=6)
@given(AZIMUTHS)
def test_turning_the_field_turns_the_bearing_equally(keys, turn_deg):
    site, turned = bare(**keys), surveyed(**keys, heading_deg=-turn_deg)
    before = locate(site, record(surveyed(**keys, heading_deg=0), *SHOT, hall=Hall()))
    after = locate(site, record(turned, *SHOT, hall=Hall()))
    assert abs(wrap_deg(after.azimuth_deg - before.azimuth_deg - turn_deg)) < 0.5


@pytest.mark.parametrize(
    ("mounting", "own_direction", "bearing_deg"),
    [
        ({"mounting": "wall", "heading_deg": 90}, (1, 1, 0), (135, 0)),
        ({"mounting": "ceiling"}, (0, 1, 1), (-90, -45)),
        ({"tilt_deg": -30, "heading_deg": 45}, (1, 0, 0), (45, -30)),
    ],
)
def test_the_mounting_takes_bearings_into_the_room(mounting, own_direction, bearing_deg):
    bearing = locate(bare(**mounting), record(bare(), (ONSET_S, dry("clap"), own_direction)))
    assert (bearing.azimuth_deg, bearing.elevation_deg) == pytest.approx(bearing_deg, abs=0.5)


@pytest.mark.parametrize("method", METHODS)
def test_a_probes_response_is_corrected(method):
    response = [(100.0, 6.0, 20.0), (300.0, 0.0, -110.0), (8000.0, -15.0, -150.0)]
    probe = bare(layout="avs", velocity_response=response, bearing_method=method)
    samples = record(probe, (ONSET_S, dry("scream"), (2, 1, -1)))
    assert error_deg(probe, locate(probe, samples), (2, 1, -1)) < 1
    assert error_deg(probe, locate(bare(layout="avs"), samples), (2, 1, -1)) > 90


@pytest.mark.parametrize("method", METHODS)
def test_an_offset_moves_no_bearing(method):
    site = surveyed(bearing_method=method)
    samples = record(site, *SHOT) + np.float32([0.2, -0.1, 0.05, 0.1])
    assert error_deg(site, locate(site, samples), SOURCE_M) < 1


@pytest.mark.parametrize("lead_s", [0.005, 0.02, 0.05, 0.14])
@pytest.mark.parametrize("peak", [0.5, 50])
def test_a_shot_near_the_start_of_a_recording_has_as_good_a_bearing(lead_s, peak):
    site = surveyed()
    samples = record(site, (ONSET_S, dry("gunshot", peak), SOURCE_M), hall=Hall())
    cut = locate(site, samples[round((ONSET_S - lead_s) * 48_000) :], onset_s=0)
    assert error_deg(site, cut, SOURCE_M) < error_deg(site, locate(site, samples), SOURCE_M) + 1


@pytest.mark.parametrize("late_s", [0.001, 0.02, 0.1])
def test_a_recording_that_starts_inside_a_shot_has_an_honest_radius(late_s):
    site = surveyed()
    samples = record(site, *SHOT, hall=Hall())[round((ONSET_S + late_s) * 48_000) :]
    bearing = locate(site, samples, onset_s=0)
    assert error_deg(site, bearing, SOURCE_M) < bearing.error_deg


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("elevation_deg", [0, -20, -60])
def test_a_horizontal_only_recording_gives_the_azimuth_alone(method, elevation_deg):
    site = surveyed(bearing_method=method)
    source_m = site.sensor.position_m + 2 * unit_vector(60, elevation_deg)
    samples = record(site, (ONSET_S, dry("gunshot"), source_m)) * np.float32([1, 1, 0, 1])
    bearing = locate(site, samples)
    assert bearing.azimuth_deg == pytest.approx(60, abs=1 / np.cos(np.radians(elevation_deg)))
    assert (bearing.elevation_deg, bearing.position_m) == (None, None)


def test_a_sensor_that_loses_z_keeps_its_azimuth():
    samples, locator = record(surveyed(), *SHOT), Locator(surveyed(), rate_hz=48_000, channels=4)
    samples[:, 2] = np.random.default_rng(0).uniform(-1, 1, len(samples))
    locator.exclude(frozenset({2}))
    bearing = locator.locate(ringed(samples), 9600, 18_000)
    assert (bearing.azimuth_deg, bearing.elevation_deg) == (pytest.approx(53.1, abs=1), None)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("keys", [{}, {"bearing_method": "histogram"}, SQUARE])
@pytest.mark.parametrize("length_s", [0, 0.002, 0.18])
def test_silence_has_no_bearing(keys, length_s):
    assert (
        locate(surveyed(**keys), np.zeros((48_000, 4), np.float32), length_s=length_s) == Bearing()
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("keys", [{}, {"bearing_method": "histogram"}])
def test_pressure_alone_has_no_bearing(keys):
    assert (
        locate(surveyed(**keys), record(surveyed(), *SHOT) * np.float32([1, 0, 0, 0])) == Bearing()
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("keys", [{"rate_hz": 16_000}, {"rate_hz": 96_000}, SQUARE, TETRAHEDRON])
@settings(max_examples=40)
@given(st.integers(0, 999), st.floats(-25, 3), st.floats(0, 1), st.floats(0, 1), st.floats(0, 1.5))
def test_any_samples_give_a_sound_bearing_or_none(keys, seed, decades, sparse, onset_s, length_s):
    site, rng = surveyed(**keys), np.random.default_rng(seed)
    samples = rng.standard_normal((round(2.6 * site.sensor.rate_hz), 4), np.float32) * 10**decades
    samples[rng.random(len(samples)) > sparse**8] = 0
    bearing = locate(site, samples.clip(-1, 1), onset_s, length_s)
    assert bearing == Bearing() or (
        abs(bearing.azimuth_deg) <= 180 and 0 <= bearing.error_deg <= 180
    )


@pytest.mark.parametrize(("layout", "channels"), [(None, 4), ("ambix", 1), ("ambix", 2)])
def test_no_layout_is_guessed(layout, channels):
    samples = record(surveyed(), *SHOT)[:, :channels].copy()
    assert locate(surveyed(layout=layout), samples) == Bearing()


def test_a_failed_channel_stops_bearings_until_it_recovers():
    site = surveyed(**SQUARE, channels=6, channel_map=[1, 2, 3, 4])
    ring, locator = ringed(record(site, *SHOT)), Locator(site, rate_hz=16_000, channels=6)
    locator.exclude(frozenset({1}))
    assert locator.locate(ring, 3200, 6000) == Bearing()
    assert locator.pressure_weights.tolist() == [0, 0, 1, 0, 0, 0]
    locator.exclude(frozenset({5}))  # not one of the array's
    assert locator.locate(ring, 3200, 6000).azimuth_deg == pytest.approx(53.1, abs=1)


@pytest.mark.parametrize("keys", VECTOR_SENSORS)
def test_the_beam_passes_the_source_and_loses_6_db_of_reverberation(keys):
    site = surveyed(**keys, mounting="ceiling")
    sensor, locator = SimulatedSensor(site.sensor), Locator(site, rate_hz=48_000, channels=4)
    beam, pressure = (
        locator.beam_weights(Bearing(40, -20)),
        Layout(site.sensor, 4).pressure_weights(),
    )
    direct, diffuse = sensor.render(dry("clap"), sensor.place(40, -20)), sensor.background(2, -40)
    assert direct @ beam == pytest.approx(direct @ pressure, abs=1e-4)
    assert np.std(diffuse @ beam) / np.std(diffuse @ pressure) == pytest.approx(0.5, abs=0.03)
    assert locator.beam_weights(Bearing()) is locator.pressure_weights


@pytest.mark.parametrize("method", METHODS)
def test_the_distributions_peak_at_the_source(method):
    site = surveyed(bearing_method=method)
    locator = Locator(site, rate_hz=48_000, channels=4)
    around, upward = locator.distributions(ringed(record(site, *SHOT)), 9600, 18_000)
    true_deg = bearing_of(np.subtract(SOURCE_M, site.sensor.position_m))
    assert (around.argmax() - 179, upward.argmax() - 90) == pytest.approx(true_deg, abs=1)
