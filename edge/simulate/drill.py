"""A synthetic shot in a simulation of the site, heard by a pipeline of its own."""

import numpy as np
from msgspec.structs import replace

from edge.errors import EarshotError
from edge.geometry import unit_vector
from edge.locate.region import named
from edge.pipeline import Pipeline
from edge.recognise.loudness import at_level
from edge.recognise.verifier import Verifier
from edge.records import Event, Recogniser, Samples
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from edge.simulate.sounds import gunshot
from edge.site import Site
from edge.site.room import Room, Spot
from edge.site.sensor import Sensor

SHOT_DB_SPL, BACKGROUND_DB_SPL, FULL_SCALE_DB_SPL = 128.0, 50.0, 120.0
LEAD_S, LENGTH_S = 3.0, 5.0
RANGE_M = 4.0


def hear_drill(
    site: Site,
    model: Recogniser,
    spot_m: Spot | None,
    box_name: str | None,
    verifier: Verifier | None = None,
) -> Event:
    """The shot's event. A hub borrows the place of one of its boxes, by default the first."""
    sensor, room, floor = site.sensor, site.room, site.floor_names[0]
    boxes = [box for box in site.boxes if box_name in (None, box.name)]
    if boxes:
        room, floor = site.room_of(boxes[0]), boxes[0].floor
        sensor = Sensor(
            layout="ambix", full_scale_db_spl=FULL_SCALE_DB_SPL, position_m=boxes[0].position_m
        )
    elif box_name:
        raise EarshotError(f"the site file lists no box {box_name!r}")
    if spot_m and not (sensor.position_m and room.outline_m and room.holds(spot_m)):
        raise EarshotError("--at needs `sensor.position_m`, the room's size, and a place in it")
    samples = _record(sensor, room, spot_m)
    simulated, channels = Site(sensor=sensor, room=room), samples.shape[1]
    pipeline = Pipeline(
        simulated, model, rate_hz=sensor.rate_hz, channels=channels, verifier=verifier
    )
    events = pipeline.process(samples) + pipeline.finish()
    if not (shot := next((e for e in events if e.alarm and e.end_s is not None), None)):
        heard = "; ".join(event.reason for event in events if event.end_s) or "nothing was heard"
        raise EarshotError(f"the synthetic shot raised no alarm ({heard}); check the model")
    return named(replace(shot, heard_by=[box.name for box in boxes[:1]]), site, floor, room)


def _record(sensor: Sensor, room: Room, spot_m: Spot | None) -> Samples:
    """In a box-shaped hall around the room, whose corner is the origin."""
    low_m, size_m = np.zeros(3), np.array(Hall().size_m)
    sensor_m = size_m * (0.5, 0.1, 0.8)
    if sensor.position_m and room.shape is not None:
        low_m[:2] = room.shape.bounds[:2]
        high_m = np.array([*room.shape.bounds[2:], room.ceiling_m])
        size_m, sensor_m = high_m - low_m, sensor.position_m - low_m
    elif sensor.position_m:
        sensor_m[2], size_m[2] = sensor.position_m[2], sensor.position_m[2] + 0.5
        low_m = sensor.position_m - sensor_m
    if spot_m:
        source_m = np.array([*spot_m, 0.0]) - low_m
    else:  # toward the most open side
        origin_m = sensor.position_m or (0.0, 0.0, 0.0)
        reach_m, azimuth_deg = max((room.reach_m(origin_m, a), -a) for a in range(0, 360, 15))
        source_m = sensor_m + min(RANGE_M, reach_m / 2) * unit_vector(-azimuth_deg, 0.0)
    source_m[2] = room.source_height_m
    full_scale_db_spl = sensor.full_scale_db_spl or FULL_SCALE_DB_SPL
    dry = at_level(gunshot(np.random.default_rng(2)), SHOT_DB_SPL - full_scale_db_spl)
    moved = replace(sensor, position_m=tuple(sensor_m), layout=sensor.layout or "ambix")
    samples = SimulatedSensor(moved, Hall(tuple(size_m), reverberation_s=0.6)).record(
        LENGTH_S, [(LEAD_S, dry, source_m)], background_dbfs=BACKGROUND_DB_SPL - full_scale_db_spl
    )
    return samples if sensor.layout else samples[:, :1]
