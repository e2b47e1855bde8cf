import math

import pytest

from edge.install.coverage import WalkCoverage
from edge.records import Event
from edge.site import Site
from edge.site.room import Room
from edge.site.sensor import Sensor

SENSOR = Sensor(layout="ambix", position_m=(10.0, 1.0, 2.9))
HALL = Room(size_m=(20, 15, 3.5))


def walked(places, room=HALL):
    coverage = WalkCoverage(Site(sensor=SENSOR, room=room))
    for x, y in places:
        where = {"azimuth_deg": math.degrees(math.atan2(y - 1, x - 10)), "position_m": (x, y)}
        clap = Event(id=1, start_s=0, decided_s=0, label="other", score=1, alarm=False, **where)
        coverage.add(clap)
    return coverage


def test_the_places_reach_the_far_corners_and_both_sides():
    places = walked([]).places
    assert {(1, 14), (19, 14)} <= set(places)
    assert len(places) == 5
    assert [x for x, y in places if y < 8] == [19, 1]


def test_a_polygons_places_are_inside_it():
    ell = Room(corners_m=[(0, 0), (20, 0), (20, 6), (8, 6), (8, 15), (0, 15)], height_m=3.5)
    places = walked([], ell).places
    assert (1, 14) in places
    assert all(map(ell.holds, places))


def test_claps_near_the_sensor_prove_nothing_far_from_it():
    coverage = walked([(8, 4), (12, 4), (10, 5)] * 10)
    assert (coverage.heard, coverage.radius_m()) == (set(), 0)


def test_the_radius_stops_short_of_a_miss_and_of_what_recognition_was_measured_to():
    places = walked([]).places
    assert walked(places).radius_m() == 14
    coverage = walked(place for place in places if place not in ((9, 14), (11, 14)))
    assert coverage.radius_m() == pytest.approx(9.5, abs=1)
    assert "14), 13.0 m away: NOT HEARD" in str(coverage)
