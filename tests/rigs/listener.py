"""A real listener on mock pins, with a sensor, a model and a clock that the test controls."""

import contextlib
import threading
import time
import uuid
from datetime import datetime, timezone

import numpy as np
from gpiozero.pins.mock import MockFactory

from edge.act.pins import claim_pins
from edge.capture.feeds import SensorFeed
from edge.capture.source import Gap
from edge.errors import EarshotError
from edge.listen.assembly import OneModel, sensor_listener
from edge.listen.client import Client
from edge.listen.clock import WallClock
from edge.listen.service import Service
from edge.records import Prediction
from edge.site import load_site
from edge.site.paths import state_folder

RATE_HZ, BLOCK = 16_000, 1600
PINS = {"alarm": 17, "confirmed": 22, "fault": 27, "panel": 23}
UNCALIBRATED_SENSOR = f'[sensor]\nlayout = "ambix"\nrate_hz = {RATE_HZ}\n'
SENSOR = f"{UNCALIBRATED_SENSOR}full_scale_db_spl = 110.0\n"
RELAY = "[relay]\nalarm_pin = 17\nconfirmed_pin = 22\nfault_pin = 27\n"
PITCHES_HZ = {"gunshot": 400, "scream": 1000, "shout": 1600, "glass": 3500, "speech": 2200}
MONDAY_NOON = datetime(2027, 1, 4, 12, tzinfo=timezone.utc)


def wait_for(condition, timeout_s=60, pause_s=0.01):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "timed out"
        time.sleep(pause_s)
    return result


def tone(label):
    """A sound from straight ahead, in ambix, that `PitchModel` gives this label."""
    time_s = np.arange(2 * BLOCK) / RATE_HZ
    pressure = 0.3 * np.sin(2 * np.pi * PITCHES_HZ[label] * time_s) * np.exp(-40 * time_s)
    return np.outer(pressure, [1, 0, 0, 1]).astype(np.float32)


class PitchModel:
    windows_s = (0.1,)

    def __init__(self, name="pitch 1"):
        self.name = name

    def classify(self, sound):
        pitch_hz = np.abs(np.fft.rfft(sound.pressure[sound.onset :], RATE_HZ)).argmax()
        label = min(PITCHES_HZ, key=lambda label: abs(PITCHES_HZ[label] - pitch_hz))
        label = label if sound.level_dbfs > -50 else "other"
        return Prediction(label, {label: 0.9}, 0.5)


class FakeTime:
    def __init__(self, start=MONDAY_NOON):
        self.elapsed_s, self.start_s, self.is_set = 0.0, start.timestamp(), True
        self.boot = uuid.uuid4().hex

    def monotonic(self):
        return self.elapsed_s

    def sleep(self, seconds):
        self.elapsed_s += seconds

    def clock(self, floor=None):
        clock = WallClock(
            floor,
            time=lambda: self.start_s + self.elapsed_s,
            monotonic=self.monotonic,
            is_set=lambda: self.is_set,
        )
        clock.boot = self.boot
        return clock


class FakeSensor:
    """A quiet room, plus whatever is `queued`. It is missing while `trouble` says why."""

    def __init__(self, sleep):
        self.queued, self.trouble, self.gain = [], None, 1.0
        self.notes, self.opens = [], 0
        self.order_of = lambda opens: [0, 1, 2, 3]
        self.sleep, self._rng = sleep, np.random.default_rng(0)

    def play(self, label):
        self.queued += np.split(tone(label), 2)

    def open(self, _):
        if self.trouble:
            raise EarshotError(self.trouble)
        self.opens += 1
        return self

    def read(self, _):
        if self.trouble:
            raise EarshotError(self.trouble)
        self.sleep(BLOCK / RATE_HZ)
        room = 1e-3 * self._rng.standard_normal((BLOCK, 4), np.float32) * [1, 0.58, 0.58, 0.58]
        sound = self.queued.pop(0) if self.queued else 0
        if isinstance(sound, Gap):
            return sound
        frames = np.clip(self.gain * (room + sound), -1, 1).astype(np.float32)
        return frames.take(self.order_of(self.opens), axis=1)

    def close(self):
        pass


class _Box:
    def __init__(self, folder, text):
        self.site_file = folder / "site.toml"
        sensor = "" if "[sensor]" in text else SENSOR
        self.site_file.write_text(f"{text}\n{sensor}", encoding="utf-8")
        self.factory = MockFactory()

    def high(self, contact):
        return bool(self.factory.pin(PINS[contact]).state)

    def pulses(self, contact):
        return sum(state for _, state in self.factory.pin(PINS[contact]).states)


class Bench(_Box):
    """Driven by hand, in simulated time. `text` is the site file; `[sensor]` may be left out."""

    def __init__(self, folder, text=RELAY, *, time=None, real_pins=False, **options):
        super().__init__(folder, text)
        site = load_site(self.site_file)
        self.time = time = time or FakeTime()
        self.sensor = FakeSensor(time.sleep)
        feed = SensorFeed(
            site.sensor, open_device=self.sensor.open, monotonic=time.monotonic, sleep=time.sleep
        )
        pins = claim_pins(site.relay, self.factory)
        pins.simulated = not real_pins
        state = state_folder(self.site_file)
        self.models = OneModel(PitchModel())
        self.listener = sensor_listener(
            site, feed, self.models, pins=pins, clock=time.clock(), state_folder=state, **options
        )
        self.status = self.listener.status

    def run(self, seconds):
        end_s = self.time.elapsed_s + seconds
        while self.time.elapsed_s < end_s - 1e-6:
            self.listener.hear()
            self.listener.tick()
        return self

    def hear(self, *labels, apart_s=1.0):
        """Play each in turn, and give the last event."""
        for label in labels:
            self.sensor.play(label)
            self.run(apart_s)
        return self.status().events[-1]


class Running(_Box):
    """The whole service on threads of this process, five times faster than real time."""

    def __init__(self, folder, text=RELAY):
        super().__init__(folder, text)
        self.sensor = FakeSensor(lambda seconds: time.sleep(seconds / 5))
        self.models = OneModel(PitchModel())
        self.client = Client(self.site_file)
        self.service = Service(self.site_file, self.open)

    @contextlib.contextmanager
    def open(self, site):
        pins = claim_pins(site.relay, self.factory)
        pins.simulated = False
        feed = SensorFeed(site.sensor, open_device=self.sensor.open)
        clock, state = WallClock(is_set=lambda: True), state_folder(self.site_file)
        listener = sensor_listener(
            site, feed, self.models, pins=pins, clock=clock, state_folder=state
        )
        with contextlib.closing(listener):
            yield listener

    def __enter__(self):
        self._thread = threading.Thread(target=self.service.run, daemon=True)
        self._thread.start()
        wait_for(lambda: self.client.running() and self.client.status().elapsed_s > 0.5)
        return self

    def __exit__(self, *_):
        self.service.stop()
        self._thread.join(30)
