"""Whether the sensor can still hear."""

import numpy as np

from edge.capture.channel_faults import ChannelOrder, FailedChannels
from edge.capture.layouts import Layout
from edge.capture.muffling import Muffling
from edge.capture.vitals import GLIMPSES, Vitals, take_vitals
from edge.records import Samples
from edge.site.sensor import Sensor

PATIENCE_S = 3  # of whole seconds, so a hard failure shows within four
RECOVERY_S = 2
SILENT_DBFS = -125.0  # a few steps of a 24-bit converter
SILENT_DB_SPL = 5.0  # under any microphone's own noise

SILENT = "the sensor is silent: check its power, its cable and that it is not muted"
STUCK = "the sensor is stuck: it sends the same samples over and over"
CLIPPING = "the sensor is always clipping: lower its gain, or look for a broken cable"
MUFFLED = "the sensor is muffled: it has lost its treble, so see that nothing covers it"
MISORDERED = (
    "the sensor's channels are out of order: the pressure seems to be on channel {};"
    " replug it, or run `earshot calibrate sensor`"
)


class SensorHealth:
    """`faults` says what is wrong, and clears by itself. Raw channels count from 0."""

    def __init__(self, sensor: Sensor, *, rate_hz: int, channels: int) -> None:
        self.faults: list[str] = []
        self.failed_channels: frozenset[int] = frozenset()
        self.gain_step_db = 0.0  # a suspected change of gain since calibration; up is positive
        self.misordered = False  # opening the device again often cures this
        layout = Layout(sensor, channels)
        self._used = np.array(layout.used)
        self._gains = np.abs(layout.mix[self._used]).max(axis=1)
        self._channels = FailedChannels(layout, self._gains, rate_hz)
        self._order = ChannelOrder(layout, self._gains)
        self._muffling = Muffling()
        calibrated_dbfs = SILENT_DB_SPL - (sensor.full_scale_db_spl or np.inf)
        self._silent_power = 10 ** (max(SILENT_DBFS, calibrated_dbfs) / 10)
        self._failure: str | None = None
        self._bad_s = self._good_s = 0

    def inspect(self, second: Samples, *, quiet: bool) -> None:
        """Judge the next second of raw frames. `quiet` means that no event was open in it."""
        vitals = take_vitals(second, self._used, self._gains)
        symptom = self._symptom(vitals, second)
        self._bad_s, self._good_s = (self._bad_s + 1, 0) if symptom else (0, self._good_s + 1)
        if self._bad_s >= PATIENCE_S or self._good_s >= RECOVERY_S:
            self._failure = symptom
        failed = self._channels.failed
        if not symptom and not vitals.clipped_glimpses:
            self._channels.judge(vitals, second, quiet=quiet)
            if not failed and not any(vitals.doubts):
                self._order.judge(vitals.middle)
            if 0 not in failed:
                self._muffling.judge(vitals.middle[0], vitals.treble[0])

        if failed or self._order.pressure or self._muffling.muffled or self._failure or self.faults:
            self._describe(failed)

    def _describe(self, failed: dict[int, str]) -> None:
        used, pressure = self._used.tolist(), self._order.pressure
        self.misordered = pressure != 0 and not failed
        self.faults = list(failed.values())
        self.failed_channels = frozenset(used[index] for index in failed)
        if self.misordered:  # leaving only the true pressure keeps recognition going
            self.faults = [MISORDERED.format(used[pressure])]
            self.failed_channels = frozenset(used) - {used[pressure]}
        if self._muffling.muffled:
            self.faults.append(MUFFLED)
        if self._failure:
            self.faults = [self._failure]

    def _symptom(self, vitals: Vitals, second: Samples) -> str | None:
        if vitals.power < self._silent_power:
            offset = np.abs(second[0, self._used]).max() > 1e-3
            return STUCK if offset and not vitals.power else SILENT
        if vitals.clipped_glimpses >= GLIMPSES - 1:
            return CLIPPING
        return STUCK if vitals.repeats else None
