"""Whether the sensor can still hear."""

from collections import deque

import numpy as np

from edge.capture.channel_faults import ChannelOrder, FailedChannels
from edge.capture.hiss import HissCheck
from edge.capture.layouts import Layout
from edge.capture.sensitivity import Memory, Sensitivity
from edge.capture.statistics import FRAMES, NOTHING_DB, Meter, Statistics
from edge.records import Samples
from edge.site.sensor import Sensor

SILENT_DBFS = -125.0  # a few steps of a 24-bit converter
SILENT_DB_SPL = 5.0  # under any microphone's own noise
LONGEST_LOOP_S = 16
RECOVERY_S = 2

SILENT = "the sensor is silent: check its power, its cable and that it is not muted"
UNPLUGGED = "the sensor gives only hiss, and no sound of a room: check its cable, power and gain"
STUCK = "the sensor is stuck: it sends the same samples over and over"
CLIPPING = "the sensor is always clipping: lower its gain, or look for a broken cable"
DELAY_S = {SILENT: 3, STUCK: 3, UNPLUGGED: 8, CLIPPING: 15}  # the last outlasts any burst
DELAY_FROM_START_S = 8  # if no second has been good, so that `earshot check` can tell
MISORDERED = (
    "the sensor's channels are out of order: the pressure seems to be on channel {};"
    " replug it, or run `earshot calibrate sensor`"
)
HORIZONTAL = "it has no height channel, so bearings have no elevation"
N3D = (
    "its directional channels seem to have N3D scaling, where AmbiX has SN3D;"
    " if so, set `channel_gains = [1, 0.577, 0.577, 0.577]`"
)


class SensorHealth:
    """`faults` says what is wrong, and clears by itself. Raw channels count from 0."""

    def __init__(self, sensor: Sensor, *, rate_hz: int, channels: int) -> None:
        self.faults: list[str] = []
        self.failed_channels: frozenset[int] = frozenset()
        self.misordered = False  # opening the device again often cures this
        self._layout = layout = Layout(sensor, channels)
        gains = np.abs(layout.mix[layout.used]).max(axis=1)
        self._meter = Meter(layout)
        self._hiss = HissCheck(layout)
        self._channels = FailedChannels(layout, gains, rate_hz)
        self._order = ChannelOrder(layout, gains)
        self._sensitivity = Sensitivity(sensor)
        self._pressure_places = set(np.flatnonzero(layout.pressure_weights()[layout.used]).tolist())
        self._silent_db = max(SILENT_DBFS, SILENT_DB_SPL - (sensor.full_scale_db_spl or np.inf))
        self._peaks = deque[bytes](maxlen=LONGEST_LOOP_S)
        self._absent: int | None = None  # the place of a height channel that has only held zeros
        self._failure: str | None = None
        self._bad_s = self._good_s = self._heard_s = 0

    @property
    def gain_step_db(self) -> float:
        """The suspected change of gain since calibration. Up is positive."""
        return self._sensitivity.gain_step_db

    @property
    def notes(self) -> list[str]:
        """What is unusual about a recording, and is no fault."""
        return [HORIZONTAL] * (self._absent in self._channels.failed) + [N3D] * self._order.n3d

    def memory(self) -> Memory:
        """What the next run should `recall`. Any thread may ask."""
        return self._sensitivity.memory

    def recall(self, memory: Memory) -> None:
        """Call it before the first second."""
        self._sensitivity.recall(memory)

    def allow_horizontal_only(self) -> None:
        """Some recorders write zeros for height. A live sensor that does so has failed."""
        if self._layout.name in ("ambix", "fuma"):
            self._absent = int(np.abs(self._layout.mix[self._layout.used, 3]).argmax())

    def inspect(self, second: Samples, *, quiet: bool) -> None:
        """Take the next second of raw frames. `quiet` means that no event was open in it."""
        statistics = self._meter.measure(second)
        symptom = self._symptom(statistics, second)
        self._good_s = 0 if symptom else self._good_s + 1
        # One good second is no recovery: a broken lead crackles now and then.
        self._bad_s = 0 if self._good_s >= RECOVERY_S else self._bad_s + bool(symptom)
        self._heard_s += 1
        never_good = self._bad_s == self._heard_s >= DELAY_FROM_START_S
        if symptom and (self._bad_s >= DELAY_S[symptom] or never_good):
            self._failure = symptom
        elif self._good_s >= (LONGEST_LOOP_S // 3 if self._failure == STUCK else RECOVERY_S):
            self._failure = None  # in a long loop, not every second has been seen before
        if self._absent and statistics.channels_db[self._absent, 0] > NOTHING_DB + 1:
            self._absent = None

        if not symptom and not statistics.clipped_frames:
            self._channels.inspect(statistics, second, quiet=quiet)
            if not self._channels.failed:
                self._order.inspect(statistics)
            if self._pressure_places.isdisjoint(self._channels.failed) and not self._order.pressure:
                self._sensitivity.hear(statistics)
        self._describe()

    def _describe(self) -> None:
        used, failed, pressure = self._layout.used, self._channels.failed, self._order.pressure
        self.misordered = pressure != 0 and not failed
        # The true order is only a guess, so all channels count as failed and all are listened to.
        self.failed_channels = frozenset(used if self.misordered else [used[at] for at in failed])
        faults = [MISORDERED.format(used[pressure])] if self.misordered else []
        cost = "" if self._layout.keeps_azimuth(self.failed_channels) else ": no bearing is given"
        faults += [
            f"sensor channel {used[index]} (counting from 0) is {problem}{cost}"
            for index, problem in failed.items()
            if index != self._absent
        ]
        faults += filter(None, [self._sensitivity.fault])
        self.faults = [self._failure] if self._failure else faults

    def _symptom(self, statistics: Statistics, second: Samples) -> str | None:
        used = self._layout.used
        if statistics.loudest_db < self._silent_db:
            offset = np.abs(second[0, used]).max() > 1e-3
            return STUCK if offset and statistics.loudest_db < NOTHING_DB + 1 else SILENT
        if self._repeats(second):
            return STUCK
        if statistics.clipped_frames >= FRAMES - 1:
            return CLIPPING
        return UNPLUGGED if self._hiss.is_only_hiss(second, statistics) else None

    def _repeats(self, second: Samples) -> bool:
        """The frames round a second's highest sample come back only if the driver is looping."""
        if second.shape[1] > len(self._layout.used):  # a spare channel may hold a constant
            second = second[:, self._layout.used]
        start = min(int(second.argmax()) // second.shape[1], len(second) - 32)
        frames = second[start : start + 32]
        seen = (peak := frames.tobytes()) in self._peaks
        self._peaks.append(peak)
        # Nearly constant frames may come back by chance.
        return seen and bool(np.count_nonzero(np.diff(frames, axis=0)) >= 16)
