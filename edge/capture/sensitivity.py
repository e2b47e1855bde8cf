"""Whether the sensor is as sensitive as when it was calibrated."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edge.capture.layouts import Layout
from edge.capture.statistics import MIDDLE, TOP, TREBLE, Meter, Statistics
from edge.capture.steps import LEAST_DB, UNCHANGED, Background, Step, Steps
from edge.geometry import Vector
from edge.records import Samples
from edge.site.sensor import Baseline, Sensor

SHORTEST_S = 3
PERIOD_S = 30
DAY = 86_400 // PERIOD_S
DRIFT_DB = 1.0  # a day, by which the room's known range follows the seasons
VOWELS, VOWELS_ALIKE_DB = slice(1, 7), 7.0  # 100 Hz to 1 kHz, which a cover spares
TILT_LOST_DB = 8.0  # of the treble, more than of the middle
DULL_PERIODS = 10
TILT_MEMORY = 240  # lively periods

RECALIBRATE = "or run `earshot calibrate sensor`"
RAISED = "the sensor's gain seems to have been turned up by {:.0f} dB: set it back, " + RECALIBRATE
LOWERED = "the sensor has lost {:.0f} dB: look for a cover, set its gain back, " + RECALIBRATE
MUFFLED = "the sensor is muffled: it has lost its treble, so see that nothing covers it"


def measure_baseline(samples: Samples, sensor: Sensor, rate_hz: int) -> Baseline | None:
    """From the raw frames of the room's background. None if they last under `SHORTEST_S`."""
    meter = Meter(Layout(sensor, samples.shape[1]))
    whole = np.ascontiguousarray(samples[: len(samples) // rate_hz * rate_hz], np.float32)
    seconds = [meter.measure(second) for second in whole.reshape(-1, rate_hz, samples.shape[1])]
    if len(seconds) < SHORTEST_S:
        return None
    return Baseline(
        bands_dbfs=np.median([each.pressure_db for each in seconds], axis=0).round(1).tolist(),
        fluctuation_db=round(float(np.median([each.fluctuation_db for each in seconds])), 2),
    )


class Memory(Struct, frozen=True):
    """What has been learnt of the room since calibration. Lists are by band, or empty."""

    calibration: tuple[float | None, Baseline | None]
    change_db: list[float] = []  # proven, and not yet undone
    latest: Baseline | None = None
    quietest_db: list[float] = []
    loudest_db: list[float] = []
    quietest_today_db: list[float] = []
    lively_db: list[float] = []  # the mean while people are about
    periods: int = 0
    lively_periods: int = 0
    dull_periods: int = 0


class Sensitivity:
    """`memory` is replaced and never changed, so another thread may read it."""

    def __init__(self, sensor: Sensor) -> None:
        self.fault: str | None = None
        self.gain_step_db = 0.0
        self._steps = Steps()
        self.memory = memory = Memory((sensor.full_scale_db_spl, sensor.baseline))
        if baseline := sensor.baseline:
            memory = replace(memory, quietest_db=baseline.bands_dbfs)
            if _background(baseline).lively:  # how loud one crowd was says nothing of the next
                memory = replace(memory, lively_db=baseline.bands_dbfs, lively_periods=1)
            else:
                memory = replace(memory, latest=baseline, periods=DAY)
        self.recall(memory)

    def recall(self, memory: Memory) -> None:
        """Go on from an earlier run, unless the sensor has been calibrated since."""
        if memory.calibration != self.memory.calibration:
            return
        self.memory, self._held_db = memory, np.array(memory.change_db or UNCHANGED)
        if memory.latest:
            before = _background(memory.latest)
            known = [memory.quietest_db, memory.loudest_db] if before.lively else []
            levels_db = [
                float(np.mean(db[MIDDLE])) for db in (memory.latest.bands_dbfs, *known) if db
            ]
            self._steps.start_after(before, (min(levels_db), max(levels_db)))
        self._describe()

    def hear(self, second: Statistics) -> None:
        steps, suspected_db = self._steps, self._steps.suspected_db
        step = steps.hear(second.pressure_db, second.fluctuation_db, self._held_db)
        if step and not self._may_be_a_machine(step):
            self._hold(self._held_db + step.change_db)
        if not steps.heard_s % PERIOD_S and not steps.suspected_db.any():
            self._review(steps.recent(PERIOD_S))
        elif not step and steps.suspected_db is suspected_db:
            return
        self._describe()

    def _describe(self) -> None:
        change_db = self._held_db + self._steps.suspected_db
        middle_db, treble_db = float(change_db[MIDDLE].mean()), change_db[TREBLE].mean()
        self.gain_step_db, self.fault = round(middle_db, 1), None
        if self._held_db.any() and _matters(change_db):
            level = (RAISED if middle_db > 0 else LOWERED).format(abs(self._held_db[MIDDLE].mean()))
            self.fault = MUFFLED if treble_db < min(middle_db, 0) - 5 else level
        elif self.memory.dull_periods >= DULL_PERIODS:
            self.fault = MUFFLED

    def _may_be_a_machine(self, step: Step) -> bool:
        """A steady sound that falls proves nothing, unless the room is never so quiet."""
        if step.before.lively or step.change_db.mean() > 0 or self._held_db.any():
            return False
        after_db, memory = step.before.bands_db + step.change_db, self.memory
        return memory.periods < DAY or (after_db - memory.quietest_db).mean() > -LEAST_DB / 2

    def _hold(self, change_db: Vector) -> None:
        self._held_db = change_db if _matters(change_db) else UNCHANGED
        self.memory = replace(self.memory, change_db=self._held_db.tolist(), latest=None)

    def _review(self, period: Background) -> None:
        if not self._held_db.any():
            self._compare_own_noise(period.bands_db)
        elif self._is_refuted(period.bands_db):
            self._hold(UNCHANGED)
        if not self._held_db.any():
            self._compare_treble(period)
            self._learn_range(period.bands_db)
        latest = Baseline(bands_dbfs=period.bands_db.tolist(), fluctuation_db=period.fluctuation_db)
        self.memory = replace(self.memory, latest=latest)

    def _is_refuted(self, bands_db: Vector) -> bool:
        """With its gain up the sensor would never hear so little, nor so much with it down."""
        held_db, rise = self._held_db, self._held_db.mean() > 0
        known_db = self.memory.quietest_db if rise else self.memory.loudest_db
        if not known_db:
            return False
        return bool((bands_db - known_db - held_db / 4) @ held_db < 0)

    def _compare_own_noise(self, bands_db: Vector) -> None:
        """A microphone's own noise follows nothing but the gain, however slowly that changed.

        It shows as a flat top to the quietest spectrum. Nothing is ever heard under it, and each
        night comes down to it.
        """
        memory = self.memory
        if memory.periods < DAY or np.ptp(memory.quietest_db[TOP]) > 1.5:
            return
        own_db, today_db = np.mean(memory.quietest_db[TOP]), memory.quietest_today_db[TOP]
        if bands_db[TOP].mean() < own_db - LEAST_DB:
            self._hold(UNCHANGED + bands_db[TOP].mean() - own_db)
        elif today_db and not memory.periods % DAY and np.ptp(today_db) <= 1.5:
            self._hold(UNCHANGED + max(float(np.mean(today_db) - own_db), 0.0))

    def _compare_treble(self, period: Background) -> None:
        """Under a cover that went on unheard, people still come and go but bring no treble."""
        memory, dull = self.memory, self.memory.dull_periods
        usual_db = np.array(memory.lively_db or period.bands_db)
        excess_db = period.bands_db - usual_db
        middle_db = excess_db[MIDDLE].mean()
        if not period.lively or middle_db < -12:  # such as traffic, heard through the walls
            return
        lost_db = min(middle_db, 0) - excess_db[TREBLE].mean()
        if lost_db < TILT_LOST_DB / (2 if dull else 1):
            count = min(memory.lively_periods + 1, TILT_MEMORY)
            lively_db = (usual_db + excess_db / count).tolist()
            self.memory = replace(memory, lively_db=lively_db, lively_periods=count, dull_periods=0)
        elif dull < DULL_PERIODS:  # a piano is as dull, but unlike the usual sound lower down too
            alike = np.ptp(excess_db[VOWELS]) < VOWELS_ALIKE_DB
            self.memory = replace(memory, dull_periods=dull + 1 if alike else max(dull - 2, 0))

    def _learn_range(self, bands_db: Vector) -> None:
        memory, drift_db = self.memory, DRIFT_DB / DAY
        today = memory.quietest_today_db if memory.periods % DAY else []
        quietest_db, loudest_db, today_db = (
            np.array(known_db or bands_db)
            for known_db in (memory.quietest_db, memory.loudest_db, today)
        )
        self.memory = replace(
            memory,
            quietest_db=np.minimum(quietest_db + drift_db, bands_db).tolist(),
            loudest_db=np.maximum(loudest_db - drift_db, bands_db).tolist(),
            quietest_today_db=np.minimum(today_db, bands_db).tolist(),
            periods=memory.periods + 1,
        )


def _background(baseline: Baseline) -> Background:
    return Background(np.array(baseline.bands_dbfs), baseline.fluctuation_db)


def _matters(change_db: Vector) -> bool:
    return max(abs(change_db[MIDDLE].mean()), abs(change_db[TREBLE].mean())) >= LEAST_DB
