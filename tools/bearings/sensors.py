"""Recognition and bearings through each known sensor's rate, overload, noise and word length."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.random import Generator

from edge.capture.layouts import VECTOR_LAYOUTS
from edge.install.presets import PRESETS
from edge.pipeline import Pipeline
from edge.recognise.model import Model
from edge.records import Event, Samples
from edge.simulate.sensor import SimulatedSensor
from edge.site import Site
from edge.site.room import Room
from edge.site.sensor import Sensor
from tools.bearings.examples import clipped_before_filter
from tools.bearings.trials import BACKGROUND_DBFS, HALL, SENSOR_M
from tools.training.scenes import FULL_SCALE_DB_SPL

SLOT_S, ONSET_S = 3.0, 0.25
MISMATCH_DB = 0.3  # between channels; calibration leaves this much
A_FORMAT_TO_AMBIX = (VECTOR_LAYOUTS["a-format"] @ VECTOR_LAYOUTS["ambix"].T).astype(np.float32)


@dataclass(frozen=True)
class Hardware:
    """Each overloads at FULL_SCALE_DB_SPL. With no preset it is an ideal AmbiX sensor."""

    preset: str | None = None
    noise_db_spl: float = 0.0
    bits: int = 24
    capsule_radius_m: float = 0.0
    sends_ambix: bool = False  # mixed from its capsules, after they overload


HARDWARE = {
    "ideal": Hardware(),
    "XVF3800": Hardware("xvf3800", 30, bits=16),
    "ReSpeaker USB": Hardware("respeaker-usb", 33, bits=16),
    # Its noise and its capsules' spacing are assumed.
    "H3-VR, A-format": Hardware("h3-vr", 25, capsule_radius_m=0.015),
    "H3-VR, AmbiX": Hardware("h3-vr", 25, capsule_radius_m=0.015, sends_ambix=True),
}


def answers(
    hardware: Hardware, model: Model, sounds: list[tuple[Samples, np.ndarray]], rng: Generator
) -> Iterator[Event | None]:
    """For each dry sound and its place: the first alarm, or else the event nearest its onset."""
    keys = PRESETS[hardware.preset].keys if hardware.preset else {"layout": "ambix"}
    placed = {"position_m": SENSOR_M, "heading_deg": 90, "full_scale_db_spl": FULL_SCALE_DB_SPL}
    sensor = msgspec.convert(keys | placed, Sensor)
    simulated = SimulatedSensor(sensor, HALL, capsule_radius_m=hardware.capsule_radius_m)
    if hardware.sends_ambix:
        sensor = msgspec.structs.replace(sensor, layout="ambix")
    rate_hz, channels = sensor.rate_hz, sensor.capture_channels
    site = Site(sensor=sensor, room=Room(size_m=HALL.size_m))
    pipeline = Pipeline(site, model, rate_hz=rate_hz, channels=channels)
    noise = 10 ** ((hardware.noise_db_spl - FULL_SCALE_DB_SPL) / 20)
    steps, slot, onset = 2 ** (hardware.bits - 1), round(SLOT_S * rate_hz), round(ONSET_S * rate_hz)
    background = simulated.background(4 * SLOT_S, BACKGROUND_DBFS)
    background += noise * rng.standard_normal(background.shape, np.float32)

    def hear(wet: Samples) -> list[Event]:
        scene = background[rng.integers(len(background) - slot) :][:slot].copy()
        scene[onset:][: len(wet)] += wet[: slot - onset]
        if hardware.preset:
            scene = clipped_before_filter(scene)
        if hardware.sends_ambix:
            scene = scene @ A_FORMAT_TO_AMBIX
        return pipeline.process(np.round(scene.clip(-1, 1) * steps) / steps)

    for _ in range(2):
        hear(background[:0])
    for dry, source_m in sounds:
        mismatch_db = rng.normal(0, MISMATCH_DB if hardware.preset else 0, channels)
        onset_s = pipeline.elapsed_s + ONSET_S
        updates = hear(
            simulated.render(dry, source_m) * (10 ** (mismatch_db / 20)).astype(np.float32)
        )
        events = {
            event.id: event for event in updates if event.start_s > onset_s - ONSET_S
        }.values()
        nearest = sorted(events, key=lambda event: abs(event.start_s - onset_s))
        yield next(iter([event for event in events if event.alarm] or nearest), None)
