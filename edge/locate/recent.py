"""Echoes blur the bearings of a burst's later shots, so they take an earlier one's place."""

import math

import numpy as np
from msgspec.structs import replace

from edge.geometry import angle_between_deg, bearing_of, unit_vector
from edge.records import NOTABLE, Event
from edge.site.section import Point

STAYS_S = 5.0  # after its last sound, a source is taken to be where it was for this long


class RecentSources:
    def __init__(self, source_height_m: float) -> None:
        self._height_m = source_height_m
        # By id, latest last: the event that placed each source, and when that last sounded.
        self._sources: dict[int, tuple[Event, float]] = {}

    def placed(self, event: Event, sensor_m: Point | None) -> Event:
        """With the `likely_position_m` and zone of a like sound that places it better, if any.

        `sensor_m` is where its bearing was taken. What was measured is left as it is.
        """
        _, sounded_s = self._sources.pop(event.id, (event, event.start_s))
        if event.label not in NOTABLE or not sensor_m:
            return event
        self._sources = {
            key: (earlier, at_s)
            for key, (earlier, at_s) in self._sources.items()
            if event.start_s - at_s <= STAYS_S
        }
        for earlier, at_s in reversed(self._sources.values()):
            in_time = earlier.start_s - event.start_s <= STAYS_S  # a hub revises old events
            if in_time and self._places_better(earlier, event, sensor_m):
                del self._sources[earlier.id]
                self._sources[earlier.id] = earlier, max(at_s, event.start_s)
                return replace(event, likely_position_m=earlier.position_m, zone=earlier.zone)
        if event.position_m:
            self._sources[event.id] = event, sounded_s
        return event

    def _places_better(self, earlier: Event, event: Event, sensor_m: Point) -> bool:
        """Whether a like sound's position is twice as sure, and within this one's errors."""
        keys = "label", "floor", "room", "test"
        alike = all(getattr(event, key) == getattr(earlier, key) for key in keys)
        if not (alike and earlier.position_m) or event.azimuth_deg is None:
            return False
        if event.position_m:
            error_m = event.position_error_m or 0.0
            apart_m = math.dist(event.position_m, earlier.position_m)
            if error_m <= max(apart_m, 2 * (earlier.position_error_m or 0.0)):
                return False
        height_m = self._height_m if earlier.height_m is None else earlier.height_m
        ray_m = np.subtract([*earlier.position_m, height_m], sensor_m)
        elevation_deg = bearing_of(ray_m)[1] if event.elevation_deg is None else event.elevation_deg
        error_deg = event.arrival_error_deg or event.bearing_error_deg or 0.0
        return angle_between_deg(ray_m, unit_vector(event.azimuth_deg, elevation_deg)) <= error_deg
