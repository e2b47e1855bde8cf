import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.act.camera.mount import Mount
from edge.act.camera.records import Aim, Ranges
from edge.geometry import angle_between_deg
from tests.rigs.camera_hall import hall


def mount(ranges=None, **keys):
    return Mount(hall(**keys).cameras[0], ranges or Ranges())


@pytest.mark.parametrize(
    ("keys", "azimuth_deg", "elevation_deg", "pan", "tilt"),
    [
        ({}, 45, -30, 1 / 4, -1 / 3),
        ({}, -89.1, 0, 0.995, 0),  # either side of the seam
        ({}, -90.9, 0, -0.995, 0),
        ({"mounting": "inverted"}, 45, -30, -1 / 4, 1 / 3),
        ({"mounting": "wall"}, 45, 0, 1 / 2, -1 / 2),  # its nadir faces into the room
        ({"mounting": "wall"}, 90, 30, 0, -2 / 3),
        ({"pan_range_deg": (180, -180), "tilt_range_deg": (0, -90)}, 45, -30, -1 / 4, -1 / 3),
        ({"pan_range_deg": (0, 360)}, 135, 0, 3 / 4, 0),
        ({"pan_range_deg": (-90, 90), "tilt_range_deg": (-180, 0)}, -90, -45, 0, -1 / 2),
    ],
)
def test_degrees_become_generic_units(keys, azimuth_deg, elevation_deg, pan, tilt):
    position = mount(**keys).position(Aim(azimuth_deg, elevation_deg, 20))
    assert (position.pan, position.tilt) == pytest.approx((pan, tilt))


@given(
    st.floats(-180, 180), st.floats(-89, 89), st.floats(2, 55), st.sampled_from(["wall", "ceiling"])
)
def test_a_position_reads_back_as_the_aim_that_gave_it(azimuth, elevation, field, mounting):
    fixed, aim = mount(mounting=mounting), Aim(azimuth, elevation, field)
    read = fixed.aim(fixed.position(aim))
    assert angle_between_deg(read.direction, aim.direction) < 0.01
    assert read.field_of_view_deg == pytest.approx(field)


def test_past_its_travel_it_stops_at_the_nearer_end_and_zooms_out_to_make_up():
    limited = mount(pan_range_deg=(-60, 60))
    position = limited.position(Aim(90 + 70, 0, 20))
    assert position.pan == -1
    assert limited.aim(position).field_of_view_deg == pytest.approx(40)


def test_zoom_is_linear_in_magnification_and_left_alone_on_a_fixed_lens():
    aim = Aim(90, 0, 53.13)  # twice the magnification of 90°, on a lens of five times
    assert mount(field_of_view_deg=(90, 22.62)).position(aim).zoom == pytest.approx(0.25, abs=1e-3)
    assert mount(Ranges(zoom=None)).position(aim).zoom is None
    assert mount(field_of_view_deg=(90, 90)).position(aim).zoom is None
