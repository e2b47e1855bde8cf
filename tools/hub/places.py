"""How well shots are placed, through the real pipeline and merge, in simulated halls."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyroomacoustics as pra
import shapely
from numpy.typing import ArrayLike

from edge.geometry import SOUND_SPEED_M_S, Vector, wrap_deg
from edge.hub.recordings import merge_recordings
from edge.locate.region import sees
from edge.pipeline import Pipeline
from edge.recognise.loudness import at_level
from edge.records import ANALYSIS_RATE_HZ, Event, Recogniser
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from edge.simulate.sounds import gunshot
from edge.site import Site
from edge.site.room import Box, Room
from edge.site.section import Point
from edge.site.sensor import Sensor
from tools.training.augment import excerpt
from tools.training.corpus import Clip

FULL_SCALE_DB_SPL, BACKGROUND_DB_SPL, SHOT_DB_SPL = 120.0, 54.0, (122.0, 138.0)
FIRST_S, APART_S = 1.5, 3.5
HEIGHTS_M = (0.3, 1.9)
RECTANGLE = Room(size_m=(20.0, 15.0, 3.5))
PAIR_M = (10.0, 1.0, 2.9), (10.0, 14.0, 2.9)
ELL = Room(corners_m=[(0, 0), (20, 0), (20, 7), (8, 7), (8, 18), (0, 18)], height_m=3.5)
ELL_SENSOR_M = (17.0, 1.0, 2.9)
ELL_PAIR_M = ELL_SENSOR_M, (1.0, 15.0, 2.9)

Shot = tuple[Event, Vector]  # and its true place


@dataclass(frozen=True)
class PolygonHall(Hall):
    """The echoes that pyroomacoustics finds unobstructed, and this project's diffuse tail."""

    corners_m: tuple[tuple[float, float], ...] = ()

    def images(self, source_m: ArrayLike, listener_m: ArrayLike) -> tuple[Vector, Vector]:
        walls = pra.Material(1 - (1 - self.absorption) * (1 - self.scattering))
        room = pra.Room.from_corners(np.transpose(self.corners_m), materials=walls, max_order=4)
        room.extrude(self.size_m[2], materials=walls)
        room.add_source(source_m)
        room.add_microphone(listener_m)
        room.image_source_model()
        source, heard = room.sources[0], room.visibility[0][0].astype(bool)
        offsets_m = source.images.T[heard] - np.asarray(listener_m)
        return offsets_m, source.damping[0, heard] / np.linalg.norm(offsets_m, axis=1)


def hall_of(room: Room) -> Hall:
    if room.size_m:
        return Hall(room.size_m)
    return PolygonHall((20.0, 10.0, 3.5), corners_m=tuple(room.outline_m or ()))  # of ELL's volume


def places_in(room: Room, count: int, seed: int = 0) -> list[Vector]:
    """Anywhere over a metre from the walls."""
    rng, inside = np.random.default_rng(seed), shapely.buffer(room.shape, -1.0)
    low, high = [*inside.bounds[:2], HEIGHTS_M[0]], [*inside.bounds[2:], HEIGHTS_M[1]]
    tried_m = rng.uniform(low, high, (10 * count, 3))
    return list(tried_m[shapely.contains_xy(inside, tried_m[:, :2])][:count])


def hear_shots(
    room: Room,
    sensor_m: Point,
    places_m: list[Vector],
    model: Recogniser,
    clips: Sequence[Clip] = (),
    crooked_deg: float = 0.0,
) -> list[Event]:
    """One box's events. The shots are synthetic unless `clips` has some.

    For each, the sensor's mounting is out by `crooked_deg` RMS about each axis.
    """
    keys: dict = {"layout": "ambix", "position_m": sensor_m, "full_scale_db_spl": FULL_SCALE_DB_SPL}
    site, hall, seed = Site(sensor=Sensor(**keys), room=room), hall_of(room), round(sum(sensor_m))
    pipeline = Pipeline(site, model, rate_hz=site.sensor.rate_hz, channels=4)
    events, mounting = [], np.random.default_rng(seed)
    for number, place_m in enumerate(places_m):
        heading, tilt, roll = mounting.normal(0, crooked_deg, 3).tolist()
        true = Sensor(**keys, heading_deg=heading, tilt_deg=tilt, roll_deg=roll)
        rng = np.random.default_rng(number)
        clip = clips[int(rng.integers(len(clips)))] if clips else None
        dry = excerpt(clip.samples, ANALYSIS_RATE_HZ, rng) if clip else gunshot(rng)
        dry = at_level(dry, rng.uniform(*SHOT_DB_SPL) - FULL_SCALE_DB_SPL)
        path_m = np.linalg.norm(hall.images(place_m, sensor_m)[0], axis=1).min()
        shot = FIRST_S + path_m / SOUND_SPEED_M_S, dry, place_m
        samples = SimulatedSensor(true, hall, seed=seed + number).record(
            APART_S, [shot], background_dbfs=BACKGROUND_DB_SPL - FULL_SCALE_DB_SPL
        )
        events += pipeline.process(samples)
    return [event for event in events + pipeline.finish() if event.end_s is not None]


def by_shot(events: list[Event], places_m: list[Vector]) -> list[Shot]:
    """The first event of each shot that was heard, and the shot's true place."""
    shots = []
    for number, place_m in enumerate(places_m):
        fired_s = FIRST_S + number * APART_S
        shots += [(e, place_m) for e in events if -0.05 < e.start_s - fired_s < 0.3][:1]
    return shots


def is_honest(event: Event, place_m: Vector) -> bool:
    """Whether its radius, or else its region, holds the truth."""
    if event.position_m:
        return math.dist(event.position_m, place_m[:2]) <= (event.position_error_m or 0.0)
    return bool(shapely.intersects_xy(shapely.Polygon(event.region_m or None), *place_m[:2]))


def bearing_holds(event: Event, sensor_m: Point, place_m: Vector) -> bool:
    azimuth_deg = math.degrees(math.atan2(place_m[1] - sensor_m[1], place_m[0] - sensor_m[0]))
    return abs(wrap_deg((event.azimuth_deg or 0) - azimuth_deg)) <= (event.bearing_error_deg or 0)


def summary(shots: list[Shot]) -> str:
    misses_m = [math.dist(e.position_m, at[:2]) if e.position_m else math.inf for e, at in shots]
    median_m, tail_m = np.percentile(misses_m, [50, 90], method="higher")
    return (
        f"{len(shots)} heard, {np.isfinite(misses_m).sum()} with a position;"
        f" error {median_m:.2f} m, 90% {tail_m:.2f} m;"
        f" radius or region held {np.mean([is_honest(*shot) for shot in shots]):.0%}"
    )


def measure(shots: int, model: Recogniser, clips: Sequence[Clip]) -> None:
    """A shot with no position counts as infinitely far out."""
    trials = [("20 × 15 m", RECTANGLE, PAIR_M, crooked_deg) for crooked_deg in (0.0, 0.5, 1.0)]
    for name, room, pair_m, crooked_deg in [*trials, ("an L", ELL, ELL_PAIR_M, 0.0)]:
        places_m = places_in(room, shots)
        boxes = [Box(name=str(at_m), position_m=at_m) for at_m in pair_m]
        heard = [hear_shots(room, at_m, places_m, model, clips, crooked_deg) for at_m in pair_m]
        named = {box.name: events for box, events in zip(boxes, heard, strict=True)}
        merged = merge_recordings(Site(room=room, boxes=boxes), named)
        print(f"{shots} shots in {name}, mountings {crooked_deg}° out:")
        for what, events in ("the first box", heard[0]), ("both", merged):
            joined = sum(len(event.heard_by) == 2 for event in events)
            print(f"  {what}: {len(events)} events" + f", {joined} joined" * (events is merged))
            for seen, some in _by_sight(by_shot(events, places_m), room, pair_m[0]).items():
                held = np.mean([bearing_holds(event, pair_m[0], at_m) for event, at_m in some])
                bearing = f"; the bearing's radius held {held:.0%}" * (events is not merged)
                sight = "seen by" if seen else "hidden from"
                print(f"    {sight} the first: {summary(some)}{bearing}")


def _by_sight(shots: list[Shot], room: Room, sensor_m: Point) -> dict[bool, list[Shot]]:
    groups: dict[bool, list[Shot]] = {}
    for event, at_m in shots:
        groups.setdefault(sees(sensor_m, room, (at_m[0], at_m[1])), []).append((event, at_m))
    return groups
