import numpy as np
import pytest

from edge.geometry import bearing_of, unit_vector, wrap_deg
from edge.records import Bearing
from edge.simulate.hall import Hall
from tests.rigs.bearings import SENSOR_M, SQUARE, bare, dry, error_deg, hear, ring_m, surveyed


@pytest.mark.parametrize("count", range(3, 9))
@pytest.mark.parametrize(("radius_m", "rate_hz"), [(0.02, 16_000), (0.05, 48_000), (0.2, 16_000)])
def test_rings_of_any_size_give_the_bearing(count, radius_m, rate_hz):
    site = bare(
        layout="array", microphones_m=ring_m(count, radius_m), rate_hz=rate_hz, mounting="ceiling"
    )
    bearing = hear(site, dry("clap"), 5 * unit_vector(47 * count, -35))
    assert abs(wrap_deg(bearing.azimuth_deg - 47 * count)) < 1
    assert bearing.elevation_deg == pytest.approx(-35, abs=3)


@pytest.mark.parametrize(
    ("keys", "elevation_deg"),
    [
        ({"mounting": "ceiling"}, -40),
        ({"mounting": "wall"}, -40),
        ({"mounting": "table"}, 40),
        ({"position_m": (0.0, 0.0, 2.9)}, -40),
        ({"position_m": (0.0, 0.0, 0.8)}, 40),
        ({}, None),
    ],
)
def test_a_flat_array_takes_its_side_from_the_mounting(keys, elevation_deg):
    site = bare(**SQUARE, **keys)
    bearing = hear(site, dry("clap"), (site.sensor.position_m or 0) + 3 * unit_vector(100, 40))
    assert bearing.azimuth_deg == pytest.approx(100, abs=1)
    assert bearing.elevation_deg == pytest.approx(elevation_deg, abs=2)


def test_a_board_flat_on_a_wall_faces_the_room():
    site = surveyed(**SQUARE, mounting="wall", tilt_deg=-90)
    assert error_deg(site, hear(site, dry("clap"), (13, 5, 1.5)), (13, 5, 1.5)) < 2


def test_an_upright_array_with_no_known_side_gives_no_bearing():
    assert hear(bare(**SQUARE, roll_deg=90), dry("clap"), (2, 3, -1)) == Bearing()


@pytest.mark.parametrize(("name", "peak", "median_deg"), [("gunshot", 5, 5), ("speech", 0.1, 10)])
def test_a_46_mm_square_finds_the_azimuth_in_a_hall(name, peak, median_deg):
    places_m = np.random.default_rng(0).uniform((2, 3, 1.5), (18, 11, 1.5), (12, 3))
    errors_deg = [
        hear(surveyed(**SQUARE), dry(name, peak, seed), place_m, hall=Hall(), seed=seed).azimuth_deg
        - bearing_of(place_m - SENSOR_M)[0]
        for seed, place_m in enumerate(places_m)
    ]
    assert np.median(np.abs(errors_deg)) < median_deg
