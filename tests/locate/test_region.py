import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from edge.locate.floor import floor_position
from edge.locate.region import place, sees
from edge.recognise.bundle import DEFAULT
from edge.recognise.model import load_model
from edge.records import Event
from edge.site import Site
from edge.site.room import Room, Zone
from edge.site.sensor import Sensor
from tools.hub.places import ELL, ELL_SENSOR_M, bearing_holds, by_shot, hear_shots, is_honest

HALL = Room(name="Hall", size_m=(20, 15, 3.5))
ZONES = [
    Zone(name="public side", corners_m=[(0, 0), (20, 8)]),
    Zone(name="by the door", corners_m=[(16, 2), (18, 4)]),
]


def placed(azimuth_deg, elevation_deg, error_deg=1.0, room=HALL, sensor_m=ELL_SENSOR_M):
    site = Site(sensor=Sensor(position_m=sensor_m), room=room, zones=ZONES)
    bearing = {"azimuth_deg": azimuth_deg, "elevation_deg": elevation_deg}
    at_m = elevation_deg and floor_position(azimuth_deg, elevation_deg, error_deg, site)
    keys = {"id": 1, "start_s": 0, "decided_s": 0, "label": "gunshot", "score": 1, "alarm": True}
    return place(Event(**keys, **bearing, bearing_error_deg=error_deg, position_m=at_m), site)


def test_a_placed_event_names_its_room_and_its_smallest_zone():
    event = placed(90, -35)
    assert (event.position_m, event.room, event.zone) == ((17, 3), "Hall", "by the door")
    assert 1 < event.position_error_m < 2  # a shot from the floor would be at y = 4.7


def test_a_bearing_with_no_range_gives_a_wedge_to_the_wall():
    region = shapely.Polygon(placed(90, None, 5).region_m)
    assert [region.covers(shapely.Point(x_m, 14)) for x_m in (15, 16, 18, 19)] == [0, 1, 1, 0]


def test_the_far_arm_is_hidden_but_for_a_sliver():
    spots_m = [(2, 2), (1, 10), (7, 9), (4, 16)]
    assert [sees(ELL_SENSOR_M, ELL, spot_m) for spot_m in spots_m] == [True, True, False, False]


@given(
    st.floats(-180, 180),
    st.none() | st.floats(-90, 90).filter(bool),
    st.floats(0, 180),
    st.sampled_from([ELL, HALL, Room()]),
    st.sampled_from([ELL_SENSOR_M, (8, 7, 2.9), (0, 0, 1.5)]),
)
def test_every_bearing_gives_a_position_with_a_radius_or_a_region(azimuth, dip, error, room, at_m):
    event = placed(azimuth, dip, error, room, at_m)
    assert (event.position_m is not None) == (event.position_error_m is not None)
    assert (event.position_m is not None) != (len(event.region_m) >= 3)


@pytest.mark.parametrize(
    ("place_m", "has_position"),
    [((1.5, 13, 1.2), False), ((5, 16, 1.5), False), ((6, 9.8, 1.2), False), ((12, 4, 1.5), True)],
)
def test_in_an_l_shaped_hall_only_a_shot_in_sight_is_a_point(place_m, has_position):
    events = hear_shots(ELL, ELL_SENSOR_M, [place_m], load_model(DEFAULT))
    [(event, _)] = by_shot(events, [place_m])
    assert (event.position_m is not None) == has_position
    assert is_honest(event, place_m)
    assert bearing_holds(event, ELL_SENSOR_M, place_m)
