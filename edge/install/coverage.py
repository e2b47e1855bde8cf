"""Which places a walk test must reach, and how much of the room it has proved."""

import math
from itertools import product

import shapely

from edge.geometry import wrap_deg
from edge.records import Event
from edge.site import Site

Place = tuple[float, float]

APART_DEG = 30.0  # so that a bearing alone tells one place from the next
CLEAR_OF_WALLS_M = 0.5
NEAREST_M = 2.0
RECOGNITION_MEASURED_M = 14.0  # the farthest shots and screams behind docs/results.md


class WalkCoverage:
    """`places` holds the farthest spot in each direction: nearer ones are easier to hear.

    It is empty unless the site file gives a layout, the sensor's position and the room.
    """

    def __init__(self, site: Site) -> None:
        self._sensor_m = (site.sensor.position_m or (0.0, 0.0))[:2]
        self.places: list[Place] = []
        self.heard: set[Place] = set()
        self.sounds = 0
        if site.sensor.layout and site.sensor.position_m:
            for place in sorted(_floor_grid(site), key=self._range_m, reverse=True):
                azimuth_deg = self._azimuth_deg(place)
                if self._range_m(place) >= NEAREST_M and not self._toward(azimuth_deg, APART_DEG):
                    self.places.append(place)
        self.places.sort(key=self._azimuth_deg)

    @property
    def missed(self) -> list[Place]:
        return [place for place in self.places if place not in self.heard]

    def add(self, event: Event) -> Place | None:
        """The place that the sound came from, if it is one of `places`."""
        self.sounds += 1
        if event.azimuth_deg is None:
            return None
        place = self._toward(event.azimuth_deg, APART_DEG / 2)
        # A far sound's range is rough, but not so rough as to be halved.
        if not place or self._range_m(event.position_m or place) < self._range_m(place) / 2:
            return None
        self.heard.add(place)
        return place

    def radius_m(self) -> float:
        """Within it every place was heard, and recognition has been measured."""
        first_miss_m = min(map(self._range_m, self.missed), default=math.inf)
        ranges_m = [at_m for at_m in map(self._range_m, self.heard) if at_m < first_miss_m]
        return min(max(ranges_m, default=0.0), RECOGNITION_MEASURED_M)

    def __str__(self) -> str:
        if not self.places:
            return f"{self.sounds} sounds heard, in unknown places; no coverage radius is claimed"
        lines = [f"heard from {len(self.heard)} of {len(self.places)} places"]
        for place in self.places:
            result = "heard" if place in self.heard else "NOT HEARD"
            lines.append(f"{named(place)}, {self._range_m(place):.1f} m away: {result}")
        lines.append(f"coverage radius {self.radius_m():.1f} m")
        if max(map(self._range_m, self.places)) > RECOGNITION_MEASURED_M:
            lines.append(f"recognition has not been measured beyond {RECOGNITION_MEASURED_M:g} m")
        return "\n".join(lines)

    def _toward(self, azimuth_deg: float, within_deg: float) -> Place | None:
        for place in self.places:
            if abs(wrap_deg(self._azimuth_deg(place) - azimuth_deg)) < within_deg:
                return place
        return None

    def _range_m(self, place: Place) -> float:
        return math.dist(place, self._sensor_m)

    def _azimuth_deg(self, place: Place) -> float:
        return math.degrees(math.atan2(place[1] - self._sensor_m[1], place[0] - self._sensor_m[0]))


def named(*places: Place) -> str:
    return " ".join(f"({x_m:g}, {y_m:g})" for x_m, y_m in places)


def _floor_grid(site: Site) -> list[Place]:
    """Whole metres, which an installer can pace out."""
    if (shape := site.room.shape) is None:
        return []
    floor = shape.buffer(-CLEAR_OF_WALLS_M)
    left_m, bottom_m, right_m, top_m = map(math.ceil, shape.bounds)
    grid = product(range(left_m, right_m), range(bottom_m, top_m))
    return [place for place in grid if shapely.intersects_xy(floor, *place)]
