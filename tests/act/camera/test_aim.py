import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge.act.camera.aim import aim_at
from edge.geometry import angle_between_deg, unit_vector
from edge.site.room import Box, Room
from edge.site.sensor import Sensor
from tests.rigs.camera_hall import CAMERA_M, hall, seen_from, sound

places = st.tuples(st.floats(0.5, 19.5), st.floats(5, 14.5))


def aim(event, site=None):
    site = site or hall()
    return aim_at(event, site.cameras[0], site)


def in_picture(view, place_m, camera_m=CAMERA_M):
    off_deg = angle_between_deg(view.direction, unit_vector(*seen_from(camera_m, place_m)))
    return off_deg <= view.field_of_view_deg / 2


@given(places, st.sampled_from([CAMERA_M, (19.0, 0.2, 2.5)]))
def test_each_camera_aims_from_its_own_position_with_four_metres_in_view(place_m, camera_m):
    view = aim(sound("gunshot", place_m), hall(position_m=camera_m))
    assert (view.azimuth_deg, view.elevation_deg) == pytest.approx(seen_from(camera_m, place_m))
    range_m = math.dist((*place_m, 1.5), camera_m)
    assert 2 * range_m * math.tan(math.radians(view.field_of_view_deg / 2)) >= 4


def test_zoom_closes_in_with_distance_and_opens_with_doubt():
    near, far, doubtful = (
        aim(sound("gunshot", place_m, bearing_error_deg=error_deg)).field_of_view_deg
        for place_m, error_deg in (((10, 3), 1), ((15, 3), 1), ((15, 3), 8))
    )
    assert far < near < 55
    assert doubtful > 1.5 * far


@given(st.floats(-3, 3))
def test_a_source_within_the_bearings_error_is_in_the_picture(slip_deg):
    event = sound("scream", (10, 6), bearing_error_deg=3.0)
    true_range_m = 1.4 / math.tan(math.radians(slip_deg - event.elevation_deg))
    assert in_picture(aim(event), (10, 1 + true_range_m))


@given(st.tuples(st.floats(0.5, 19.5), st.floats(11, 14.5)), st.booleans())
def test_without_a_position_it_zooms_out_to_cover_the_bearing(place_m, knows_elevation):
    event = sound("gunshot", place_m, position_m=None)
    view = aim(event if knows_elevation else replace(event, elevation_deg=None))
    assert view.field_of_view_deg > 20
    assert in_picture(view, place_m)


def test_a_camera_at_the_sensor_aims_along_the_bearing_itself():
    event = sound("gunshot", (16, 13), position_m=None)
    view = aim(event, hall(position_m=None))
    assert view.azimuth_deg == pytest.approx(event.azimuth_deg)
    assert view.elevation_deg == pytest.approx(event.elevation_deg, abs=1)


def test_with_nothing_measured_it_takes_the_bearing_at_its_widest():
    site = replace(hall(position_m=None), sensor=Sensor(), room=Room())
    view = aim(sound("gunshot", (10, 6), position_m=None, elevation_deg=None), site)
    assert (view.azimuth_deg, view.elevation_deg, view.field_of_view_deg) == (90, 0, 55)


@given(st.floats(-180, 180), st.none() | st.floats(-90, 90), st.booleans())
def test_every_bearing_gives_an_aim(azimuth_deg, elevation_deg, knows_room):
    bearing = {"azimuth_deg": azimuth_deg, "elevation_deg": elevation_deg, "position_m": None}
    site = hall() if knows_room else replace(hall(), room=Room())
    view = aim(sound("gunshot", (1, 1), **bearing), site)
    assert math.isfinite(view.azimuth_deg + view.elevation_deg)
    assert 1.5 <= view.field_of_view_deg <= 55


def test_no_bearing_gives_no_aim():
    assert aim(sound("gunshot", (1, 1), azimuth_deg=None, position_m=None)) is None


def hub():
    return replace(hall(), sensor=Sensor(), boxes=[Box(name="north", position_m=(10, 14, 2.9))])


def test_a_hub_aims_at_the_height_where_bearings_crossed():
    event = sound("gunshot", (6, 4), height_m=0.3, position_error_m=0.2, heard_by=["north"])
    view = aim(event, hub())
    assert (view.azimuth_deg, view.elevation_deg) == pytest.approx(seen_from(CAMERA_M, (6, 4, 0.3)))


@pytest.mark.parametrize("site", [hall(), hub()])
def test_a_sound_whose_bearing_is_an_echos_is_sought_in_its_region(site):
    region_m = [(2, 8), (6, 8), (6, 14), (2, 14)]
    keys = {"position_m": None, "region_m": region_m, "heard_by": ["north"]}
    view = aim(sound("gunshot", (18, 2), bearing_error_deg=90.0, **keys), site)
    assert all(in_picture(view, corner_m) for corner_m in region_m)


def test_a_sound_on_another_floor_gives_no_aim():
    assert aim(sound("gunshot", (6, 4), floor="First")) is None
